"""Connections to one daemon, kept open between requests. A thread has one to itself until it gives it back."""
import os
import socket
import ssl
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from http.client import HTTPConnection, HTTPSConnection
from typing import Any
from urllib.parse import urlsplit

from .errors import Error

DEFAULT_PORTS = {"http": 80, "https": 443}
CONNECT_SECONDS = 10
MAX_IDLE_SECONDS = 50  # the daemon closes at 60, and a step must not race with that


class UnixConnection(HTTPConnection):
    def __init__(self, file: str) -> None:
        super().__init__("localhost")
        self.file = file

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(CONNECT_SECONDS)
        self.sock.connect(self.file)


def _tls_context(ca_file: str | os.PathLike[str] | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as cause:
        raise Error(f"cannot read certificates from {ca_file}: {cause.strerror}") from None


def _parse(url: str, ca_file: str | os.PathLike[str] | None) -> tuple[Callable[[], HTTPConnection], str]:
    """What makes a connection, and the path under which a proxy serves the daemon."""
    parts = urlsplit(url)
    if parts.scheme == "unix" and parts.path:
        return partial(UnixConnection, url.partition(":")[2]), ""
    if parts.scheme not in DEFAULT_PORTS or not parts.hostname or " " in url:
        raise ValueError(url)
    kind: Any = partial(HTTPSConnection, context=_tls_context(ca_file)) if parts.scheme == "https" else HTTPConnection
    port = DEFAULT_PORTS[parts.scheme] if parts.port is None else parts.port
    return partial(kind, parts.hostname, port, timeout=CONNECT_SECONDS), parts.path.rstrip("/")


def _was_closed(connection: HTTPConnection) -> bool:
    """Between requests, the only thing to read is the end of the stream."""
    connection.sock.setblocking(False)  # until the next request sets its timeout
    try:
        connection.sock.recv(1)
    except OSError as cause:
        return not isinstance(cause, (BlockingIOError, ssl.SSLWantReadError))
    return True


class Connections:
    """`http.client` sets TCP_NODELAY on each."""

    def __init__(self, url: str, ca_file: str | os.PathLike[str] | None) -> None:
        self._idle: deque[tuple[HTTPConnection, int, float]] = deque()  # with its process, and when it was last used
        self._url = url
        try:
            self._create, self.path_prefix = _parse(url, ca_file)
        except ValueError:
            raise Error(f"the URL must be http://HOST:PORT, https://HOST:PORT or unix:FILE, not '{url}'") from None

    def take(self) -> HTTPConnection:
        while True:
            try:
                connection, process, last_used = self._idle.pop()
            except IndexError:
                return self._open()
            inherited = process != os.getpid()
            if not (inherited or time.monotonic() - last_used > MAX_IDLE_SECONDS or _was_closed(connection)):
                return connection
            connection.close()

    def give_back(self, connection: HTTPConnection) -> None:
        if connection.sock:
            self._idle.append((connection, os.getpid(), time.monotonic()))

    def close(self) -> None:
        idle, self._idle = self._idle, deque()
        for connection, _, _ in idle.copy():
            connection.close()

    __del__ = close

    def _open(self) -> HTTPConnection:
        connection = self._create()
        try:
            connection.connect()
        except OSError as cause:
            connection.close()
            raise Error(self._explain(cause)) from None
        return connection

    def _explain(self, cause: OSError) -> str:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return (f"the certificate of {self._url} is not trusted: {cause.verify_message}. "
                    "COSTATE_CA_FILE names the certificates to trust")
        if isinstance(cause, (ssl.SSLError, PermissionError)):
            return f"cannot connect to {self._url}: {cause.strerror}"
        return (f"no daemon answers at {self._url}: {cause.strerror or cause}. "
                "Start one with `costated`, or set COSTATE_URL to where one listens")
