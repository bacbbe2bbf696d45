"""The code is laid out as docs/architecture.md says: a folder includes only those above it."""
import graphlib
import re

import pytest

from harness import ROOT

TREES = ("solver", "server")
INCLUDE = re.compile(r'^#include "(.+)"', re.M)
# What the solver must not use: the daemon's libraries, the standard streams, and ways to end the process.
FOREIGN = re.compile(r"#include <(cjson/|microhttpd|sqlite3|curl/|nats|csv)|"
                     r"\b(stdout|stderr)\b|\b(v?f?printf|f?puts|perror|_?exit|abort)\(")


def documented_folders():
    """Such as solver/base, from the first row of the first table to the last of the second."""
    folders = []
    for name in re.findall(r"^\| `(\w+)/` \|", (ROOT / "docs/architecture.md").read_text(), re.M):
        if name in TREES:
            tree = name
        else:
            folders.append(f"{tree}/{name}")
    return folders


def sources(folder):
    return sorted((ROOT / folder).rglob("*.[ch]"))


def includes(path):
    """The headers of both trees that a file names."""
    candidates = (ROOT / tree / name for name in INCLUDE.findall(path.read_text()) for tree in TREES)
    return [header for header in candidates if header.exists()]


FOLDERS = documented_folders()


def test_the_tables_list_every_folder():
    found = [f"{tree}/{path.name}" for tree in TREES for path in (ROOT / tree).iterdir() if path.is_dir()]
    assert sorted(FOLDERS) == sorted(found)


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_folder_includes_only_those_above_it(folder):
    """The headers at the top of its own tree are open to it too."""
    allowed = [(ROOT / folder).parent, *(ROOT / name for name in FOLDERS[:FOLDERS.index(folder) + 1])]
    assert [f"{path.name} includes {header.relative_to(ROOT)}"
            for path in sources(folder) for header in includes(path) if header.parent not in allowed] == []


def test_headers_form_no_circle():
    graphlib.TopologicalSorter({path: includes(path) for tree in TREES for path in sources(tree)}).prepare()


def test_the_solver_keeps_to_numerics():
    assert [f"{path.name} has {found[0]}"
            for path in sources("solver") if (found := FOREIGN.search(path.read_text()))] == []
