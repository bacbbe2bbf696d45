"""Every test runs in Chromium. Those marked `everywhere` run in Firefox too, and with BROWSERS=all, all do."""
import functools
import os
from contextlib import ExitStack

import pytest
from browsers import BROWSERS
from harness import ROOT, Daemon
from page import Page
from plants import DECAY


def pytest_configure(config):
    config.addinivalue_line("markers", "everywhere: runs in every browser")


def pytest_generate_tests(metafunc):
    if "browser" in metafunc.fixturenames:
        everywhere = os.environ.get("BROWSERS") == "all" or metafunc.definition.get_closest_marker("everywhere")
        metafunc.parametrize("browser", BROWSERS if everywhere else ["chromium"], indirect=True)


@pytest.fixture(scope="session")
def started(tmp_path_factory):
    with ExitStack() as stack:
        @functools.cache
        def start(name):
            folder = tmp_path_factory.mktemp(name)
            return stack.enter_context(BROWSERS[name](folder)), folder
        yield start


@pytest.fixture
def browser(request, started):
    """With its folder for downloads."""
    return started(request.param)


@pytest.fixture
def page(browser, tmp_path):
    opened = Page(*browser, tmp_path)
    yield opened
    opened.close()


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    shared = Daemon(tmp_path_factory.mktemp("daemon")).start("--workers", 2)
    shared.post("/v1/systems", DECAY)
    shared.post("/v1/systems", (ROOT / "examples" / "oscillator.json").read_bytes())
    yield shared
    shared.stop()
