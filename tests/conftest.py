"""Fixtures. A sanitizer's report, or an unclean exit, fails the test or module whose daemon it was."""
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

pytest.register_assert_rewrite("harness", "contract")
from harness import Daemon  # noqa: E402


@pytest.fixture(scope="module")
def daemon(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Daemon]:
    """A running daemon that a module's tests share."""
    shared = Daemon(tmp_path_factory.mktemp("daemon")).start("--workers", 2)
    yield shared
    shared.stop()


@pytest.fixture
def own(tmp_path: Path) -> Iterator[Daemon]:
    """A daemon for one test, which starts it."""
    private = Daemon(tmp_path)
    yield private
    private.stop()


@pytest.fixture
def socket_path() -> Iterator[Path]:
    """Short enough for a socket, which pytest's own need not be."""
    with TemporaryDirectory() as folder:
        yield Path(folder) / "s"
