"""The one error that users are meant to see.

A message names an argument as `screen=` or `format="csv"`, and a function as `rtgaze.process`, in backticks. The
command line prints these as its flags and commands.
"""

import errno
from typing import Any, get_args


class RtgazeError(Exception):
    """The error for something that you can put right. Its message is one line, with the cause and the remedy."""


def require_choice(argument: str, value: object, choices: Any) -> None:
    """Raise an `RtgazeError` that names `argument`, unless `value` is one of the `Literal` type `choices`."""
    if value not in get_args(choices):
        raise RtgazeError(f"`{argument}=` is {value!r}. Give one of {', '.join(get_args(choices))}.")


def explained(error: OSError | MemoryError) -> str:
    """Return one line that gives the cause of a system error, and its remedy."""
    if isinstance(error, MemoryError):
        return "There is not enough memory. Close other programs, or give fewer recordings at a time."
    cause = f"{error.strerror or error}{f' ({error.filename})' * bool(error.filename)}"
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"{cause}. Free some space, and run the command again."
    return f"{cause}. Check the path and its permissions, and that no other program has it open."


def naming(subject: object, error: RtgazeError) -> str:
    """Return the error's message, with `subject` in front unless the message already names it."""
    return str(error) if str(subject) in str(error) else f"{subject}: {error}"
