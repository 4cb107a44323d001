"""What the names of listings, folders and columns say of splits and speakers, and which listings belong together."""

import json
import shutil

import pytest

import shardtts
from shardtts.corpus.combine import CorpusContext, read_rows
from tests.listings import listed, notices, texts, write_files


def row(name, **keys):
    return json.dumps({"audio": f"{name}.wav", "text": "Hi.", **keys}) + "\n"


def of_training(said):
    return [notice for notice in said if "read as training data" in notice]


@pytest.mark.parametrize(
    ("listings", "splits"),
    [
        (["manifest.json", "dev/manifest.json"], [None, "val"]),
        (["train/ana/manifest.json", "dev/bo/manifest.json", "test/cy/manifest.json"], ["train", "val", "test"]),
        (["train/manifest.json", "test_unseen/manifest.json"], ["train", "test"]),
        (["small.jsonl", "dev.jsonl", "test_clean.jsonl"], [None, "val", "test"]),
    ],
)
def test_a_split_is_kept_apart_if_there_is_something_beside_it_to_train_on(tmp_path, listings, splits):
    write_files(tmp_path, {name: row(number) for number, name in enumerate(listings)})
    given = [tmp_path / name for name in listings] if splits[0] is None else tmp_path
    said = []
    by_number = {int(row.id[-1]): row.split for row in read_rows(given, said.append)}
    assert [by_number[n] for n in range(len(listings))] == splits
    assert not of_training(said)


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({"test.csv": "a.wav|Hi."}, "test.csv"),
        ({"speech_testset.jsonl": row("a")}, "speech_testset.jsonl"),
        ({"dev-clean/1/2/1-2.trans.txt": "1-2-0 A", "dev-clean/1/2/1-2-0.flac": 0.1}, "dev-clean"),
        ({"test/ana/metadata.csv": "a.wav|Hi."}, "test"),
        ({"Anna/metadata.csv": "a.wav|Hi.", "Dev/metadata.csv": "a.wav|Hi."}, "Dev"),
        ({"train_station/metadata.csv": "a.wav|Hi.", "test_tube/metadata.csv": "a.wav|Hi."}, "test_tube"),
        ({"train/a.wav": 0.1, "test_unseen/a.wav": 0.1}, "the clips in test_unseen"),
        ({"metadata.csv": "ana/a.wav|Hi.\nana/test/a.wav|Hi."}, "the clips in test"),
        ({"manifest.json": row("a", partition="train") + row("b", partition="dev")}, "--columns split=partition"),
    ],
)
def test_nothing_that_says_dev_or_test_is_trained_on_in_silence(tmp_path, files, named):
    corpus = write_files(tmp_path / "c", files)
    assert {row.split for row in listed(corpus)} <= {None, "train"}
    (notice,) = of_training(notices(corpus))
    assert f"{named} " in notice


def test_a_split_whose_listing_is_passed_over_gets_a_notice(tmp_path):
    corpus = write_files(tmp_path / "c", {"metadata.csv": "a.wav|Hi.\nb.wav|Ho.", "test.csv": "b.wav|Ho."})
    assert f"the split in {corpus}/test.csv is not used" in notices(corpus)[0]


def test_a_listing_with_splits_of_its_own_needs_no_notice(tmp_path):
    assert not of_training(notices(write_files(tmp_path / "c", {"test.jsonl": row("a", split="test")})))


def test_only_a_plain_name_makes_a_split_of_what_is_appended(tmp_path):
    write_files(tmp_path, {f"{name}/metadata.csv": "a.wav|Hi." for name in ("mic_test_room", "test")})
    rows = read_rows(tmp_path, context=CorpusContext(has_train=True))
    assert [row.split for row in rows] == [None, "test"]


def test_a_speaker_that_is_named_and_not_used_gets_a_notice(tmp_path):
    corpus = write_files(tmp_path / "a", {"manifest.json": row("a", speaker_age=30, reader_id=92)})
    assert "--columns speaker=reader_id" in notices(corpus)[1]
    assert len(notices(corpus, columns=["speaker=reader_id"])) == 1
    corpus = write_files(tmp_path / "b", {"ana.jsonl": row("a"), "bo.jsonl": row("b")})
    assert "they are read as one" in notices(corpus)[1]
    assert len(notices(corpus, speaker="ana")) == 1


@pytest.mark.parametrize(
    "files",
    [
        {"part-0.jsonl": row("a"), "part-1.jsonl": row("b", snr=3)},
        {"day1.csv": "file,text\na.wav,Hi.", "day2.csv": "file,text\nb.wav,Hi."},
        {"train_1.txt": "a.wav|Hi.", "train_2.txt": "b.wav|Hi."},
    ],
)
def test_sibling_listings_of_one_shape_are_one_corpus(tmp_path, files):
    assert texts(listed(write_files(tmp_path, files))) == {"a": "Hi.", "b": "Hi."}


@pytest.mark.parametrize(
    "files",
    [
        {"v1.jsonl": row("a") + row("b"), "v2.jsonl": row("c") + row("b")},
        {"one.csv": "file,text\na.wav,Hi.", "two.csv": "file,snr\nb.wav,3"},
        {"part-0.txt": "a.wav|Hi.", "part-1.txt": "b.wav|Hi there.|p225"},
        {"x_train.txt": "a.wav|Hi.", "x_train_noisy.txt": "b.wav|Hi."},
        {"clean.txt": "a.wav|Hi.", "rejected.txt": "b.wav|Hi."},
        {"common_voice_dev.json": row("a"), "librispeech_test.json": row("b")},
    ],
)
def test_listings_that_overlap_or_differ_in_shape_or_name_are_rivals(tmp_path, files):
    with pytest.raises(shardtts.Error, match="could be the listing"):
        listed(write_files(tmp_path, files))


@pytest.mark.parametrize("kind", ["zip", "gztar", "bztar", "xztar"])
def test_an_archive_is_to_be_unpacked(tmp_path, kind):
    voice = write_files(tmp_path / "voice", {"metadata.csv": "a|Hi.", "wavs/a.wav": 0.1})
    archive = shutil.make_archive(tmp_path / "download/voice", kind, voice)
    for given in (archive, tmp_path / "download"):
        with pytest.raises(shardtts.Error, match=r"voice\.(zip|tar).*unpack it"):
            listed(given)
    other = shutil.copytree(voice, tmp_path / "download/other")
    assert any(archive in notice and "unpack it" in notice for notice in notices(other.parent))
    other.rename(tmp_path / "download/voice")
    assert not any("unpack it" in notice for notice in notices(other.parent))


def test_a_plain_tar_of_a_corpus_s_folder_is_to_be_unpacked(tmp_path):
    voice = write_files(tmp_path / "voice", {"metadata.csv": "a|Hi.", "wavs/a.wav": 0.1})
    assert any("unpack it" in notice for notice in notices(shutil.make_archive(tmp_path / "voice", "tar", voice)))
