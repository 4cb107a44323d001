"""Every version can be listed, named, read and restored, wherever the dataset is."""

import json
import shutil
from pathlib import Path

import pytest

import shardtts
from shardtts.format.manifest import checksum_of_values
from tests.corpora import batch_ids, manifest, snapshot
from tests.in_process import attempt, run, values_of
from tests.release.pinned import FIXTURES, tar_identities
from tests.servers import FaultyServer

TINY = "--recipe recipes/built_in.toml --val 0 --max_rejected 0.5 --workers 0"


def make_history(out):
    """Version 1, tagged paper, has 16 utterances. Version 2 has 9 others, and other symbols. Version 3 adds mulaw."""
    run(
        f"pack corpora/first {out} {TINY}",
        f"tag {out} paper",
        f"pack corpora/second {out} {TINY} --tokens.symbols corpus",
        f"extract_mulaw {out} --workers 0",
    )
    return out


@pytest.fixture(autouse=True)
def _among_the_releases_files(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURES, tmp_path / "copy"))


def check_reading(url):
    assert [(each.number, each.utterances, each.tags) for each in shardtts.versions(url)] == [
        (1, 16, ("paper",)),
        (2, 9, ()),
        (3, 9, ()),
    ]
    assert all(word in run(f"log {url}") for word in ("paper", "lost 16 utterances", "added mulaw", "corpora/second"))
    assert "mulaw" not in run(f"log {url} --version paper")

    data = shardtts.Dataset(url, version="paper")
    assert (data.version, len(data), shardtts.Dataset(url).version) == (1, 16, 3)
    loader = shardtts.Loader(url, version=1, batch_size=99)
    assert (loader.version, sorted(*batch_ids(loader))) == (1, sorted(data.ids))
    assert shardtts.Tokenizer.from_dataset(url, version="paper").symbols == data.vocabularies["tokens"]
    assert shardtts.Tokenizer.from_dataset(url).symbols != data.vocabularies["tokens"]

    assert "mulaw" in run(f"info {url}")
    assert "mulaw" not in run(f"info {url} --version 2")
    assert "Day red fox wet." in run(f"show {url} a00 --version paper")
    assert "whole: 16 utterances" in run(f"verify {url} --version 1")
    run(f"copy {url} copied --version paper", f"copy {url} stock --plain --version paper")
    assert values_of("copied") == values_of(url, 1)
    assert b"a00" in Path("stock/train-000000.tar").read_bytes()


def check_restoring_and_cleaning(url):
    paper, latest = values_of(url, "paper"), values_of(url)
    shutil.rmtree("corpora")
    assert shardtts.restore(url, "paper").version == 4
    assert values_of(url) == paper
    run(f"restore {url} 3", f"clean {url} --delete", f"verify {url}", f"verify {url} --version paper")
    assert [each.number for each in shardtts.versions(url)] == [1, 5]
    assert (values_of(url, "paper"), values_of(url)) == (paper, latest)
    with pytest.raises(shardtts.Error, match=r"version 2 of .* was removed by `clean`"):
        shardtts.Dataset(url, version=2)


def test_versions_in_a_folder():
    check_reading(make_history("out"))
    check_restoring_and_cleaning("out")


def test_versions_on_s3(s3_url):
    check_reading(make_history(s3_url))
    check_restoring_and_cleaning(s3_url)


def test_versions_are_read_over_http(own_node):
    with FaultyServer(Path(make_history("out")).absolute()) as server:
        check_reading(f"{server.endpoint}/bucket")


def test_a_report_and_an_export_are_of_the_version_given():
    make_history("out")
    run("report out page.html --version paper", "export mfa out aligner --version paper")
    assert "mulaw" not in Path("page.html").read_text()
    run("report out page.html")
    assert "mulaw" in Path("page.html").read_text()
    assert {path.name[0] for path in Path("aligner").rglob("*.wav")} == {"a"}  # The later ids start with b.


def test_a_restore_writes_no_tar():
    tars = tar_identities(Path(make_history("out")))
    run("restore out 1")
    assert tar_identities(Path("out")) == tars


