"""A loopback server that misbehaves to order, for what the real daemon cannot be made to do."""
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

DROP = object()  # close the connection without a reply
STALL = object()  # say nothing until the client gives up


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(SimpleNamespace(path=self.path, headers=self.headers, body=body,
                                                port=self.client_address[1]))
        reply = self.server.script.pop(0)
        if reply is STALL:
            self.rfile.read()
        if reply in (DROP, STALL):
            self.close_connection = True
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(reply.encode())))
        self.end_headers()
        self.wfile.write(reply.encode())

    do_GET = do_POST = do_DELETE = answer

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def scripted(*script: object) -> Iterator[ThreadingHTTPServer]:
    """Gives each request the next reply. The server has its `url`, and the requests that it has `seen`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.script, server.seen = list(script), []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.005,)).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def closed_port() -> Iterator[str]:
    """A URL at which nothing listens, and nothing else can."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{holder.getsockname()[1]}"
