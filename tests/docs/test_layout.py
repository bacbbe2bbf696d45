"""The code is laid out as docs/architecture.md says: in layers, without circles, and with one meaning to a type."""
import graphlib
import re
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest

from harness import PROGRAM, ROOT

TREES = ("solver", "server")
ALL_TREES = (*TREES, "clients")
SEARCH_PATH = (*ALL_TREES, "clients/c")
MOST_SOURCES = 14  # in a folder of the solver, so that each keeps to one subject
INCLUDE = re.compile(r'^#include (["<])(.+)[">]', re.M)
COMMENT_OR_LITERAL = re.compile(r"""/\*.*?\*/|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""", re.S)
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
    """Our own headers that a file names, as the compiler finds them."""
    searched = [ROOT / folder for folder in SEARCH_PATH]
    folders = {'"': [path.parent, *searched], "<": searched}
    found = ([folder / name for folder in folders[quote] if (folder / name).exists()]
             for quote, name in INCLUDE.findall(path.read_text()))
    return [headers[0] for headers in found if headers]


def included_from(folder, others):
    """What the files of a folder include of other folders."""
    return [f"{path.name} includes {header.relative_to(ROOT)}" for path in sources(folder) for header in includes(path)
            if any(header.is_relative_to(ROOT / other) for other in others)]


def module(path):
    """x.c, x.simd.c and x.h are one."""
    return str(path.relative_to(ROOT)).partition(".")[0]


def symbols(source):
    """The names that a source file's object defines, and those that it uses."""
    name = str(source.relative_to(ROOT)).replace(".simd.c", ".baseline.c")
    listing = subprocess.run(["nm", "--portability", "--extern-only", (BUILD / name).with_suffix(".o")],
                             check=True, capture_output=True, text=True).stdout
    rows = [line.split() for line in listing.splitlines()]
    return [row[0] for row in rows if row[1] != "U"], [row[0] for row in rows if row[1] == "U"]


def circles(needs):
    """Each is cut once it is found, so that the next one shows."""
    needs = {name: others - {name} for name, others in needs.items()}
    found = []
    while True:
        try:
            graphlib.TopologicalSorter(needs).prepare()
            return found
        except graphlib.CycleError as error:
            circle = error.args[1][::-1]
            found.append(" -> ".join(circle))
            needs[circle[0]].remove(circle[1])


def type_names(path):
    """Those that a file defines with typedef, outside its functions."""
    code, nested = COMMENT_OR_LITERAL.sub("", path.read_text().replace('extern "C" {', "")), True
    while nested:
        code, nested = re.subn(r"\{[^{}]*\}|\b(LIST|__attribute__)\((\([^;]*\)|[^()]*)\)", " ", code)
    return {(re.search(r"\(\*(\w+)\)\(", declaration) or re.search(r"(\w+)\s*([(\[]|$)", declaration))[1]
            for declaration in re.findall(r"\btypedef\b([^;]*);", code)}


FOLDERS = documented_folders()
BUILD = Path(PROGRAM).parent


def test_the_tables_list_every_folder():
    found = [f"{tree}/{path.name}" for tree in TREES for path in (ROOT / tree).iterdir() if path.is_dir()]
    assert sorted(FOLDERS) == sorted(found)


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_folder_includes_only_those_above_it(folder):
    """The headers at the top of its own tree are open to it too, and to the server those of the clients."""
    allowed = [(ROOT / folder).parent, *(ROOT / name for name in FOLDERS[:FOLDERS.index(folder) + 1])]
    if folder.startswith("server/"):
        allowed += [ROOT / "clients/common", ROOT / "clients/c"]
    assert [f"{path.name} includes {header.relative_to(ROOT)}"
            for path in sources(folder) for header in includes(path) if header.parent not in allowed] == []


@pytest.mark.parametrize("folder, others", [
    ("clients", ["server"]), ("clients/c", ["clients/cli"]), ("clients/common", ["clients/c", "clients/cli"])])
def test_the_clients_include_nothing_that_builds_on_them(folder, others):
    assert included_from(folder, others) == []


@pytest.mark.parametrize("folder", ["solver/data", "solver/fit", "solver/train"])
def test_fitting_needs_no_planner(folder):
    assert included_from(folder, FOLDERS[FOLDERS.index("solver/nlp"):FOLDERS.index("solver/plan") + 1]) == []


@pytest.mark.parametrize("tree", ALL_TREES)
def test_no_modules_need_each_other_in_a_circle(tree):
    """A module needs those whose headers it includes, and those that its object is linked to."""
    objects = {path: symbols(path) for path in sources(tree) if path.suffix == ".c"}
    owners = {name: module(path) for path, (defined, _) in objects.items() for name in defined}
    needs = defaultdict(set)
    for path in sources(tree):
        needs[module(path)].update(map(module, includes(path)))
    for path, (_, used) in objects.items():
        needs[module(path)].update(owners[name] for name in used if name in owners)
    assert circles(needs) == []


def test_a_type_name_has_one_meaning():
    places = defaultdict(list)
    for path in (path for tree in ALL_TREES for path in sources(tree)):
        for name in type_names(path):
            places[name].append(str(path.relative_to(ROOT)))
    assert {"Arena", "Handler", "JobInputs", "CostateClient"} <= places.keys()
    assert {name: paths for name, paths in places.items() if len(paths) > 1} == {}


def test_the_solvers_folders_are_small():
    counts = {folder: len(list((ROOT / folder).glob("*.c"))) for folder in FOLDERS if folder.startswith("solver/")}
    assert {folder: count for folder, count in counts.items() if count > MOST_SOURCES} == {}


def test_the_solver_keeps_to_numerics():
    assert [f"{path.name} has {found[0]}"
            for path in sources("solver") if (found := FOREIGN.search(path.read_text()))] == []
