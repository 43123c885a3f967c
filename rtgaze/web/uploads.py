"""Serve an online study to its participants, and store what their browsers upload.

There is one request besides those for the study's files: `PUT upload/UPLOAD/NUMBER`, with a piece as its body. The
page draws a secret key, and the upload's name is the start of that key's hash. So only the page can add to its
upload, also after a restart of the server, and nothing secret is stored. No request reads an upload.
"""

import filecmp
import hashlib
import ipaddress
import math
import mimetypes
import os
import secrets
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock

import anyio
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from rtgaze.core.errors import RtgazeError
from rtgaze.core.files import UNFINISHED, locked
from rtgaze.exchange.pieces import MAX_PIECE_BYTES, SUFFIX, Header, read_pieces
from rtgaze.web.server import MEDIA_TYPES, listen, refusal, running

MAX_UPLOAD_MB = 4000
MIN_FREE_BYTES = 10**9  # that are left on the disk
MIN_COUNTED_BYTES = 50_000  # of a piece, so that the limits on bytes also limit the number of requests and files
# For each address, which a whole class may share: how much at once, and how much more each second.
BYTE_RATE = 500e6, 50e6
NEW_UPLOAD_RATE = 200, 0.1
SILENCE_S = 30  # after which a request's body is given up
INCOMING = ".incoming"
# A folder with one of these holds a recording, an analysis or an export.
RESULTS = ("frames.csv", "samples.csv", "samples.parquet", "recordings.csv", "participants.tsv")
STUDY_HEADERS = {"Cache-Control": "no-cache", "Referrer-Policy": "no-referrer", "X-Content-Type-Options": "nosniff"}


class RateLimit:
    """A token bucket for each address. It holds at most `burst` tokens, and gains `per_s` each second."""

    def __init__(self, burst: float, per_s: float) -> None:
        self._burst_s, self._per_s = burst / per_s, per_s
        self._full_at_s: dict[str, float] = {}
        self._forget_from = 0

    def take(self, address: str, tokens: float) -> None:
        """Take tokens from an address's bucket, or raise status 429 if it has too few."""
        now_s = time.monotonic()
        if len(self._full_at_s) >= self._forget_from:
            self._full_at_s = {key: full_s for key, full_s in self._full_at_s.items() if full_s > now_s}
            self._forget_from = 2 * len(self._full_at_s) + 1000
        full_s = max(self._full_at_s.get(address, now_s), now_s) + tokens / self._per_s
        if (wait_s := full_s - now_s - self._burst_s) > 0:
            raise HTTPException(429, "Too much comes from this address.", {"Retry-After": str(math.ceil(wait_s))})
        self._full_at_s[address] = full_s


