"""A file of certificates replaces the system's, in every client. Each runs where the system trusts the server."""
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from cluster import Nats, Worker
from harness import PATIENCE, PROGRAM, ROOT, Daemon, environment, make_certificate, run_to_exit, wait_until
from samples import SLIDER

BUILD = Path(PROGRAM).parent


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Servers with one certificate, a file with an unrelated one, and a prefix for commands."""
    folder, store, other = (tmp_path_factory.mktemp(name) for name in ("site", "store", "other"))
    certificate, key = make_certificate(folder)
    shutil.copy(certificate, store)
    subprocess.run(["openssl", "rehash", store], check=True)
    shutil.copy(certificate, store / "ca-certificates.crt")
    prefix = ["env", "-u", "SSL_CERT_FILE", "-u", "SSL_CERT_DIR", "unshare", "--user", "--map-root-user", "--mount",
              "sh", "-c", 'mount --bind "$0" /etc/ssl/certs && exec "$@"', str(store)]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("this machine gives no mount namespaces")
    with ExitStack() as stack:
        nats = stack.enter_context(Nats(folder, "-js", "--tls", "--tlscert", certificate, "--tlskey", key))
        daemon = Daemon(folder).start("--tls-cert", certificate, "--tls-key", key, "--nats", "nats://127.0.0.1:1")
        stack.callback(daemon.stop)
        yield SimpleNamespace(prefix=prefix, url=daemon.url.replace("http", "https"), right=certificate,
                              nats=f"tls://127.0.0.1:{nats.port}", wrong=make_certificate(other, "other")[0])


def run(site, *command, **variables):
    return subprocess.run([*site.prefix, *map(str, command)], capture_output=True, text=True, timeout=PATIENCE,
                          env=environment(COSTATE_URL=site.url, PYTHONPATH=str(ROOT / "clients/python"), **variables))


@pytest.mark.parametrize("command, words", [
    ([BUILD / "examples/controller_loop"], "no secure connection"),
    ([BUILD / "costate", "systems"], "no secure connection"),
    ([sys.executable, "-B", "-c", "import costate; costate.Client().health()"], "is not trusted")],
    ids=["c", "command_line", "python"])
def test_clients_of_the_daemon(site, command, words):
    assert run(site, *command).returncode == 0
    refused = run(site, *command, COSTATE_CA_FILE=str(site.wrong))
    assert refused.returncode != 0 and words in refused.stderr


def test_a_worker_and_its_daemon(site):
    refused = run(site, PROGRAM, "worker", "--nats", site.nats, "--server", site.url, "--ca-file", site.wrong)
    assert refused.returncode == 1 and "no secure connection" in refused.stderr


@pytest.mark.parametrize("scheme", ["tls", "nats"])
def test_a_worker_and_nats(site, own, tmp_path, scheme):
    """A server can insist on TLS too."""
    url = site.nats.replace("tls", scheme)
    own.start("--nats", url, "--ca-file", site.right, "--workers", 0)
    wait_until(lambda: own.events("stream"))
    with ExitStack() as stack:
        wary = Worker(tmp_path / "wary", url, own.url, "--ca-file", site.wrong, prefix=site.prefix)
        stack.callback(wary.stop)
        wait_until(lambda: wary.events("fault"))
        assert "certificate" in wary.events("fault")[0]["message"]
        stack.callback(Worker(tmp_path / "trusting", url, own.url, prefix=site.prefix).stop)
        assert own.result(own.submit({"type": "plan", "system": SLIDER, "steps": 5}))["status"] == "optimal"


def test_the_daemon_and_nats(site, own, tmp_path):
    own.start("--nats", site.nats, "--ca-file", site.wrong, SSL_CERT_FILE=str(site.right), SSL_CERT_DIR=site.prefix[-1])
    own.wait_for_fault("certificate")
    assert not own.events("stream")
    refused = run_to_exit("--listen", "127.0.0.1:0", "--db", tmp_path / "other.db", "--nats", site.nats,
                          "--ca-file", tmp_path / "absent")
    assert refused.returncode == 1 and "cannot read PEM certificates" in refused.stderr