def test_a_mix_takes_a_version_for_each_dataset():
    run(f"pack corpora/first a {TINY} --limit 3", f"pack corpora/first a {TINY}")
    run(f"pack corpora/second b {TINY} --limit 2", f"pack corpora/second b {TINY}")
    for version, numbers, count in [(1, [1, 1], 5), ([None, 1], [2, 1], 18), (None, [2, 2], 25)]:
        loader = shardtts.Loader(shardtts.Mix(["a", "b"]), version=version, batch_size=99)
        assert (loader.version, len(*batch_ids(loader))) == (numbers, count)
    with pytest.raises(shardtts.Error, match="version"):
        shardtts.Loader(shardtts.Mix(["a", "b"]), version=[1])


@pytest.mark.parametrize(("datasets", "fitting"), [(["grown"], 1), (["own", "grown"], [1, 1])])
def test_a_refused_state_names_the_version_that_it_fits(datasets, fitting):
    def open_loader(version=None):
        return shardtts.Loader(shardtts.Mix(datasets), fields=["audio"], batch_size=2, version=version)

    batches = iter(loader := open_loader())
    next(batches)
    state, rest = loader.state_dict(), batch_ids(batches)
    run(f"pack corpora/first grown {TINY} --limit 5")

    with pytest.raises(shardtts.Error, match="does not fit") as refusal:
        open_loader().load_state_dict(state)
    assert f"version={fitting}" in str(refusal.value)
    (resumed := open_loader(fitting)).load_state_dict(state)
    assert batch_ids(resumed) == rest


def test_a_rerun_that_changes_nothing_makes_no_version():
    before = shardtts.versions(make_history("out"))
    run(f"pack corpora/second out {TINY} --tokens.symbols corpus", "extract_mulaw out --workers 0")
    run("pack corpora/second out --append --max_rejected 0.5 --workers 0", "restore out 3", "mend out")
    assert shardtts.versions("out") == before


def test_the_first_commit_on_format_1_keeps_it_as_version_1():
    values, tars = values_of("grown"), tar_identities(Path("grown"))
    run("drop grown energy")
    assert manifest(Path("grown"))["format_version"] == 2
    assert tar_identities(Path("grown")) == tars
    assert [each.number for each in shardtts.versions("grown")] == [1, 2]
    assert values_of("grown", 1) == values != values_of("grown")
    run("verify grown --version 1")


@pytest.mark.parametrize(
    "command", ["info out", "restore out 1", f"pack corpora/first out {TINY}", "clean out --delete"]
)
def test_a_manifest_that_requires_something_unknown_is_refused(command):
    content = manifest(out := Path(make_history("out"))) | {"requires": ["telepathy"]}
    (out / "manifest.json").write_text(json.dumps(content | {"checksum": checksum_of_values(content)}))
    before = snapshot(out)
    status, output = attempt(command)
    assert (status, "requires telepathy" in output) == (1, True)
    assert snapshot(out) == before


def test_no_stored_file_has_the_credentials_of_a_url(own_node):
    with FaultyServer(Path.cwd()) as server:

        def signed(name):
            return f"{server.endpoint}/bucket/{name}?token=s3cret".replace("://", "://ana:s3cret@")

        rows = [
            {"id": name, "audio": signed(f"corpora/first/wavs/{name}.wav"), "text": "Red."}
            for name in ("a00", "a04", "gone")
        ]
        Path("remote.jsonl").write_text("".join(json.dumps(row) + "\n" for row in [*rows, rows[0]]))
        run(f"pack remote.jsonl out {TINY} --max_rejected 1", "extract_mulaw out --workers 0")
        run(f"copy {signed('out')} again")
        run(f"pack {signed('plain/train-000000-0bfb3c80aa80301e.tar')} from_tar {TINY}")
    stored = [path for name in ("out", "again", "from_tar") for path in Path(name).rglob("*") if path.is_file()]
    assert [path for path in stored if b"s3cret" in path.read_bytes()] == []
    assert server.endpoint in run("log again")
