"""Audacity's labels beside a recording."""

import numpy as np
import pytest

import shardtts
from tests.corpora import RATE, pack, voice
from tests.listings import listed, notices, texts, write_files

LABELS = "0.100000\t1.500000\tWell, café.\n2.000000\t3.250000\t2 more.\n"


def segments(folder, labels, name="take.txt"):
    write_files(folder, {"take.wav": 0.1})
    (folder / name).write_bytes(labels.encode() if isinstance(labels, str) else labels)
    return listed(folder)


@pytest.mark.parametrize(
    "labels",
    [
        LABELS,
        LABELS.replace("\n", "\r\n").encode("utf-16"),
        LABELS.replace("\n", "\t\n\n"),
        LABELS.replace("\t", "  "),
        LABELS.replace("\n", "\n\\\t-1.000000\t6334.588867\n"),
        "0,100000\t1,500000\tWell, café.\n\\\t100,5\t200,5\n2,000000\t3,250000\t2 more.\n",
        '0.1\t1.5\t"Well, café."\n2\t3.25\t2 more.\n',
        '0.1\t1.5\t"Well, café."\n2\t3.25\t"2 more."\n',
        '"0.1\t1.5\tWell, café."\n2\t3.25\t2 more.\n',
        "0.1\t1.5\tWell, café.\n2\t3.25\t2 more.,\n",
        "0,1;1,5;Well, café.\n2;3,25;2 more.\n",
        '0.1,1.5,"Well, café."\n\\,100,200\n2,3.25,2 more.\n',
        '"0.1"\t"1.5"\t"Well, café."\n"2"\t"3.25"\t"2 more."\n',
    ],
)
def test_labels_become_segments_however_they_were_saved(tmp_path, labels):
    found = [(row.id, row.start_seconds, row.seconds, row.text) for row in segments(tmp_path, labels)]
    assert found == [("take@0.100", 0.1, 1.4, "Well, café."), ("take@2.000", 2.0, 1.25, "2 more.")]


def test_segments_are_packed_with_their_own_samples_and_their_folders_speaker(tmp_path):
    files = {"ana/take.wav": 4, "ana/take.txt": "1.0\t1.5\tOne.\n2.0\t3.0\tTwo.\n", "bo/a.wav": 0.5, "bo/a.txt": "Hi."}
    pack(write_files(tmp_path / "in", files), tmp_path / "out", fields=["audio"])
    data = shardtts.Dataset(tmp_path / "out")
    assert {item["id"]: (item["speaker"], item["text"]) for item in data} == {
        "ana/take@1.000": ("ana", "One."),
        "ana/take@2.000": ("ana", "Two."),
        "bo/a": ("bo", "Hi."),
    }
    assert np.array_equal(data["ana/take@2.000"]["audio"] * 32768, voice(4)[2 * RATE : 3 * RATE])


def test_a_note_is_mentioned_and_a_line_that_is_no_label_is_rejected(tmp_path):
    rows = segments(tmp_path, '0.5\t0.5\tcough\n0.5\t2.0\t"Yes"\n3.0\t4.0\t\nstray words\n5.0\t6.0\tOne\tTwo\n')
    assert list(texts(rows).values()) == ['"Yes"', "", "<malformed row>", "<malformed row>"]
    assert [row.source for row in rows] == [f"{tmp_path}/take.txt:{number}" for number in range(2, 6)]
    assert notices(tmp_path)[-1].startswith(f"{tmp_path}/take.txt: point labels among regions are taken for notes")


def test_a_notice_names_only_the_first_files(tmp_path):
    write_files(tmp_path, {f"{n}.wav": 0.1 for n in range(9)} | {f"{n}.txt": "1.0\t1.0\tHi." for n in range(9)})
    places = [notice.partition(": ")[0] for notice in notices(tmp_path)[1:]]
    assert places == [*(f"{tmp_path}/{n}.txt" for n in range(3)), "also in more files"]


def test_labels_that_are_given_as_the_listing_are_explained(tmp_path):
    segments(tmp_path, LABELS)
    with pytest.raises(shardtts.Error, match=r"looks like Audacity's labels.*give their folder"):
        listed(tmp_path / "take.txt")


def test_points_alone_each_start_a_segment(tmp_path):
    rows = segments(tmp_path, "4.0\t4.0\tTwo.\n1.0\t1.0\tOne.\n")
    assert [(row.text, row.start_seconds, row.seconds) for row in rows] == [("Two.", 4, None), ("One.", 1, 3)]
    assert "all points" in notices(tmp_path)[-1]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ("0.1\t0.5\tYes\n1.0\t1.4\tNo\n", ["Yes", "No"]),
        ("0.0\t2.5\t你好。\n2.5\t5.0\t再见。\n", ["你好。", "再见。"]),
        ("0.0\t2.5\n3.0\t5.0\n", ["", ""]),
        ("0.0\t0.13\tsil\n0.13\t0.2\th\n0.2\t0.3\tay\n", ["<no text>"]),
        ("0\t1300000\tsil\n1300000\t2000000\th\n", ["<no text>"]),
        ("1.5 2.5 and 3 are the sizes.", ["1.5 2.5 and 3 are the sizes."]),
        ("1,000 2,000 3,000", ["1,000 2,000 3,000"]),
        ("1, 2, 3, go.\n4, 5, 6, stop.", ["1, 2, 3, go. 4, 5, 6, stop."]),
    ],
)
def test_labels_are_told_from_alignments_and_from_transcripts(tmp_path, labels, expected):
    assert list(texts(segments(tmp_path, labels)).values()) == expected


def test_times_in_a_lab_file_are_not_spoken(tmp_path):
    assert list(texts(segments(tmp_path, LABELS, "take.lab")).values()) == ["Well, café.", "2 more."]
