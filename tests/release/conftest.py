import functools
import os
import shutil
import subprocess

import pytest

from tests.corpora import ROOT, python
from tests.release.pinned import FIXTURES, RELEASE, importing_from, run_commands


@pytest.fixture
def copied(tmp_path):
    """A copy of the release's corpora, recipes and datasets, in which its commands can be run again."""
    return shutil.copytree(FIXTURES, tmp_path / "copy")


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """`run_commands` with the release's own code, taken from the history: `released(["verify out"], cwd=folder)`."""
    unavailable = pytest.fail if os.environ.get("CI") else pytest.skip
    if not shutil.which("git"):
        unavailable(f"git is needed to unpack release {RELEASE}")
    archive = subprocess.run(["git", "archive", RELEASE, "shardtts"], cwd=ROOT, capture_output=True, check=False)
    if archive.returncode != 0:
        unavailable(f"no git history with release {RELEASE}: {archive.stderr.decode().strip()}")
    code = tmp_path_factory.mktemp("released")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=code, check=True)

    imported = python("-P", "-c", "import shardtts; print(shardtts.__file__)", env=importing_from(code))
    assert imported.stdout.startswith(str(code)), "the installed shardtts would be run in place of the release"
    return functools.partial(run_commands, code=code)
