"""What `make install` and `make deb` deliver works away from the checkout."""
import os
import subprocess
from pathlib import Path

import pytest

from harness import PROGRAM, ROOT, Daemon, environment

SANITIZERS = [f"-fsanitize={os.environ['SANITIZE']}"] if os.environ.get("SANITIZE") else []


def run(*command, **options):
    ended = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=600, **options)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


def make(*arguments):
    return run("make", "-C", ROOT, f"BUILD={Path(PROGRAM).parent.relative_to(ROOT)}", *arguments)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    make("install", f"PREFIX={folder}")
    return folder


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    make("deb", "DPKG_DEB_COMPRESSOR_LEVEL=1")  # sanitized programs are large
    file = max(Path(PROGRAM).parent.glob("costate_*.deb"), key=os.path.getmtime)
    assert "libopenblas0-pthread" in run("dpkg-deb", "--field", file, "Depends")
    folder = tmp_path_factory.mktemp("package")
    run("dpkg-deb", "--raw-extract", file, folder)
    return folder / "usr"


@pytest.mark.parametrize("installation", ["prefix", "package"])
def test_learn_and_plan(request, tmp_path, installation):
    root = request.getfixturevalue(installation)
    examples = root / "share/doc/costate/examples"
    daemon = Daemon(tmp_path, root / "bin/costated").start()
    try:
        def costate(*arguments):
            return run(root / "bin/costate", *arguments, cwd=tmp_path, env=environment(COSTATE_URL=daemon.url))
        costate("train", examples / "heater.json", examples / "heater.csv", "--fit", "gain", "--save", "model.json",
                "columns.t=Time [s]", "columns.power=Heater [%]", "columns.block=Probe [°C]")
        assert "optimal" in costate("plan", examples / "heater.json", "--model", "model.json")
        assert daemon.request("GET", "/").status == 200
    finally:
        daemon.stop()


def test_the_package_makes_the_user_whose_group_may_reach_the_socket(package, tmp_path):
    unit = (package / "lib/systemd/system/costated.service").read_text().splitlines()
    assert {"User=costate", "RuntimeDirectoryMode=0750", "After=network-online.target"} <= set(unit)
    assert (package / "lib/sysusers.d/costate.conf").read_text().startswith("u costate ")
    for tool in ("systemd-sysusers", "systemctl", "deb-systemd-invoke"):
        (tmp_path / tool).write_text(f'#!/bin/sh\necho {tool} "$@"\n')
        (tmp_path / tool).chmod(0o700)

    def calls(script, *arguments):
        return run(package.parent / "DEBIAN" / script, *arguments, env={"PATH": str(tmp_path)}).splitlines()

    booted = Path("/run/systemd/system").is_dir()
    restart = ["systemctl daemon-reload", "deb-systemd-invoke try-restart costated.service"]
    assert calls("postinst", "configure", "0.1.0") == ["systemd-sysusers costate.conf", *restart * booted]
    assert calls("prerm", "upgrade", "9") == calls("postrm", "upgrade", "9") == []
    assert calls("prerm", "remove") == ["deb-systemd-invoke stop costated.service"] * booted


def build_example(prefix, tmp_path, name, library):
    flags = run("pkg-config", "--cflags", "--libs", library, env=environment(PKG_CONFIG_PATH=f"{prefix}/lib/pkgconfig"))
    run("cc", "-Wall", "-Wextra", "-Werror", *SANITIZERS, prefix / "share/doc/costate/examples" / name, *flags.split(),
        "-o", tmp_path / "example")
    return tmp_path / "example"


def test_the_solver_library_links_by_pkg_config(prefix, tmp_path):
    assert run(build_example(prefix, tmp_path, "plan_in_c.c", "costate")) == "optimal, at a cost of 12.00\n"


def test_the_client_library_links_by_pkg_config(prefix, tmp_path, daemon):
    assert run(build_example(prefix, tmp_path, "controller_loop.c", "costate-client"),
               env=environment(COSTATE_URL=daemon.url))


def test_the_manual_and_the_unit_fit_the_prefix(prefix):
    assert r"\-\-token\-file" in (prefix / "share/man/man1/costated.1").read_text()
    assert (prefix / "share/man/man1/costate.1").exists()
    assert f"ExecStart={prefix}/bin/costated\n" in (prefix / "lib/systemd/system/costated.service").read_text()


def test_a_containers_first_start_makes_its_token(prefix, tmp_path):
    token = tmp_path / "token"
    daemon = Daemon(tmp_path, ROOT / "docker/entrypoint.sh")
    tokens = []
    for _ in range(2):
        try:
            daemon.start(PATH=f"{prefix}/bin:{os.environ['PATH']}", COSTATE_TOKEN_FILE=str(token))
            tokens.append(token.read_text())
            assert daemon.request("GET", "/v1/jobs").status == 401
            assert daemon.request("GET", "/v1/jobs", Authorization=f"Bearer {tokens[0]}").status == 200
        finally:
            daemon.stop()
    assert len(tokens[0]) == 64 and token.stat().st_mode & 0o777 == 0o600
    assert f"The token is in {token}" in daemon.log.read_text() and tokens[0] not in daemon.log.read_text()
