"""The one error that users are meant to see."""

import errno


class RtgazeError(Exception):
    """Something that the user can put right. The message is one line: the cause, then the remedy."""


def explained(error: OSError | MemoryError) -> str:
    """A fault of the system, as such a line."""
    if isinstance(error, MemoryError):
        return "There is not enough memory. Close other programs, or give fewer recordings at a time."
    cause = f"{error.strerror or error}{f' ({error.filename})' * bool(error.filename)}"
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"{cause}. Free some space, and run the command again."
    return f"{cause}. Check the path and its permissions, and that no other program has it open."


def naming(subject: object, error: RtgazeError) -> str:
    """The message, which says which of many recordings it is about."""
    return str(error) if str(subject) in str(error) else f"{subject}: {error}"
