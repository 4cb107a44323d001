import os
import subprocess

import pytest

import shardtts
from shardtts.corpus.tree import walk
from shardtts.errors import CorpusError
from tests.corpora import make_corpus, pack, write_wav


def test_the_walk_is_top_down_and_sorted_and_follows_links_but_not_in_a_circle(tmp_path):
    for name in ("c/b/x", "c/a/y", "elsewhere/z"):
        (tmp_path / name).mkdir(parents=True)
    root = tmp_path / "c"
    (root / "a/link").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/z/back").symlink_to(root / "a")
    (root / "b/here").symlink_to(".")
    found = [str(folder.path.relative_to(root)) for folder in walk(root)]
    assert found == [".", "a", "a/link", "a/link/z", "a/y", "b", "b/x"]


def test_a_link_to_itself_beside_a_listing_is_passed_over(tmp_path):
    corpus = make_corpus(tmp_path / "c", 3)
    (corpus / "loop").symlink_to("loop")
    assert pack(corpus, tmp_path / "out", fields=["audio"]).utterances == 3


def test_a_clip_that_is_a_link_to_itself_is_rejected_by_name(tmp_path):
    (corpus := tmp_path / "c").mkdir()
    write_wav(corpus / "a.wav")
    (corpus / "loop.wav").symlink_to("loop.wav")
    assert pack(corpus, tmp_path / "out", fields=["audio"], max_rejected=1).utterances == 1
    assert "loop.wav" in (tmp_path / "out/rejected.jsonl").read_text()


@pytest.mark.parametrize("name", ["metadata.csv", "metadata.jsonl", "wav.scp", "a.tar", "a.parquet"])
def test_a_listing_that_is_a_link_to_itself_is_named(tmp_path, name):
    (corpus := tmp_path / "c").mkdir()
    (corpus / name).symlink_to(name)
    with pytest.raises(shardtts.Error, match=name):
        pack(corpus, tmp_path / "out", fields=["audio"])


def test_a_folder_behind_too_many_links_is_named(tmp_path):
    for number in range(60):
        (tmp_path / str(number)).mkdir()
        (tmp_path / f"{number}/next").symlink_to(f"../{number + 1}")
    with pytest.raises(CorpusError, match=r"cannot read .*/next: Too many levels"):
        list(walk(tmp_path / "0"))


@pytest.fixture
def nest(tmp_path, monkeypatch):
    """Makes folders one within another under `c`, with a clip in the last."""

    def make(name, depth):
        monkeypatch.chdir(tmp_path)
        for folder in ["c", *[name] * depth]:
            os.mkdir(folder)
            os.chdir(folder)
        os.rename(write_wav(tmp_path / "a.wav"), "a.wav")
        os.chdir(tmp_path)
        return tmp_path / "c"

    yield make
    subprocess.run(["rm", "-rf", tmp_path / "c"], check=True)  # Too deep for shutil.rmtree.


def test_a_clip_is_found_under_1200_folders(nest, tmp_path):
    corpus = nest("d", 1200)
    assert [folder.files for folder in walk(corpus)] == [[]] * 1200 + [["a.wav"]]
    (corpus / "metadata.csv").write_text("a|A red fox.\n")
    assert pack(corpus, tmp_path / "out", fields=["audio"]).utterances == 1


def test_a_path_too_long_for_the_system_is_named(nest, tmp_path):
    with pytest.raises(CorpusError, match=r"^cannot read .*/folder: File name too long$"):
        pack(nest("folder", 1200), tmp_path / "out", fields=["audio"])
