"""Recordings are found, named and paired with their texts, and no file is passed over in silence."""

import os
import re
from pathlib import Path

import pytest

from shardtts.errors import CorpusError
from shardtts.segmenting.pairing import Recording, describe_pairing, find_recordings


@pytest.fixture
def notices():
    return []


@pytest.fixture
def find(tmp_path, notices, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def find(*files, path=".", text=None, corpus="corpus", language=None):
        for file in map(Path, files):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(b"OggS" if file.suffix == ".bin" else b"")
        return find_recordings(Path(path), text and Path(text), Path(corpus), notices.append, language)

    return find


def pairs(recordings):
    return {str(recording.path): recording.text and str(recording.text) for recording in recordings}


def test_recordings_come_in_natural_order(find, notices):
    found = find("ch10.mp3", "Ch2.MP4", "part 10/a.wav", "part 9/a.wav", "._ch1.mp3", "cover.jpg", "ch1.m4b")
    assert list(pairs(found)) == ["ch1.m4b", "Ch2.MP4", "ch10.mp3", "part 9/a.wav", "part 10/a.wav"]
    assert notices == []


def test_a_name_is_safe_and_unique_whatever_arrives_later(find):
    files = ["a b.mp3", "a_b.mp3", "a/b.mp3", "a--b.mp3", "a-/b.mp3", "a/-b.mp3", "a.b.mp3", "???.mp3", "हिंदी.mp3"]
    files += [f"{'é' * 120}{number}.mp3" for number in (1, 2)] + [os.fsdecode(b"\xe9.mp3"), "a\nb.mp3"]
    names = {}
    for file in files:
        found = {str(recording.path): recording.name for recording in find(file)}
        assert names.items() < found.items()
        names = found
    assert len(set(names.values())) == len(files)
    assert (names["a_b.mp3"], names["a/b.mp3"], names.pop("हिंदी.mp3")) == ("a_b", "a--b", "हिंदी")
    assert names["a b.mp3"] == "a_b-dff899"  # Ids must stay the same in later releases too.
    assert all(re.fullmatch(r"[\w-]+", name) and len(name.encode()) < 130 for name in names.values())


def test_audio_that_is_not_used_is_mentioned(find, notices):
    assert pairs(find("a.mp3", "a.wav", "a.webm", "b.bin", "corpus/c.wav")) == {"a.wav": None}
    assert all(name in " ".join(notices) for name in ("a.mp3", "a.webm", "b.bin", "corpus"))


def test_the_result_may_lie_among_the_recordings(find, notices):
    assert pairs(find("a.mp3", "metadata.jsonl", "dropped.jsonl", ".segment/x.txt", corpus=".")) == {"a.mp3": None}
    assert notices == []


@pytest.mark.parametrize(
    ("texts", "language", "chosen"),
    [
        (["talk.srt", "talk.txt", "talk.epub", "book.txt"], None, "talk.txt"),
        (["TALK.VTT", "talk.en.srt"], None, "TALK.VTT"),
        (["talk.en-US.vtt", "talk.en.srt"], None, "talk.en.srt"),
        (["talk.mp3.srt"], None, "talk.mp3.srt"),
        (["talk.lab"], None, "talk.lab"),
        (["talk.de.srt", "talk.en-GB.vtt"], "en", "talk.en-GB.vtt"),
        (["talk.de.vtt", "talk.fr-orig.vtt"], None, "talk.fr-orig.vtt"),
        (["book.epub", "book.html", "other.srt"], None, "book.html"),
        (["Licence to Kill.epub"], None, "Licence to Kill.epub"),
    ],
)
def test_one_text_is_preferred_and_the_others_are_mentioned(find, notices, texts, language, chosen):
    assert pairs(find("talk.mp3", *texts, language=language)) == {"talk.mp3": chosen}
    assert [text for text in texts if text not in " ".join(notices)] == [chosen]


def test_the_nearest_book_that_no_recording_claims_is_used(find):
    files = ["outside.txt", "r/all.epub", "r/README.txt", "r/LICENSE-CC-BY.txt", "r/a/1.mp3", "r/a/2.mp3", "r/a/2.txt"]
    found = find(*files, "r/b/own.txt", "r/b/disc/1.mp3", path="r")
    assert pairs(found) == {"r/a/1.mp3": "r/all.epub", "r/a/2.mp3": "r/a/2.txt", "r/b/disc/1.mp3": "r/b/own.txt"}
    assert pairs(find(path="r/a")) == {"r/a/1.mp3": None, "r/a/2.mp3": "r/a/2.txt"}


def test_one_file_is_paired_as_in_its_folder(find, notices):
    assert find("1.mp3", "2.mp3", "2.txt", "book.txt", path="1.mp3") == [(Path("1.mp3"), "1", Path("book.txt"))]
    assert pairs(find("take", "take.srt", path="take")) == {"take": "take.srt"}
    assert notices == []


@pytest.mark.parametrize("texts", [("one.txt", "two.epub"), ("a.de.srt", "a.en.srt")])
def test_a_choice_between_texts_is_left_to_the_user(find, texts):
    with pytest.raises(CorpusError, match=f"a.mp3 could be any of {texts[0]}, {texts[1]}; .*--text"):
        find("a.mp3", *texts)
    assert pairs(find(text=texts[1])) == {"a.mp3": texts[1]}


def test_a_text_that_cannot_be_read_is_mentioned(find, notices):
    assert pairs(find("a.mp3", "a.pdf", "README.md")) == {"a.mp3": None}
    assert re.fullmatch(r".*not read: a\.pdf; to use it, convert it .*", *notices)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"path": "absent"}, "no such file"),
        ({}, "no audio or video"),
        ({"path": "a.txt"}, "is a text"),
        ({"text": "absent.txt"}, "--text absent.txt is not a file"),
    ],
)
def test_a_wrong_path_is_refused(find, arguments, cause):
    with pytest.raises(CorpusError, match=cause):
        find("a.txt", **arguments)


def test_thousands_of_pairs_are_described_in_a_few_lines():
    def many(kind, text_of):
        return [Recording(Path(f"{kind}{number}.mp3"), "", text_of(number)) for number in range(2000)]

    recordings = many("a", lambda number: Path(f"book{number // 20}.txt"))
    recordings += many("b", lambda number: Path(f"b{number}.srt")) + many("c", lambda number: None)
    assert describe_pairing(recordings) == [
        *(f"20 recordings with book{number}.txt" for number in range(3)),
        "1,940 recordings with book3.txt and 96 more",
        *(f"b{number}.mp3 with b{number}.srt" for number in range(3)),
        "1,997 more recordings with a text each",
        "c0.mp3, c1.mp3, c2.mp3 and 1,997 more with no text, to be transcribed",
    ]
