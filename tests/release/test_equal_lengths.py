"""The release ordered equal lengths by id, and new shards order them by hash. No command may move a shard's rows."""

import shutil

import pytest

import shardtts
from tests.corpora import tar_bytes, tar_paths, write_rows, write_wav
from tests.in_process import run, values_of
from tests.release.pinned import FIXTURES, computed

IDS = [f"u{number:02d}" for number in range(12)]
FLAGS = f"--recipe {FIXTURES}/recipes/built_in.toml --val 0 --workers 0"


@pytest.fixture(scope="module")
def built(released, tmp_path_factory):
    folder = tmp_path_factory.mktemp("equal")
    for number, name in enumerate(IDS):
        write_wav(folder / f"corpus/{name}.wav", 0.6, seed=number)
    write_rows(folder / "corpus/metadata.jsonl", [{"audio": f"{name}.wav", "text": "Red."} for name in IDS])
    released([f"pack corpus old {FLAGS}", "extract_mulaw old --workers 0"], cwd=folder)
    run(f"pack {folder}/corpus {folder}/new {FLAGS}", f"extract_mulaw {folder}/new --workers 0")
    return folder


@pytest.fixture(params=["old", "new"])
def dataset(request, built, tmp_path):
    return shutil.copytree(built / request.param, tmp_path / "out")


def test_only_newly_packed_shards_have_the_new_order(built, tmp_path):
    run(f"pack {built}/old {tmp_path}/again {FLAGS}")

    assert shardtts.Dataset(built / "old").ids == IDS
    assert shardtts.Dataset(built / "new").ids == shardtts.Dataset(tmp_path / "again").ids != IDS


def test_a_state_resumes_after_a_rerun_on_a_corpus_that_has_moved(built, dataset, tmp_path):
    loader, tars = shardtts.Loader(dataset, batch_size=3), tar_bytes(dataset)
    batches = iter(loader)
    next(batches)
    state, rest = loader.state_dict(), [batch["id"] for batch in batches]
    moved = shutil.copytree(built / "corpus", tmp_path / "moved")

    assert computed(run(f"pack {moved} {dataset} {FLAGS}")).keys() <= {"audio"}

    resumed = shardtts.Loader(dataset, batch_size=3)
    resumed.load_state_dict(state)
    assert [batch["id"] for batch in resumed] == rest
    assert tar_bytes(dataset) == tars


def test_rows_stay_with_their_layers_and_edits_when_shards_are_written_again(dataset):
    shardtts.edit(dataset, [{"id": "u03", "text": "Old map.", "speaker": "al"}], workers=0)
    expected = values_of(dataset)
    assert (expected["u03"]["text"], expected["u03"]["speaker"]) == ("Old map.", "al")

    def assert_unmoved():
        run(f"verify {dataset}")
        assert list(values_of(dataset).items()) == list(expected.items())

    tar_paths(dataset)[0].with_suffix(".idx").unlink()
    run(f"mend {dataset} --workers 0")
    assert_unmoved()

    shardtts.remove(dataset, ids=["u07"], purge=True)
    del expected["u07"]
    assert_unmoved()

    run(f"merge {dataset} --workers 0")
    assert_unmoved()
