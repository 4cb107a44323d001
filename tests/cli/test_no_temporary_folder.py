"""As in a container whose file system is read-only but for the dataset's folder."""

import errno
import importlib
import shutil
import tempfile
from pathlib import Path

import pytest

from tests.in_process import attempt, run
from tests.release.pinned import FIXTURES
from tests.servers import FaultyServer

TINY = "--recipe recipes/built_in.toml --max_rejected 0.5"


@pytest.fixture(autouse=True)
def _among_the_releases_files(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURES, tmp_path / "copy"))


@pytest.fixture
def _no_temporary_folder(monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", None)
    monkeypatch.setattr(tempfile, "_candidate_tempdir_list", list)


@pytest.mark.usefixtures("_no_temporary_folder")
def test_a_dataset_in_a_folder_is_read_and_changed_without_one():
    run("info grown", "show grown", "extract_quantized grown --workers 0", "merge grown --workers 0")
    run("copy grown copied", "restore grown 1", "clean grown --delete", "verify grown")


@pytest.mark.usefixtures("_no_temporary_folder")
@pytest.mark.parametrize(
    "command",
    [f"pack corpora/first out {TINY} --workers 0", f"pack corpora/first out {TINY} --dry_run", "show {url}/grown"],
)
def test_what_needs_one_says_so_in_a_line(command):
    with FaultyServer(Path.cwd()) as server:
        status, output = attempt(command.format(url=f"{server.endpoint}/bucket"))
    assert status == 0 or output.endswith("there is no temporary folder that can be written to; set TMPDIR to one\n")


def test_workers_that_cannot_be_started_are_explained(monkeypatch):
    """Their semaphores live in /dev/shm."""
    synchronize = importlib.import_module("loky.backend.synchronize")  # The package has another under that name.

    def refuse(*arguments):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(synchronize, "_SemLock", refuse)
    status, output = attempt("extract_quantized grown --workers 1")
    assert status == 1
    assert "--workers 0" in output.splitlines()[-1]
