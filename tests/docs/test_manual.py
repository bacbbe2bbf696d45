"""The manual is true: its commands run and print what it says, and its links and options exist."""
import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import PROGRAM, ROOT, environment, run_to_exit

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMANDS = re.compile(r"^```sh\n(.*?)^```\n(?:```text\n(.*?)^```)?", re.M | re.S)
SEPARATOR = "--- next block ---"


def run_shell(script, folder, **variables):
    (folder / "examples").symlink_to(ROOT / "examples")
    (folder / "bench").symlink_to(ROOT / "bench")
    (folder / "build").symlink_to(Path(PROGRAM).parent)
    ended = subprocess.run(["bash", "-euo", "pipefail", "-c", script], cwd=folder, capture_output=True, text=True,
                           env=environment(PATH=f"{folder}/build:{os.environ['PATH']}", no_proxy="*", **variables),
                           timeout=300)
    assert ended.returncode == 0, ended.stdout[-2000:] + ended.stderr
    return ended.stdout


@pytest.mark.parametrize("page", [page for page in PAGES if COMMANDS.search(page.read_text())], ids=lambda p: p.name)
def test_commands_print_what_is_shown(own, tmp_path, page):
    """Each line that is shown must be printed, with `...` for any text."""
    blocks = COMMANDS.findall(page.read_text())
    script = f"echo '{SEPARATOR}'\n".join(commands for commands, _ in blocks)
    printed = run_shell(script.replace("localhost:8080", own.start().url), tmp_path, COSTATE_URL=own.url)
    for (_, shown), output in zip(blocks, printed.split(SEPARATOR), strict=True):
        for line in shown.splitlines():
            assert re.search("^" + ".*".join(map(re.escape, line.split("..."))) + "$", output, re.M), output[:2000]


@pytest.mark.parametrize("script, words", [("demo.sh", "the true optimum"), ("vehicle.sh", "pre-trained")])
def test_example_scripts(tmp_path, script, words):
    assert words in run_shell(f"examples/{script}", tmp_path, COSTATED=PROGRAM)


def test_the_sample_system_passes_its_obstacle(daemon):
    system = json.loads(re.search(r"```json\n(.*?)```", (ROOT / "docs" / "systems.md").read_text(), re.S)[1])
    plan = daemon.post("/v1/plan", {"system": system})
    assert plan["status"] == "optimal" and max(plan["states"]["y"]) == pytest.approx(2, abs=0.01)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_make_targets_exist(page):
    text = page.read_text()
    prose = re.sub(r"^    .*$|`[^`\n]*`(?!\])", "", text, flags=re.M)  # x[k](t) in a formula is no link
    for file, anchor in re.findall(r'(?:\]\(|src=")(?!https?:)([^#)"]*)#?([^)"]*)', prose):
        target = page.parent / file if file else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (file, anchor)
    for target in re.findall(r"(?:`|^    |&& |sudo )make ([a-z]+)", text, re.M):
        assert re.search(rf"^# make {target} ", (ROOT / "Makefile").read_text(), re.M), target


def test_every_option_is_described():
    manual = "".join(page.read_text() for page in PAGES)
    assert [option for option in re.findall(r"--[a-z-]+", run_to_exit("--help").stdout) if option not in manual] == []
