"""The version of our JSON files, which rises when an older rtgaze would misread them."""

from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from rtgaze.errors import RtgazeError

FORMAT = 1


class _Versioned(BaseModel):
    format: int


def refuse_newer(data: bytes, path: Path) -> None:
    """Whatever else the file holds, so that it is not taken for a damaged one."""
    with suppress(ValidationError):
        if _Versioned.model_validate_json(data).format > FORMAT:
            raise RtgazeError(f"{path} was written by a newer rtgaze. Upgrade to read it.")
