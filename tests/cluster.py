"""A real NATS server on loopback, and real remote workers."""
import json
import os
import shutil
import subprocess
from pathlib import Path

from harness import PROGRAM, Process, environment, wait_until


class Nats:
    """Use it in a `with`. It keeps its port when it is started again."""

    def __init__(self, folder, *options):
        self.folder = folder / "nats"
        self.options = options or ["-js"]
        self.port = -1

    def start(self):
        self.folder.mkdir(exist_ok=True)
        self.process = subprocess.Popen(
            [shutil.which("nats-server", path=os.environ["PATH"] + ":/usr/sbin"), "-a", "127.0.0.1", f"-p={self.port}",
             "-sd", self.folder, "--ports_file_dir", self.folder, *self.options], stderr=subprocess.DEVNULL)
        ports = self.folder / f"nats-server_{self.process.pid}.ports"
        wait_until(lambda: ports.exists() and ports.read_text().endswith("}"))
        self.url = json.loads(ports.read_text())["nats"][0]
        self.port = int(self.url.rpartition(":")[2])
        return self

    def kill_and_wipe(self):
        self.process.kill()
        self.process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

    __enter__ = start

    def __exit__(self, *_):
        self.kill_and_wipe()


class Worker(Process):
    def __init__(self, log: Path, nats_url, daemon_url, *options, prefix=()):
        super().__init__(log)
        command = [*prefix, PROGRAM, "worker", "--nats", nats_url, "--server", daemon_url, "--workers", 1, *options]
        with log.open("w") as output:
            self.process = subprocess.Popen(list(map(str, command)), env=environment(), stderr=output)
