import json
import queue
import webbrowser
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from starlette.responses import JSONResponse
from starlette.routing import Route

from rtgaze.core.errors import RtgazeError
from rtgaze.web.server import application, listen, serve


def fail(request):
    raise RtgazeError("Try again.")


APP = application([Route("/face", lambda request: JSONResponse("a face")), Route("/fail", fail)], page="style.css")


@pytest.fixture(scope="module")
def address():
    with serve(APP) as served:
        yield urlsplit(served)


def get(address, path, **headers):
    connection = HTTPConnection(address.netloc)
    connection.request("GET", path.replace("/TOKEN/", address.path), headers=headers)
    response = connection.getresponse()
    body = response.read()
    connection.close()
    return response.status, response.headers, body


def test_the_token_gives_a_reply_that_is_not_cached(address):
    status, headers, body = get(address, "/TOKEN/face", Origin=f"http://{address.netloc}")
    assert (status, json.loads(body), headers["Cache-Control"]) == (200, "a face", "no-store")
    assert "default-src 'self'" in headers["Content-Security-Policy"]
    assert get(address, "/TOKEN/static/style.css")[1]["Content-Type"].startswith("text/css")


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        ("/face", {}, 403),
        ("/", {}, 403),
        (f"/{'0' * 32}/face", {}, 403),
        ("/%C3%A9/face", {}, 403),
        ("/TOKEN/face", {"Origin": "http://example.invalid"}, 403),
        ("/TOKEN/face", {"Origin": "null"}, 403),
        ("/TOKEN/face", {"Host": "example.invalid"}, 403),
        ("/TOKEN/static/../server.py", {}, 404),
        ("/TOKEN/static/..%5Cserver.py", {}, 404),
    ],
)
def test_other_requests_are_refused(address, path, headers, status):
    answer, _, body = get(address, path, **headers)
    assert answer == status
    assert address.path.encode() not in body


def test_an_error_reaches_the_caller(address):
    status, _, body = get(address, "/TOKEN/fail")
    assert (status, json.loads(body)) == (400, {"error": "Try again."})


def test_the_browser_is_started_with_an_address_that_works_once(monkeypatch):
    opened = queue.Queue()
    monkeypatch.setattr(webbrowser, "open", opened.put)
    with serve(APP, browser=True) as served:
        ticket = urlsplit(opened.get(timeout=5))
        assert get(ticket, ticket.path)[1]["Location"] == served
        assert get(ticket, ticket.path)[0] == 403


def test_it_listens_on_loopback_and_names_a_port_in_use():
    with listen() as listener:
        host, port = listener.getsockname()
        assert host == "127.0.0.1"
        with pytest.raises(RtgazeError, match=f"Port {port} cannot be used"):
            listen(port)
