"""The server of an online study, on loopback."""

import os
import random
import re
import shutil
import socket
import stat
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from urllib.parse import urlsplit

import pytest

from rtgaze.core.errors import RtgazeError
from rtgaze.web import uploads
from rtgaze.web.uploads import serve_study
from tools.simulate import clips
from tools.simulate.uploads import key_of, piece, put, request, upload_of

KEY, OTHER_KEY = key_of(1), key_of(2)


@pytest.fixture
def study(tmp_path):
    (tmp_path / "study").mkdir()
    (tmp_path / "study" / "index.html").write_text("<p>Welcome")
    return tmp_path / "study"


@pytest.fixture
def address(study):
    with serve_study(study, max_upload_mb=1) as started:
        yield started


def stored(study):
    return {path.name: path.read_bytes() for path in uploads.uploads_folder(study).rglob("[!.]*") if path.is_file()}


def filled(key, number, size=1000):
    return piece(key, number, [(0.0, random.Random(f"{key}{number}").randbytes(size), True)])


def test_fifty_participants_at_once_lose_nothing(study, address):
    keys, all_ready = [key_of(n) for n in range(50)], Barrier(50)
    sent = {f"{upload_of(key)}-{n:06d}.rtgaze": filled(key, n, 100_000) for key in keys for n in range(3)}

    def take_part(key):
        all_ready.wait()
        return [put(address, key, n, sent[f"{upload_of(key)}-{n:06d}.rtgaze"]) for n in (1, 0, 1, 2)]

    with ThreadPoolExecutor(50) as pool:
        assert list(pool.map(take_part, keys)) == [[201, 201, 200, 201]] * 50
    assert stored(study) == sent


def test_nobody_overwrites_an_upload_or_adds_to_anothers(study, address):
    assert put(address, KEY, 0, first := filled(KEY, 0)) == 201
    place = f"/upload/{upload_of(KEY)}/1"
    assert request(address, "PUT", place, filled(KEY, 1), x_upload_key=OTHER_KEY)[0] == 403
    assert request(address, "PUT", place, filled(KEY, 1), x_upload_key=upload_of(KEY))[0] == 403
    assert request(address, "PUT", place, filled(KEY, 1))[0] == 403
    assert put(address, OTHER_KEY, 1, filled(KEY, 1)) == 400  # the import goes by the header
    assert put(address, OTHER_KEY, 1, filled(OTHER_KEY, 1) + filled(KEY, 1)) == 400
    assert put(address, KEY, 0, filled(KEY, 0, 999)) == 409
    assert list(stored(study).values()) == [first]


@pytest.mark.skipif(os.name == "nt", reason="Windows has other permissions")
def test_uploads_and_results_are_never_served(study, address):
    put(address, KEY, 0, filled(KEY, 0))
    (path,) = (inbox := uploads.uploads_folder(study)).glob("*/*.rtgaze")
    assert [stat.S_IMODE(each.stat().st_mode) for each in (inbox, path.parent, path)] == [0o700, 0o700, 0o600]
    (study / "link").symlink_to(inbox)
    shutil.copy(path, study / "saved.rtgaze")
    for name in ("data/p1/frames.csv", "data/p1/video.mkv", "data/p1/processed/x", ".git/config", "a/recordings.csv"):
        (study / name).parent.mkdir(parents=True, exist_ok=True)
        (study / name).write_text("private")
    own = path.relative_to(inbox).as_posix()
    for place in (
        *(f"/upload/{upload_of(KEY)}/0", f"/upload/{upload_of(KEY)}", f"/link/{own}", "/saved.rtgaze"),
        *(f"/../{inbox.name}/{own}", f"/%2e%2e/{inbox.name}/{own}", "/data/p1/video.mkv", "/data/p1/processed/x"),
        *("/.git/config", "/a/recordings.csv", "/data/", "/%00"),
    ):
        assert request(address, "GET", place, x_upload_key=KEY)[0] == 404, place
    assert request(address, "GET", "/?participant=p1") == (200, b"<p>Welcome")


