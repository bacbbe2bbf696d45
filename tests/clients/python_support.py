"""The Python client from this checkout, and a relay that stands between it and a daemon."""
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import matplotlib
import pytest

from harness import ROOT

PACKAGE = ROOT / "clients" / "python"
sys.path.insert(0, str(PACKAGE))
import costate  # noqa: E402

matplotlib.use("agg")


@contextmanager
def refused(words, status=None, pointer=""):
    with pytest.raises(costate.Error) as caught:
        yield
    assert words in caught.value.detail
    assert (caught.value.status, caught.value.pointer) == (status, pointer)


class Relay(ThreadingHTTPServer):
    """Passes requests on and records them. It hangs up instead of giving the next `replies_to_lose` replies."""

    def __init__(self, daemon):
        super().__init__(("127.0.0.1", 0), Forwarder)
        self.daemon = daemon
        self.requests = []
        self.replies_to_lose = 0
        self.canned_reply = None
        self.url = f"http://127.0.0.1:{self.server_port}/behind/proxy/"
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Forwarder(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def forward(self):
        relay = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        relay.requests.append({"port": self.client_address[1], "headers": self.headers, "body": body})
        reply = relay.daemon.request(self.command, self.path.split("/behind/proxy")[1], body, **self.headers)
        if relay.replies_to_lose:
            relay.replies_to_lose -= 1
            self.close_connection = True
            return
        status, text = relay.canned_reply or (reply.status, reply.body)
        self.send_response_only(status)
        self.send_header("Content-Length", len(text))
        self.end_headers()
        self.wfile.write(text)

    do_GET = do_POST = do_DELETE = forward
