"""The real daemon, on a free loopback port and a database of its own."""
import http.client
import json
import os
import re
import socket
import sqlite3
import subprocess
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from email.message import Message
from pathlib import Path
from typing import Any

from contract import Contract

ROOT = Path(__file__).resolve().parents[1]
PROGRAM = str(Path(os.environ.get("COSTATED", ROOT / "build" / "costated")).resolve())
PATIENCE = int(os.environ.get("PATIENCE", 30))  # seconds after which something is taken to hang
SANITIZER_REPORT = re.compile(r"Sanitizer|runtime error")


def environment(**variables: str) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not name.startswith("COSTATE_")} | variables


def run_to_exit(*arguments: object, **variables: str) -> subprocess.CompletedProcess[str]:
    """Run the program where it is expected to end by itself."""
    ended = subprocess.run([PROGRAM, *map(str, arguments)], env=environment(**variables),
                           capture_output=True, text=True, timeout=PATIENCE)
    assert not SANITIZER_REPORT.search(ended.stderr), ended.stderr
    return ended


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)


def make_certificate(folder: Path, name: str = "test") -> tuple[Path, Path]:
    """A self-signed certificate for 127.0.0.1, and its key."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", f"/CN={name}", "-addext",
                    "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key],
                   check=True, capture_output=True)
    return certificate, key


@dataclass
class Reply:
    status: int
    headers: Message
    body: bytes

    @property
    def json(self) -> Any:
        """Strictly: valid UTF-8, and no NaN."""
        def refuse(constant: str) -> None:
            raise ValueError(constant)
        return json.loads(self.body.decode(), parse_constant=refuse)

    def assert_problem(self, status: int, words: str, pointer: str = "") -> None:
        problem = self.json
        assert (self.status, problem["status"], problem["pointer"]) == (status, status, pointer), problem
        assert words in problem["detail"]
        assert self.headers["Content-Type"] == "application/problem+json"


class UnixConnection(http.client.HTTPConnection):
    def __init__(self, path: Path) -> None:
        super().__init__("any.name")
        self.path = path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(PATIENCE)
        self.sock.connect(str(self.path))


class Process:
    """A daemon or a remote worker."""

    def __init__(self, log: Path) -> None:
        self.log = log
        self.process: subprocess.Popen[str] | None = None

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process = None

    def stop(self) -> None:
        """Send SIGTERM, and insist on a clean exit and a clean log."""
        status = 0
        try:
            if self.process:
                self.process.terminate()
                status = self.process.wait(PATIENCE)
        finally:
            self.kill()
        log = self.log.read_text(errors="replace") if self.log.exists() else ""
        assert status == 0 and not SANITIZER_REPORT.search(log), log[-5000:]

    def events(self, name: str) -> list[Any]:
        """Those of the log's lines, which follow their events by a moment."""
        lines = self.log.read_text().split("\n")[:-1]
        return [event for event in map(json.loads, lines) if event["event"] == name]


class Daemon(Process):
    contract = Contract(ROOT / "schemas")

    def __init__(self, folder: Path, program: str | Path = PROGRAM) -> None:
        super().__init__(folder / "log")
        self.program = str(program)
        self.database = folder / "test.db"
        self.headers: dict[str, str] = {}  # of every request
        self.port = 0

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def start(self, *options: object, **variables: str) -> "Daemon":
        command = [self.program, "--listen", "127.0.0.1:0", "--db", *map(str, (self.database, *options))]
        variables = {"RUNTIME_DIRECTORY": str(self.log.parent)} | variables  # for what a killed one leaves
        with self.log.open("a") as log:
            self.process = subprocess.Popen(command, env=environment(**variables), stdout=subprocess.PIPE,
                                            stderr=log, text=True)
        assert self.process.stdout
        with self.process.stdout as output:
            listening = re.fullmatch(r"listening on https?://[\d.]+:(\d+)\n", output.readline())
        assert listening, self.log.read_text()
        self.port = int(listening[1])
        return self

    def metrics(self) -> dict[str, float]:
        lines = self.request("GET", "/metrics").body.decode().splitlines()
        return {name: float(value) for name, value in (line.split() for line in lines if not line.startswith("#"))}

    def query(self, sql: str, *values: object) -> list[Any]:
        """Runs SQL on the daemon's file."""
        with closing(sqlite3.connect(self.database)) as database, database:
            return database.execute(sql, values).fetchall()

    def connect(self) -> socket.socket:
        return socket.create_connection(("127.0.0.1", self.port), PATIENCE)

    def send(self, method: str, path: str, body: Any = None, **headers: str) -> http.client.HTTPConnection:
        """Send a request without waiting for its reply. A dict goes as JSON."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body,
                           self.headers | {name.replace("_", "-"): value for name, value in headers.items()})
        return connection

    def request(self, method: str, path: str, body: Any = None, **headers: str) -> Reply:
        reply = receive(self.send(method, path, body, **headers))
        self.contract.check_exchange(method, path, body, reply)
        return reply

    def call(self, method: str, path: str, body: Any = None, **headers: str) -> Any:
        """The JSON of a request that must succeed."""
        reply = self.request(method, path, body, **headers)
        assert reply.status < 300, reply.body
        return reply.json if reply.body else None

    def get(self, path: str) -> Any:
        return self.call("GET", path)

    def post(self, path: str, body: Any = None) -> Any:
        return self.call("POST", path, body)

    def upload(self, csv: str, query: str = "") -> Any:
        return self.call("POST", "/v1/datasets" + query, csv.encode(), Content_Type="text/csv")["id"]

    def submit(self, request: dict[str, Any]) -> str:
        """Post a job, and return its path."""
        return f"/v1/jobs/{self.post('/v1/jobs', request)['id']}"

    def result(self, job: str) -> Any:
        ended = self.get(f"{job}?wait={PATIENCE}")
        assert ended["state"] == "succeeded", ended
        return ended["result"]

    def states_of(self, job: str) -> list[str]:
        """Those that the log has seen it end in, or go back to."""
        return [event["state"] for event in self.events("job") if job.endswith(event["id"])]

    def wait_for_fault(self, words: str) -> None:
        wait_until(lambda: any(words in fault["message"] for fault in self.events("fault")))

    def wait_for_start(self, job: str) -> None:
        wait_until(lambda: self.get(job)["state"] == "running")


def receive(connection: http.client.HTTPConnection) -> Reply:
    try:
        response = connection.getresponse()
        return Reply(response.status, response.headers, response.read())
    finally:
        connection.close()
