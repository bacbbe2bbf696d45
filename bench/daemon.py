"""The daemon under test, and a bare client for it."""
import http.client
import json
import os
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

Reply = dict[str, Any]


class Client:
    def __init__(self, port: int) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port)
        self.last_used = 0.0

    def send(self, path: str, body: bytes | None, kind: str = "application/json",
             method: str = "") -> tuple[bytes, float]:
        """The reply, and the round trip in milliseconds. Without a body, it is a GET."""
        if time.perf_counter() - self.last_used > 1:  # the daemon drops idle connections
            self.connection.close()
            self.connection.connect()
            self.connection.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        start = time.perf_counter()
        self.connection.request(method or ("GET" if body is None else "POST"), path, body, {"Content-Type": kind})
        response = self.connection.getresponse()
        text = response.read()
        self.last_used = time.perf_counter()
        if response.status >= 300:
            raise RuntimeError(text.decode())
        return text, 1e3 * (self.last_used - start)

    def call(self, path: str, **request: object) -> Reply:
        return dict(json.loads(self.send(path, json.dumps(request).encode() if request else None)[0]))

    def delete(self, path: str) -> None:
        self.send(path, None, method="DELETE")

    def job(self, kind: str, **request: object) -> Reply:
        """Runs a job to its end, and gives its result."""
        job = self.call("/v1/jobs?wait=600", type=kind, **request)
        if job["state"] != "succeeded":
            raise RuntimeError(job["error"])
        return dict(job["result"])

    def upload(self, csv: str) -> str:
        return str(json.loads(self.send("/v1/datasets", csv.encode(), "text/csv")[0])["id"])

    def plan(self, **request: object) -> Reply:
        """The plan, with its round trip as `trip_ms`."""
        text, trip = self.send("/v1/plan", json.dumps(request).encode())
        return {**json.loads(text), "trip_ms": trip}

    def fastest_plan(self, **request: object) -> Reply:
        """The same, with the least of each time over at least five repeats."""
        plans: list[Reply] = []
        until = time.perf_counter() + 0.3
        while len(plans) < 5 or time.perf_counter() < until:
            plans.append(self.plan(**request))
        return plans[0] | {key: min(plan[key] for plan in plans) for key in ("solve_ms", "trip_ms")}


class Daemon(Client):
    """On a free loopback port and a Unix socket, with a scratch database. Use it in a `with`."""

    def __init__(self, *options: str) -> None:
        self.scratch = tempfile.TemporaryDirectory()
        self.socket_path = f"{self.scratch.name}/socket"
        program = os.environ.get("COSTATED", "build/costated")
        with open(f"{self.scratch.name}/log", "w") as log:
            self.process = subprocess.Popen(
                [program, "--listen", "127.0.0.1:0", "--socket", self.socket_path,
                 "--db", f"{self.scratch.name}/bench.db", *options],
                stdout=subprocess.PIPE, stderr=log, text=True)
        assert self.process.stdout
        announcement = self.process.stdout.readline()
        if not announcement:
            raise RuntimeError(Path(log.name).read_text())
        self.port = int(announcement.rsplit(":", 1)[1])
        super().__init__(self.port)

    def __enter__(self) -> "Daemon":
        return self

    def __exit__(self, *_: object) -> None:
        self.connection.close()
        self.process.terminate()
        self.process.communicate()
        self.scratch.cleanup()

    def cpu_seconds(self) -> float:
        user, system = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6
