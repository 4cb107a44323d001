"""Whichever file is lost or damaged, the command that `verify` prints brings it back, and loses nothing."""

import contextlib
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

import shardtts
from shardtts.format import names
from shardtts.format.versions import read_version
from shardtts.storage import open_store
from tests.corpora import flip_byte
from tests.in_process import advised, attempt, run, values_of
from tests.release.pinned import FIXTURES

OWN = "--recipe recipes/own.toml --workers 0"
SMALL = "--val 0 --shard_hours 0.002 --max_rejected 0.5"
BOTH_CORPORA = "corpora/first,corpora/second"
EXAMPLES = {
    "full": [
        f"pack corpora/first full {OWN} {SMALL}",
        *(f"extract_field {field} full {OWN}" for field in ("letters", "ssl", "codes", "heard", "mulaw")),
        f"pack corpora/second full --append {OWN} {SMALL}",
    ],
    "silent": [  # It stores no audio.
        f"pack corpora/first silent {OWN} {SMALL} --fields tokens,mel,codes",
        f"pack corpora/second silent --append {OWN} {SMALL}",
    ],
    "merged": ["copy full merged --version 4", "merge merged --workers 0"],
}


@pytest.fixture(scope="module")
def _examples_once(tmp_path_factory):
    folder = shutil.copytree(FIXTURES, tmp_path_factory.mktemp("mend") / "examples")
    with contextlib.chdir(folder):
        for commands in EXAMPLES.values():
            run(*commands)
    return folder, shutil.copytree(folder, folder.with_name("saved"))


@pytest.fixture
def examples(_examples_once, monkeypatch):
    """The current folder has the datasets of EXAMPLES, and the release's `grown` and `own`, which are of format 1."""
    folder, saved = _examples_once
    shutil.rmtree(folder)
    monkeypatch.chdir(shutil.copytree(saved, folder))  # At the place where the datasets remember their corpora.


def files_of(dataset, version=None):
    """One of each kind in each folder. Of tars and indexes, the first and the last."""
    manifest = read_version(open_store(dataset), version)
    found = {name for name in manifest.file_sizes() if not name.endswith(".tar")}
    for layer in [None, *manifest.layers]:
        for tar in (manifest.tars(layer)[0], manifest.tars(layer)[-1]):
            found |= {tar.path, names.index_name(tar.path)}
    return sorted(found)


def first_shard(dataset, layer=None):
    tar = Path(dataset, read_version(open_store(dataset)).tars(layer)[0].path)
    return tar, tar.with_suffix(".idx")


def mend_command(dataset, flags=""):
    status, output = attempt(f"verify {dataset} {flags}")
    assert status == 1, output
    command = advised(output, "mend").replace("CORPUS", BOTH_CORPORA).replace("RECIPE", "recipes/own.toml")
    return f"{command} --workers 0"


def follow_advice(dataset, flags=""):
    command = mend_command(dataset, flags)
    run(command, f"verify {dataset} {flags}")
    return command


