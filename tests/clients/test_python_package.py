"""The Python client as a user meets it: installed by pip, and used as its manual and example do."""
import re
import shutil
import subprocess
import sys
import venv

from matplotlib import image, pyplot

from harness import ROOT, environment
from python_support import PACKAGE, costate

INSTALLED = """
import costate, importlib.metadata, pathlib, sys
assert pathlib.Path(costate.__file__).with_name("py.typed").is_file() and costate.__file__.startswith(sys.prefix)
assert costate.Client().plan("pendulum").ok
assert not {"pandas", "matplotlib", "torch", "tqdm"} & set(sys.modules)
print(importlib.metadata.version("costate"))
"""


def run(*command, cwd, **variables):
    ended = subprocess.run(command, cwd=cwd, env=environment(**variables), capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


def test_version_is_the_daemons():
    assert f'#define COSTATE_VERSION "{costate.__version__}"' in (ROOT / "solver/base/version.h").read_text()


def test_pip_installs_it_from_a_git_url(daemon, tmp_path):
    repository = tmp_path / "repository"
    shutil.copytree(PACKAGE, repository / "clients/python")
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Add the client"]):
        run("git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", *command, cwd=repository)
    venv.create(tmp_path / "venv", system_site_packages=True)  # which has pip, setuptools and the dependencies
    python = tmp_path / "venv/bin/python"
    run(python, "-m", "pip", "install", "--no-index", "--no-build-isolation", "--no-deps", "--no-cache-dir",
        f"git+file://{repository}#subdirectory=clients/python", cwd=tmp_path)
    assert run(python, "-c", INSTALLED, cwd=tmp_path, COSTATE_URL=daemon.url).strip() == costate.__version__


def test_the_manual_runs(daemon, monkeypatch, tmp_path):
    """Its blocks run in order."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COSTATE_URL", daemon.url)
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL):
        exec(block, names)
    pyplot.close("all")
    assert names["plan"].ok and names["learned"].ok
    assert abs(names["state"]).max() < 0.05 and abs(names["r"] - 0.3) < 1e-3


def test_the_example_draws_the_readmes_picture(daemon, tmp_path):
    run(sys.executable, "-B", ROOT / "examples/plot_plan.py", "plan.png", cwd=tmp_path, COSTATE_URL=daemon.url,
        PYTHONPATH=str(PACKAGE))
    assert image.imread(tmp_path / "plan.png").shape == image.imread(ROOT / "docs/images/plan.png").shape
