"""The speakers of listings that do not name their columns."""

import random

import pytest

import shardtts
from tests.listings import listed, notices, write_files

WORDS = ["a", "good", "day", "for", "walking", "über"]


def sentences(count):
    choose = random.Random(count)
    return [" ".join(choose.choices(WORDS, k=choose.randint(2, 25))) + "." for _ in range(count)]


NUMBERS = {
    "characters": lambda n, text: len(text),
    "bytes": lambda n, text: len(text.encode()),
    "words": lambda n, text: len(text.split()),
    "whole seconds": lambda n, text: f"{round(len(text) / 14 + n % 3 / 4)}.0",
    "milliseconds": lambda n, text: f"{len(text) * 70 + n * 137 % 500}ms",
    "row": lambda n, text: n + 1,
    "row, after a filter": lambda n, text: n * n,
}


@pytest.mark.parametrize("row", ["u{n}.wav|{text}|{number}", "u{n}|{number}|{text}", "u{n}|{text}|{text}|{number}"])
@pytest.mark.parametrize(
    ("kind", "count"), [(kind, count) for kind in NUMBERS for count in (30 if "row" in kind else 12, 300)]
)
def test_a_length_or_a_count_is_no_speaker(tmp_path, row, kind, count):
    lines = [row.format(n=n, text=text, number=NUMBERS[kind](n, text)) for n, text in enumerate(sentences(count))]
    with pytest.raises(shardtts.Error, match=r"metadata\.csv:1: column \d .* may not be the speaker; give --columns"):
        listed(write_files(tmp_path, {"metadata.csv": "\n".join(lines)}))


def test_a_few_speakers_with_a_clip_each_are_speakers_as_in_the_release(tmp_path):
    lines = [f"u{n}|{text}|{n}" for n, text in enumerate(sentences(6))]
    assert [row.speaker for row in listed(write_files(tmp_path, {"metadata.csv": "\n".join(lines)}))] == list("012345")


@pytest.mark.parametrize("count", [30, 300])
def test_shuffled_row_numbers_are_no_speakers(tmp_path, count):
    lines = [f"u{n}|{text}|{n}" for n, text in enumerate(sentences(count))]
    random.Random(0).shuffle(lines)
    with pytest.raises(shardtts.Error, match="is new in every row"):
        listed(write_files(tmp_path, {"metadata.csv": "\n".join(lines)}))


def test_the_advice_gives_one_speaker(tmp_path):
    with pytest.raises(shardtts.Error, match="--columns audio,text,length to keep it as a label"):
        listed(write_files(tmp_path, {"metadata.csv": "a.wav|Good day.|9\n"}))
    (row,) = listed(tmp_path, columns=["audio", "text", "length"])
    assert (row.speaker, row.labels) == ("default", {"length": 9})


@pytest.mark.parametrize(
    ("file", "speaker"),
    [
        ("u{n}.wav", lambda n: n % 2),
        ("u{n}.wav", lambda n: n // 5),
        ("u{n}.wav", lambda n: n * n % 31),
        ("p{n}/001.wav", lambda n: n),
        ("p{n}_001.wav", lambda n: n),
    ],
)
def test_speakers_that_are_numbers_are_still_read(tmp_path, file, speaker):
    lines = [f"{file.format(n=n)}|{speaker(n)}|{text}" for n, text in enumerate(sentences(40))]
    rows = listed(write_files(tmp_path, {"metadata.csv": "\n".join(lines)}))
    assert [row.speaker for row in rows] == [str(speaker(n)) for n in range(40)]


@pytest.mark.parametrize(
    "paths",
    [
        ["ana/a.wav", "ana/b.wav", "bo/a.wav"],
        ["wavs/ana/1/a.wav", "wavs/ana/2/a.wav", "wavs/bo/1/a.wav"],
        ["ana/wav/a.wav", "bo/wav/a.wav", "c.wav"],
        ["train/ana/a.wav", "train/bo/a.wav", "test/cy/a.wav"],
        ["train/a.wav", "test/b.wav"],
        ["Anna/a.wav", "Dev/a.wav"],
        ["wavs/a.wav", "wavs/b.wav"],
    ],
)
@pytest.mark.parametrize("line", ["corpus/{path}", '"{root}/corpus/{path}"', "corpus\\{path}"])
def test_bare_paths_get_the_speakers_of_their_folders(tmp_path, paths, line):
    corpus = write_files(tmp_path / "corpus", dict.fromkeys(paths, 0.1))
    write_files(tmp_path, {"list.txt": "\n".join(line.format(path=path, root=tmp_path) for path in paths)})
    expected = {row.audio: row.speaker for row in listed(corpus)}
    assert {row.audio: row.speaker for row in listed(tmp_path / "list.txt")} == expected
    assert {row.speaker for row in listed(tmp_path / "list.txt", speaker="me")} == {"me"}


def test_a_speaker_has_one_name_in_the_lists_of_all_splits(tmp_path):
    clips = dict.fromkeys(["ana/1/a.wav", "ana/2/b.wav", "ana/3/c.wav", "bo/1/d.wav"], 0.1)
    write_files(tmp_path, {**clips, "train.txt": "path\nana/1/a.wav\nbo/1/d.wav", "val.txt": "b.wav\nc.wav"})
    assert [row.speaker for row in listed(tmp_path)] == ["ana", "bo", "ana", "ana"]
    assert "speakers are named after the folders; --speaker gives all one name" in notices(tmp_path)


@pytest.mark.parametrize(
    ("folders", "is_told"),
    [(["wavs/ana/1", "wavs/ana/1", "wavs/bo/1"], True), (["wavs", "wavs"], False), (["train", "test"], False)],
)
def test_a_list_with_transcripts_keeps_one_speaker_and_tells_of_its_folders(tmp_path, folders, is_told):
    write_files(tmp_path, {"list.txt": "".join(f"{folder}/{n}.wav|Line {n}.\n" for n, folder in enumerate(folders))})
    assert {row.speaker for row in listed(tmp_path)} == {"default"}
    assert ("lies in folders such as ana and bo" in notices(tmp_path)[-1]) == is_told
    assert "one speaker" not in str(notices(tmp_path, speaker="me"))


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["a.wav|ZH|你好。", "b.wav|ZH|再见。"], [("default", "zh")] * 2),
        (["a.wav|你好。|ZH", "b.wav|Good day.|EN"], [("default", "zh"), ("default", "en")]),
        (["a.wav|JP|Good day.", "b.wav|JP|It is I."], [("JP", "und")] * 2),
        (["a.wav|ZH|EN|Good day.", "b.wav|ZH|ZH|再见。"], [("ZH", "en"), ("ZH", "zh")]),
    ],
)
def test_a_language_is_no_speaker_and_initials_are_no_language(tmp_path, lines, expected):
    rows = listed(write_files(tmp_path, {"list.txt": "\n".join(lines)}))
    assert [(row.speaker, row.language) for row in rows] == expected
