"""A worker is cut off from the network in the middle of a job, and comes back."""
import os
import subprocess
import sys
from pathlib import Path

import pytest

from cluster import Nats, Worker
from harness import Daemon, wait_until
from samples import ENDLESS, SLIDER

ISOLATED = ["unshare", "--user", "--map-root-user", "--net"]
HUB = "10.0.0.1"


def ip(command, *prefix):
    subprocess.run([*prefix, "ip", *command.split()], check=True)


def cut_off_and_return(folder):
    """Runs in a network namespace of its own, and gives the worker another, joined to it by one cable."""
    ip("link set lo up")
    ip("link add near type veth peer name far")
    ip(f"address add {HUB}/24 dev near")
    ip("link set near up")
    token = folder / "token"
    token.write_text("secret")
    daemon, workers = Daemon(folder), []
    daemon.headers = {"Authorization": "Bearer secret"}
    with Nats(folder, "-js", "-a", "0.0.0.0") as nats:
        def hire(name, prefix=()):
            workers.append(Worker(folder / name, f"nats://{HUB}:{nats.port}", f"http://{HUB}:{daemon.port}",
                                  "--token-file", token, prefix=prefix))
            return workers[-1]

        try:
            daemon.start("--listen", "0.0.0.0:0", "--token-file", token, "--workers", 0, "--lease", 2,
                         "--nats", f"nats://127.0.0.1:{nats.port}")
            pid = hire("far", ["unshare", "--net"]).process.pid
            wait_until(lambda: os.readlink(f"/proc/{pid}/ns/net") != os.readlink("/proc/self/ns/net"))
            ip(f"link set far netns {pid}")
            for command in ("address add 10.0.0.2/24 dev far", "link set far up"):
                ip(command, "nsenter", "--net", f"--target={pid}")

            job = daemon.submit(ENDLESS | {"time_limit": 2})
            wait_until(lambda: daemon.get(job)["progress"].get("phase", "starting") != "starting")
            ip("link set near down")
            near = hire("near")
            result = daemon.result(job)
            near.stop()

            ip("link set near up")
            assert daemon.result(daemon.submit({"type": "plan", "system": SLIDER}))["status"] == "optimal"
            assert daemon.result(job) == result
            states = daemon.states_of(job)
            assert states == ["queued", "succeeded"], states
        finally:
            for process in (*workers, daemon):
                process.stop()


def test_a_worker_that_is_cut_off(tmp_path):
    if subprocess.run([*ISOLATED, "true"], capture_output=True).returncode:
        pytest.skip("this user may not make network namespaces")
    tests = Path(__file__).parents[1]
    variables = {"PYTHONPATH": str(tests), "PATH": os.environ["PATH"] + ":/usr/sbin"}
    ended = subprocess.run([*ISOLATED, sys.executable, "-B", __file__, tmp_path], env=os.environ | variables,
                           capture_output=True, text=True, timeout=200)
    assert ended.returncode == 0, ended.stderr


if __name__ == "__main__":
    cut_off_and_return(Path(sys.argv[1]))
