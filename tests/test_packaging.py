"""Each way of installing gives a package that works away from the checkout."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.corpora import ROOT, python

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A repository of the files as they are now, committed or not."""
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    folder = tmp_path_factory.mktemp("clone")
    for name in subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True).split("\0")[:-1]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    for command in ["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=", "commit", "--message=test"]:
        subprocess.run(["git", *command], cwd=folder, check=True, capture_output=True)
    built = python("-m", "build", "--no-isolation", folder)
    assert built.returncode == 0, built.stderr
    return folder


@pytest.mark.parametrize("way", ["*.whl", "*.tar.gz", "git"])
def test_an_installed_package_packs_with_its_own_recipes(clone, corpus, tmp_path, way):
    source = f"git+file://{clone}" if way == "git" else next(clone.glob(f"dist/{way}"))
    site = tmp_path / "site"
    installed = python("-m", "pip", "install", "--no-deps", "--no-build-isolation", "--no-index", "-t", site, source)
    assert installed.returncode == 0, installed.stderr

    def files(root):
        return {path.relative_to(root) for path in root.glob("shardtts/**/*.*") if "__pycache__" not in path.parts}

    assert files(site) == files(clone) >= {Path("shardtts/py.typed")}
    assert {path.name.partition("-")[0] for path in site.iterdir()} == {"shardtts", "bin"}
    away = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    assert python("-c", "import shardtts; print(shardtts.__file__)", **away).stdout.startswith(str(site))
    packed = python(site / "bin/shardtts", "pack", corpus, "out", "--recipe=coqui_vits", "--fields=tokens", **away)
    assert packed.returncode == 0, packed.stderr