class Inbox:
    """Stores pieces as `FOLDER/UPLOAD/UPLOAD-NUMBER.rtgaze`. A piece is on the disk before its request is answered."""

    def __init__(self, folder: Path, max_upload_bytes: float, say: Callable[[str], None]) -> None:
        self._folder, self._max_upload_bytes, self._say = folder, max_upload_bytes, say
        self._bytes_limit, self._uploads_limit = RateLimit(*BYTE_RATE), RateLimit(*NEW_UPLOAD_RATE)
        self._counted_bytes: dict[str, int] = {}
        self._lock, self._is_full = Lock(), False
        shutil.rmtree(folder / INCOMING, ignore_errors=True)  # what a killed server was receiving
        (folder / INCOMING).mkdir(mode=0o700)

    async def put(self, request: Request) -> Response:
        """Answer one piece's request. The page tries again after status 408, 429 or 5xx, and after no other."""
        upload, number = request.path_params["upload"], request.path_params["number"]
        owned = hashlib.sha256(request.headers.get("x-upload-key", "").encode()).hexdigest()[:32]
        if "x-upload-key" not in request.headers or not secrets.compare_digest(owned.encode(), upload.encode()):
            raise HTTPException(403, "The key is not this upload's.")
        if "content-length" not in request.headers or "transfer-encoding" in request.headers:
            raise HTTPException(411, "A piece must state its length.")
        if (size := int(request.headers["content-length"])) > MAX_PIECE_BYTES:
            raise HTTPException(413, f"A piece may have {MAX_PIECE_BYTES // 10**6} MB at most.")
        self._bytes_limit.take(address := _address(request), max(size, MIN_COUNTED_BYTES))
        if not (self._folder / upload).exists():
            self._uploads_limit.take(address, 1)
        self._require_room(size)
        scratch = self._folder / INCOMING / secrets.token_hex(16)
        try:
            await _receive(request, scratch)
            return Response(status_code=await run_in_threadpool(self._store, scratch, upload, number))
        except (TimeoutError, ClientDisconnect) as error:
            raise HTTPException(408, "The piece did not arrive whole.") from error
        except OSError as error:
            self._say(f"A piece could not be stored ({error.strerror}). The page will try again.")
            raise HTTPException(507, "The piece could not be stored.") from error
        finally:
            scratch.unlink(missing_ok=True)

    def _require_room(self, size: int) -> None:
        was_full, self._is_full = self._is_full, shutil.disk_usage(self._folder).free - size < MIN_FREE_BYTES
        if self._is_full and not was_full:
            self._say(f"The disk has under {MIN_FREE_BYTES / 1e9:g} GB free. Uploads wait until you free some space.")
        if self._is_full:
            raise HTTPException(507, "The server's disk is full.")

    def _store(self, scratch: Path, upload: str, number: str) -> int:
        header, size = _only_header(scratch), max(scratch.stat().st_size, MIN_COUNTED_BYTES)
        if (header.upload, str(header.piece)) != (upload, number):
            raise HTTPException(400, "The piece is not the one that its address names.")
        path = self._folder / upload / f"{upload}-{header.piece:06d}{SUFFIX}"
        with scratch.open("r+b") as file:
            os.fsync(file.fileno())
        with self._lock:
            if path.exists():
                if not filecmp.cmp(path, scratch, shallow=False):
                    raise HTTPException(409, "This piece has been stored already, with other content.")
                return 200
            is_new = not path.parent.exists()
            if is_new or upload not in self._counted_bytes:
                stored = path.parent.glob(f"*{SUFFIX}")
                self._counted_bytes[upload] = sum(max(each.stat().st_size, MIN_COUNTED_BYTES) for each in stored)
            if self._counted_bytes[upload] + size > self._max_upload_bytes:
                raise HTTPException(413, f"An upload may have {self._max_upload_bytes / 1e6:g} MB at most.")
            path.parent.mkdir(mode=0o700, exist_ok=True)
            scratch.rename(path)
            self._counted_bytes[upload] += size
        for folder in (path.parent, self._folder)[: 1 + is_new]:
            _sync_folder(folder)
        if is_new or header.last:  # as `repr`, since the name is a stranger's text and this is a terminal
            self._say(f"{header.participant!r} has {'finished' if header.last else 'begun'} (upload {upload[:8]}).")
        return 201


class StudyFiles(StaticFiles):
    """The study's own files. Hidden files, links that lead out, and any data that were put there are not served."""

    def __init__(self, folder: Path) -> None:
        super().__init__(directory=folder, html=True)
        self._folder = folder
        for suffix, media_type in MEDIA_TYPES.items():
            mimetypes.add_type(media_type, suffix)

    def lookup_path(self, path: str) -> tuple[str, os.stat_result | None]:
        """Return a file's real path and its status, or no status if it is not to be served."""
        found, status = super().lookup_path(path)
        return ("", None) if status is None or _is_private(Path(found), self._folder) else (found, status)

    async def get_response(self, path: str, scope: Scope) -> Response:
        """Return the file, with headers that keep a participant's link from reaching other sites."""
        response = await super().get_response(path, scope)
        response.headers.update(STUDY_HEADERS)
        return response


