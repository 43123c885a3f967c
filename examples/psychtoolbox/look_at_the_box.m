function look_at_the_box(participant, trials)
% LOOK_AT_THE_BOX  After a cross, a box appears at one side, and the trial ends once it is looked at.
%
% Start these two in this folder first, and then call look_at_the_box('p01', 10):
%
%   rtgaze stream --setup none
%   rtgaze monitor --address-file monitor.txt

WIDTH_CM = 53; HEIGHT_CM = 30; DISTANCE_CM = 60;  % measure your own
BACKGROUND = 48;

address = fileread('monitor.txt');
setenv('no_proxy', '127.0.0.1');  % the address is a secret, and must not go to a proxy
[window, rect] = Screen('OpenWindow', max(Screen('Screens')), BACKGROUND);
closing = onCleanup(@() sca);
size_px = rect(3:4);

rtgaze(address, 'forget');  % the last participant's calibration
rtgaze(address, 'screen', 'width_px', size_px(1), 'height_px', size_px(2), ...
    'width_cm', WIDTH_CM, 'height_cm', HEIGHT_CM, 'distance_cm', DISTANCE_CM);
rtgaze(address, 'start_recording', 'folder', fullfile(pwd, 'data', participant), 'participant', participant);
stopping = onCleanup(@() rtgaze(address, 'stop_recording'));

[across, down] = meshgrid([0.08 0.5 0.92]);
grid_px = [across(:), down(:)] .* size_px;
if ~show_targets(address, window, 'calibration', grid_px)
    return
end
show_targets(address, window, 'validation', [0.25 0.25; 0.75 0.25; 0.25 0.75; 0.75 0.75] .* size_px);

for trial = 1:trials
    take_break(address, window, grid_px, size_px / 2);
    onset = show_dot(window, size_px / 2);
    rtgaze(address, 'cross', 'x', size_px(1) / 2, 'y', size_px(2) / 2, 'duration_s', 0.8, 'sender_time', onset);
    WaitSecs('UntilTime', onset + 0.8);

    sides = {'left', 'right'};
    side = 1 + mod(trial, 2);
    box = CenterRectOnPoint([0 0 0.3 * size_px(1) 0.7 * size_px(2)], (0.6 * side - 0.4) * size_px(1), size_px(2) / 2);
    Screen('FillRect', window, 160, box);
    onset = Screen('Flip', window);
    rtgaze(address, 'marker', 'text', sprintf('trial %d side=%s', trial, sides{side}), 'sender_time', onset);
    looked = false;
    while ~looked && GetSecs < onset + 5
        WaitSecs(0.01);
        gaze = rtgaze(address, 'sample');  % x is empty in a blink, and without a face
        looked = isfield(gaze, 'x') && ~isempty(gaze.x) && IsInRect(gaze.x, gaze.y, box);
    end
    rtgaze(address, 'marker', 'text', sprintf('trial_end looked=%d', looked), 'sender_time', Screen('Flip', window));
end
end

function take_break(address, window, grid_px, middle_px)
% Guide the head back if it has strayed, and do what the experimenter has asked for in the monitor.
relate_clocks(address);
give_up = GetSecs + 30;
while true
    due = rtgaze(address, 'between_trials');
    if strcmp(due.request, 'calibration')
        show_targets(address, window, 'calibration', grid_px);
    elseif strcmp(due.request, 'drift')
        show_targets(address, window, 'drift', middle_px);
    elseif isempty(due.advice) || GetSecs > give_up
        return
    else
        DrawFormattedText(window, due.advice, 'center', 'center', 255);
        Screen('Flip', window);
    end
end
end

function accepted = show_targets(address, window, kind, places_px)
relate_clocks(address);
rtgaze(address, 'begin', 'kind', kind);
for place = places_px(randperm(size(places_px, 1)), :)'
    onset = show_dot(window, place);
    rtgaze(address, 'target', 'x', place(1), 'y', place(2), 'sender_time', onset);
    WaitSecs('UntilTime', onset + 1.1);
end
result = rtgaze(address, 'finish');
disp(result.summary);
accepted = strcmp(result.status, 'accepted');
end

function onset = show_dot(window, place)
Screen('FillOval', window, 255, CenterRectOnPoint([0 0 16 16], place(1), place(2)));
onset = Screen('Flip', window);
end

function relate_clocks(address)
% One call is enough. The monitor keeps the quickest of several, which is more exact.
for n = 1:3
    rtgaze(address, 'clock', 'sender_time', GetSecs);
end
end
