function reply = rtgaze(address, call, varargin)
% RTGAZE  Make one call of the monitor's HTTP interface, and return its reply as a struct.
%
%   rtgaze(address, 'marker', 'text', 'trial 1', 'sender_time', Screen('Flip', window))
%
% Arguments come as names and values. A refusal is raised as an error, with the tracker's reason.

for n = 2:2:numel(varargin)
    if ~ischar(varargin{n})
        varargin{n} = sprintf('%.16g', varargin{n});
    end
end
method = 'post';
if any(strcmp(call, {'sample', 'status'}))
    method = 'get';
end
% urlread discards the text of a refusal unless it comes as an ordinary reply.
reply = jsondecode(urlread([address 'api/' call], method, [varargin, {'errors', 'inline'}]));
if isfield(reply, 'error')
    error('rtgaze: %s', reply.error);
end
end