def damage(path):
    flip_byte(path, path.stat().st_size // 2)


@pytest.mark.parametrize("dataset", ["full", "silent", "merged", "grown", "own"])
@pytest.mark.slow
def test_any_one_file_is_mended_and_the_version_stays(examples, dataset):
    values, versions = values_of(dataset), shardtts.versions(dataset)
    harms = [Path.unlink, damage, damage]  # An odd number, as tars and indexes take turns.
    for number, name in enumerate(files_of(dataset)):
        path = Path(dataset, name)
        content = path.read_bytes()
        harms[number % len(harms)](path)
        follow_advice(dataset)
        assert name.endswith(".idx") or path.read_bytes() == content, name
    assert values_of(dataset) == values
    assert shardtts.versions(dataset) == versions


@pytest.mark.parametrize("harm", [Path.unlink, damage])
@pytest.mark.parametrize("name", ["manifest.json", "versions/000007.json"])
def test_the_manifest_and_its_version_mend_each_other(examples, name, harm):
    content = Path("full", name).read_bytes()
    harm(Path("full", name))
    follow_advice("full")
    assert Path("full", name).read_bytes() == content


def test_a_table_that_has_grown_is_damaged(examples):
    table = Path("full", read_version(open_store("full")).table.path)
    content = table.read_bytes()
    table.write_bytes(content + b"\n")
    follow_advice("full")
    assert table.read_bytes() == content


def test_a_table_that_comes_out_with_more_columns_makes_a_new_version(examples):
    """The release's table has no column for a user's scalar, and indexes that were written since have its values."""
    values = values_of("own")
    for index in Path("own").glob("*.idx"):
        index.unlink()
    follow_advice("own")
    Path("own", read_version(open_store("own")).table.path).unlink()
    follow_advice("own")
    assert values_of("own") == values


@pytest.mark.parametrize(("dataset", "layer"), [("full", None), ("full", "heard"), ("silent", None), ("grown", None)])
def test_a_tar_and_its_index_are_both_made_again(examples, dataset, layer):
    tar, index = first_shard(dataset, layer)
    content = tar.read_bytes()
    tar.unlink()
    index.unlink()
    assert ("--corpus" in follow_advice(dataset)) == (layer is None)
    assert tar.read_bytes() == content


def test_the_corpus_is_asked_for_only_once_it_has_moved(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURES, tmp_path / "copy"))
    shutil.copytree("corpora/first", "old_place")
    run(f"pack old_place out --recipe recipes/built_in.toml --workers 0 {SMALL}")
    tar, _ = first_shard("out")

    tar.unlink()
    assert follow_advice("out") == "mend out --workers 0"
    shutil.rmtree("old_place")
    tar.unlink()
    assert "--corpus" in follow_advice("out")
    tar.unlink()
    assert follow_advice("out") == "mend out --workers 0"


@pytest.mark.parametrize("loses_index", [False, True])
@pytest.mark.parametrize("dataset", ["full", "silent", "grown"])
def test_a_source_that_has_changed_is_refused(examples, dataset, loses_index):
    tar, index = first_shard(dataset)
    tar.unlink()
    if loses_index:
        index.unlink()
    for path in Path("corpora/first/wavs").glob("a0[0-35-9].wav"):
        samples, rate = soundfile.read(path)
        soundfile.write(path, np.flip(samples, axis=0), rate)
    versions = shardtts.versions(dataset)

    status, output = attempt(f"mend {dataset} --corpus {BOTH_CORPORA} {OWN if dataset != 'grown' else '--workers 0'}")

    assert status == 1
    assert re.search("the source of 'a0.' (may have|has) changed", output)
    assert shardtts.versions(dataset) == versions
    assert not tar.exists()


def test_the_files_of_an_earlier_version_are_mended(examples):
    values, versions = values_of("full", 6), shardtts.versions("full")
    only_earlier = sorted(set(files_of("full", 6)) - read_version(open_store("full")).file_sizes().keys())
    assert any("rejects-" in name for name in only_earlier)
    for name in only_earlier:
        Path("full", name).unlink()
        follow_advice("full", "--version 6")
    assert values_of("full", 6) == values
    assert shardtts.versions("full") == versions


def test_files_are_mended_on_s3(examples, s3_url):
    run(f"copy silent {s3_url}", f"verify {s3_url}")
    store = open_store(s3_url)
    manifest = read_version(store)
    for name in (manifest.shards[-1].path, names.index_name(manifest.shards[0].path), names.MANIFEST):
        store.delete(name)
        follow_advice(s3_url)

    # This machine has a whole copy of the table's header by now, which must not hide the damage.
    shutil.copy(Path("silent", manifest.table.path), "table")
    flip_byte(Path("table"), 20)
    store.publish(Path("table"), manifest.table.path)
    follow_advice(s3_url)
    assert values_of(s3_url) == values_of("silent")