@contextmanager
def serve_study(
    folder: Path | str,
    uploads: Path | str | None = None,
    host: str = "127.0.0.1",
    port: int = 0,
    max_upload_mb: float = MAX_UPLOAD_MB,
    say: Callable[[str], None] = lambda line: None,
) -> Iterator[str]:
    """Serve an online study, and store its uploads, until the block ends.

    Args:
        folder: The study, with its `index.html`. Whoever reaches the server can read the files in it.
        uploads: The folder for the uploads. By default that is `uploads_folder(folder)`.
        host: The address to listen on. The default can be reached from this machine only.
        port: The port, or 0 for any free one.
        max_upload_mb: The most that one visit to the page may upload.
        say: Is told when an upload begins or ends, or cannot be stored.

    Yields:
        The study's address.

    Raises:
        RtgazeError: If the folder is no study, the uploads would lie inside it, another server is storing uploads in
            the same place, or the port cannot be used.
    """
    study, inbox = Path(folder).resolve(), Path(uploads or uploads_folder(folder)).resolve()
    if not (study / "index.html").is_file():
        raise RtgazeError(f"{folder} has no index.html. Give a study's folder, as `rtgaze online init` writes one.")
    if inbox.is_relative_to(study):
        raise RtgazeError(f"{inbox} lies in the folder that is served. Give `uploads=` a folder outside {folder}.")
    if _is_private(study / "index.html", study):
        raise RtgazeError(f"{folder} holds results (one of {', '.join(RESULTS)}), which must stay private. Move them.")
    if not max_upload_mb > 0:
        raise RtgazeError(f"`max_upload_mb=` is {max_upload_mb:g}. Give a positive number of megabytes.")
    with listen(port, host) as listener:
        inbox.mkdir(mode=0o700, parents=True, exist_ok=True)
        with locked(inbox, f"Another server is storing uploads in {inbox}. Stop it, or give `uploads=`."):
            put = Route("/upload/{upload}/{number}", Inbox(inbox, max_upload_mb * 1e6, say).put, methods=["PUT"])
            app = Starlette(routes=[put, Mount("/", StudyFiles(study))], exception_handlers={HTTPException: _refuse})
            address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"
            with running(app, listener):
                yield address


def uploads_folder(folder: Path | str) -> Path:
    """Return the default place of a study's uploads, which is `FOLDER-uploads` beside it."""
    study = Path(folder).resolve()
    return study.parent / f"{study.name}-uploads"


async def _receive(request: Request, path: Path) -> None:
    chunks = request.stream()
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        while True:
            with anyio.fail_after(SILENCE_S):
                if not (chunk := await anext(chunks, b"")):
                    return
            file.write(chunk)


def _only_header(path: Path) -> Header:
    try:
        (piece,) = read_pieces(path)
    except (RtgazeError, ValueError) as error:
        raise HTTPException(400, "The body is not one whole piece.") from error
    return piece.header


def _address(request: Request) -> str:
    """Whose limits apply. Uvicorn believes the X-Forwarded-For of a proxy on this machine."""
    host = request.client.host if request.client else ""
    with suppress(ValueError):
        if not (address := ipaddress.IPv6Address(host)).ipv4_mapped:  # a household has a whole network of these
            return address.packed[:8].hex()
    return host


def _is_private(path: Path, study: Path) -> bool:
    parts = path.relative_to(study).parts
    if any(part.startswith(".") or part.casefold().endswith((SUFFIX, UNFINISHED)) for part in parts):
        return True
    return any((folder / name).exists() for folder in path.parents[: len(parts)] for name in RESULTS)


def _sync_folder(folder: Path) -> None:
    """Make a new name in the folder outlast a power cut, where the system can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _refuse(_: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return refusal(error.detail, error.status_code, error.headers)
