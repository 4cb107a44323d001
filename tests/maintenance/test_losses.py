"""A command that loses something says so, and how to undo it."""

import shutil

import pytest

import shardtts
from tests.corpora import snapshot, write_wav
from tests.in_process import advised, attempt, run, values_of
from tests.release.pinned import FIXTURES

TINY = "--recipe recipes/built_in.toml --val 0 --max_rejected 0.5 --workers 0"


@pytest.fixture(autouse=True)
def _among_the_releases_files(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURES, tmp_path / "copy"))


@pytest.mark.parametrize(
    ("mistake", "lost"),
    [
        (f"pack corpora/second out {TINY}", 16),
        (f"pack corpora/first out {TINY} --limit 2", 14),
        ("copy backup out", 12),
    ],
)
def test_a_loss_is_stated_with_the_command_that_undoes_it(mistake, lost):
    run(f"pack corpora/first out {TINY} --limit 4", "copy out backup", f"pack corpora/first out {TINY}")
    values = values_of("out")

    output = run(mistake)

    assert f"{lost} of the earlier dataset's 16 utterances are not in this one" in output
    assert "shardtts clean" not in output
    assert f"would go for good: {lost} utterances that no kept version has, such as 'a" in run("clean out")
    run(advised(output, "restore"))
    assert values_of("out") == values


@pytest.mark.parametrize("fields", [["audio"], ["mel"]])
@pytest.mark.parametrize("others", [0, 3])
def test_a_dataset_that_only_shares_an_id_is_not_copied_over(tmp_path, fields, others):
    for seed, name in enumerate(["ours", "theirs"]):
        ids = ["001", *(f"{name}{number}" for number in range(others))]
        clips = {key: write_wav(tmp_path / f"{name}_{key}.wav", 0.2, [seed, number]) for number, key in enumerate(ids)}
        corpus = [shardtts.Utterance(id=key, audio=path, text="Hello.") for key, path in clips.items()]
        shardtts.pack_corpus(corpus, tmp_path / name, fields=fields, val=0, workers=0)
    before = snapshot(tmp_path / "theirs")

    status, output = attempt(f"copy {tmp_path}/ours {tmp_path}/theirs")

    assert (status, "holds another dataset" in output) == (1, True)
    assert snapshot(tmp_path / "theirs") == before


def test_a_backup_of_format_1_is_brought_up_to_date():
    shutil.copytree("grown", "backup")
    run("drop grown mel --workers 0", "clean grown --delete", "copy grown backup")
    assert values_of("backup") == values_of("grown")


def test_a_dataset_with_some_of_the_same_utterances_is_related():
    """`plain` has those that were appended to `grown`, in another format of audio."""
    run("copy grown plain")
    assert values_of("plain") == values_of("grown")