def test_what_is_too_large_or_names_a_path_is_refused(study, address):
    assert put(address, KEY, 0, b"", content_length=str(uploads.MAX_PIECE_BYTES + 1)) == 413
    assert put(address, KEY, 0, iter([filled(KEY, 0)])) == 411
    assert put(address, KEY, 0, filled(KEY, 0)[:-1]) == put(address, KEY, 0, b"[1]\n") == 400
    for upload, number in (("..", 0), ("%2e%2e%2fstudy", 0), (upload_of(KEY), ".."), (upload_of(KEY), "..%5c0")):
        status, _ = request(address, "PUT", f"/upload/{upload}/{number}", filled(KEY, 0), x_upload_key=KEY)
        assert status in (400, 403, 405)
    assert (stored(study), list(study.iterdir())) == ({}, [study / "index.html"])
    assert [put(address, KEY, n, filled(KEY, n, 400_000)) for n in (0, 1, 2, 1)] == [201, 201, 413, 200]


def test_each_address_behind_a_proxy_has_its_own_rate(study, monkeypatch):
    monkeypatch.setattr(uploads, "NEW_UPLOAD_RATE", (2.5, 1e-6))
    monkeypatch.setattr(uploads, "BYTE_RATE", (5.5 * uploads.MIN_COUNTED_BYTES, 1e-3))
    with serve_study(study) as address:
        keys = [key_of(n) for n in range(3)]
        assert [put(address, key, 0, filled(key, 0), x_forwarded_for="192.0.2.1") for key in keys] == [201, 201, 429]
        more = [put(address, keys[0], n, filled(keys[0], n), x_forwarded_for="192.0.2.1") for n in (1, 2, 3)]
        assert more == [201, 201, 429]
        assert put(address, keys[2], 0, filled(keys[2], 0), x_forwarded_for="192.0.2.2") == 201


def test_a_full_disk_or_a_broken_request_stores_nothing_and_may_be_tried_again(study, monkeypatch):
    lines = []
    monkeypatch.setattr(uploads, "SILENCE_S", 0.05)
    with serve_study(study, say=lines.append) as address:
        assert put(address, KEY, 0, filled(KEY, 0)[:50], content_length="2000") == 408
        monkeypatch.undo()
        monkeypatch.setattr(uploads, "MIN_FREE_BYTES", 10**18)
        assert [put(address, KEY, 0, filled(KEY, 0)) for _ in range(2)] == [507, 507]
        assert (stored(study), len(lines)) == ({}, 1)
        monkeypatch.undo()
        assert put(address, KEY, 0, piece(KEY, 0, participant="\x1b[2J\ud83d")) == 201
    assert lines[-1].isprintable()


def test_a_place_that_would_leak_or_clash_is_refused(study, address, tmp_path):
    for options, message in (
        ({"uploads": study / "data"}, "outside"),
        ({}, "Another server"),
        ({"uploads": tmp_path / "b", "port": urlsplit(address).port}, "cannot be used"),
        ({"folder": tmp_path}, "no index.html"),
    ):
        with pytest.raises(RtgazeError, match=message), serve_study(**{"folder": study} | options):
            pass


@pytest.mark.slow
def test_the_command_listens_on_loopback_and_goes_on_after_a_kill(study):
    statuses, port = [], 0
    for number in (0, 1):
        with clips.start("online", "serve", study, "--port", port, "--max-upload-mb", 1) as server:
            try:
                address = re.search(r"http://127\.0\.0\.1:\d+/", server.stdout.readline())[0]
                port = urlsplit(address).port
                statuses += [put(address, KEY, n, filled(KEY, n, 400_000)) for n in range(2 * number + 1)]
                with socket.create_connection(("127.0.0.1", port)) as unfinished:
                    head = f"PUT /upload/{upload_of(OTHER_KEY)}/0 HTTP/1.1\r\nHost: a\r\nX-Upload-Key: {OTHER_KEY}\r\n"
                    unfinished.sendall(f"{head}Content-Length: 999\r\n\r\nhalf".encode())
                    incoming = uploads.uploads_folder(study) / uploads.INCOMING
                    clips.wait_until(lambda incoming=incoming: any(incoming.iterdir()))
                    server.kill()
            finally:
                server.kill()
    assert statuses == [201, 200, 201, 413]
    assert len(list(incoming.iterdir())) == 1  # the first server's has been cleared
