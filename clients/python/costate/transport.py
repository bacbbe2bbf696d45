"""Requests and their replies: the token, retries, and refusals as exceptions."""
import json
import os
import secrets
import ssl
from collections.abc import Mapping
from contextlib import suppress
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse, IncompleteRead
from typing import Any
from urllib.parse import quote, urlencode

from .connections import Connections
from .errors import Error

CONNECTION_LOST = (ConnectionError, IncompleteRead, ssl.SSLEOFError)
ADVICE = {  # in place of the daemon's, which is for users of HTTP
    "costate:token_needed": "set COSTATE_TOKEN, or pass `token` to the client",
    "costate:name_taken": "choose another, or replace it with `systems.put`",
}


def path_of(*segments: str, **query: object) -> str:
    """Under /v1. Parameters that are None are left out."""
    parameters = urlencode({name: value for name, value in query.items() if value is not None}, quote_via=quote)
    return "/v1/" + "/".join(quote(segment, safe="") for segment in segments) + (parameters and "?" + parameters)


def _advice(problem: Mapping[str, Any]) -> str | None:
    if "setting" in problem:
        keywords = " or ".join(f'{problem["setting"]}="{choice}"' for choice in problem["choices"])
        return f"say how to read it, with `datasets.add` and {keywords}"
    return ADVICE.get(problem.get("type", ""))


class Transport:
    def __init__(self, url: str, token: str | None, ca_file: str | os.PathLike[str] | None,
                 timeout: float | None) -> None:
        self.url = url
        self._connections = Connections(url, ca_file)
        self._timeout = timeout
        self._headers = {"Content-Type": "application/json"}
        if token := (token or "").strip():
            if not token.isprintable():
                raise Error("the token has a line break or another control character in it")
            self._headers["Authorization"] = "Bearer " + token.encode().decode("latin-1")  # sent as UTF-8

    def close(self) -> None:
        self._connections.close()

    def call(self, method: str, path: str, body: bytes | None = None, *, headers: Mapping[str, str] | None = None,
             wait: float = 0, retry: bool = True) -> Any:
        """The reply's JSON."""
        return self.call_with_etag(method, path, body, headers=headers, wait=wait, retry=retry)[0]

    def call_with_etag(self, method: str, path: str, body: bytes | None = None, *,
                       headers: Mapping[str, str] | None = None, wait: float = 0,
                       retry: bool = True) -> tuple[Any, str]:
        """The reply's JSON, and its ETag or "". `wait` is how long the daemon was asked to hold it back.

        If the connection is lost, the request is sent once more, unless `retry` says that twice could do harm.
        """
        timeout = None if self._timeout is None else self._timeout + wait
        try:
            response, text = self._exchange(method, path, body, {**self._headers, **(headers or {})}, timeout)
        except TimeoutError:
            raise Error(f"{self.url} did not reply within {timeout} s") from None
        except (OSError, HTTPException) as cause:
            if retry and isinstance(cause, CONNECTION_LOST):
                return self.call_with_etag(method, path, body, headers=headers, wait=wait, retry=False)
            raise Error(f"{self.url} gave no reply, but may have received the request: {cause!r}") from None
        return self._read(response.status, text), response.getheader("ETag", "")

    def write(self, method: str, path: str, body: bytes | None, if_match: str | None) -> Any:
        """A PUT or DELETE. A conditional one is sent only once, since it would take its own effect for another's."""
        if if_match is None:
            return self.call(method, path, body)
        if not (if_match.isascii() and if_match.isprintable()):
            raise Error(f"{if_match!r} is not an ETag")
        return self.call(method, path, body, headers={"If-Match": if_match}, retry=False)

    def create(self, path: str, body: bytes, content_type: str = "application/json") -> Any:
        """A POST that stores something. By its key the daemon knows a retry, and stores nothing twice."""
        return self.call("POST", path, body,
                         headers={"Content-Type": content_type, "Idempotency-Key": secrets.token_hex(16)})

    def _exchange(self, method: str, path: str, body: bytes | None, headers: Mapping[str, str],
                  timeout: float | None) -> tuple[HTTPResponse, bytes]:
        connection = self._connections.take()
        try:
            connection.sock.settimeout(timeout)
            with suppress(*CONNECTION_LOST):  # a refusal can come, and the connection close, before the body is out
                connection.request(method, self._connections.path_prefix + path, body, headers)
            response = connection.getresponse()
            text = response.read()
        except BaseException:
            connection.close()  # which also stops a plan that Ctrl-C interrupted
            raise
        self._connections.give_back(connection)
        return response, text

    def _read(self, status: int, text: bytes) -> Any:
        if status == HTTPStatus.NO_CONTENT:
            return None
        try:
            reply = json.loads(text)
            if status < HTTPStatus.MULTIPLE_CHOICES:
                return reply
            detail, pointer = reply["detail"], reply["pointer"]
        except (ValueError, LookupError, TypeError):
            raise Error(f"{self.url} answered {status}, but not as a costate daemon does: {text[:200]!r}",
                        status) from None
        if advice := _advice(reply):
            detail = f"{reply.get('cause', detail)}; {advice}"
        raise Error(detail, status, pointer, reply.get("type"))
