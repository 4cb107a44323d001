"""Listings as people save them."""

import numpy as np
import pytest

import shardtts
from shardtts.corpus.layouts import open_corpus
from shardtts.corpus.utterance import LeftOut
from tests.corpora import manifest, pack, read_rows, write_rows, write_wav

CLEAN = "a|Café one.|Café one.\nb|It is 2.|It is two.\nc|Three, four.|Three, four.\n"


def read(folder, content, name="metadata.csv", **options):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return list(open_corpus(folder, **options))


def texts(rows):
    return {row.id: row.reason if isinstance(row, LeftOut) else row.text for row in rows}


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-32"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n||\n"),
        CLEAN.replace("\n", "||\n"),
        CLEAN.replace("|", " | "),
        "ID|Text|Normalized Text\n" + CLEAN,
        "".join(f"wavs\\{line[0]}.wav{line[1:]}\n" for line in CLEAN.splitlines()),
        "".join('"' + line.replace("|", '"|"') + '"\n' for line in CLEAN.splitlines()),
    ],
)
def test_however_it_was_saved_it_reads_the_same(tmp_path, content):
    files = [str(write_wav(tmp_path / f"wavs/{name}.wav", 0.1)) for name in "abc"]
    rows = read(tmp_path, content)
    assert texts(rows) == {"a": "Café one.", "b": "It is two.", "c": "Three, four."}
    assert [row.audio for row in rows] == files


def test_transcripts_are_taken_literally(tmp_path):
    rows = read(tmp_path, 'q|"He said\na|Hello.\nb|Dr. X|Doctor X\nc|Hi|\nd|null\ne|"Yes"\nf|x\u2028y\n')
    expected = {"q": '"He said', "a": "Hello.", "b": "Doctor X", "c": "Hi", "d": "null", "e": '"Yes"', "f": "x\u2028y"}
    assert texts(rows) == expected


def test_a_stray_separator_is_reported_with_its_line(tmp_path):
    rows = read(
        tmp_path, "x.wav|One.\ny.wav|Two.\n\nz.wav|Three.\na.wav|yes | no\nlonely\nb|he said yes | he said no\n"
    )
    assert [(row.source, row.reason[:13]) for row in rows[3:]] == [
        (f"{tmp_path}/metadata.csv:{line}", "malformed row") for line in (5, 6, 7)
    ]


@pytest.mark.parametrize("row", ["{id}|{speaker}|{text}\n", "{id}.wav|{text}|{speaker}\n"])
def test_a_speaker_never_becomes_a_transcript(tmp_path, row):
    expected = [(f"u{n}", ["ana", "bo"][n % 2], f"Line number {n}.") for n in range(6)]
    rows = read(tmp_path, "".join(row.format(id=i, speaker=speaker, text=text) for i, speaker, text in expected))
    assert [(row.id, row.speaker, row.text) for row in rows] == expected


def test_columns_that_cannot_be_told_are_asked_for(tmp_path):
    with pytest.raises(shardtts.Error, match="--columns"):
        read(tmp_path, "a|Ana|Yes\nb|Bo|No\n")
    rows = read(tmp_path, "a|Ana|Yes|31.5|007\n", columns=["audio", "speaker", "text", "snr", "take"])
    assert (rows[0].speaker, rows[0].text, rows[0].labels) == ("Ana", "Yes", {"snr": 31.5, "take": "007"})


@pytest.mark.parametrize("encoding", ["cp1252", "gbk", "utf-16-le"])
def test_another_encoding_is_refused_until_it_is_named(tmp_path, encoding):
    with pytest.raises(shardtts.Error, match=r"metadata\.csv:1: .*--encoding"):
        read(tmp_path, CLEAN.encode(encoding))
    assert texts(read(tmp_path, CLEAN.encode(encoding), encoding=encoding))["a"] == "Café one."


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "no listing in"),
        ({"metadata.csv": "\n"}, "is empty"),
        ({"metadata.csv": "a,b\n"}, r"metadata\.csv:1: cannot tell the layout"),
        ({"metadata.csv": CLEAN, "manifest.jsonl": "{}"}, "could be the listing"),
        ({"metadata.csv": "a|" + "b" * 2**20}, r"metadata\.csv:1: the line is over"),
    ],
)
def test_an_unreadable_corpus_says_why(tmp_path, files, message):
    for name, content in files.items():
        (tmp_path / name).write_text(content, encoding="utf-8")
    with pytest.raises(shardtts.Error, match=message):
        pack(tmp_path, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_json_lines_carry_speakers_labels_and_segments(tmp_path):
    write_wav(tmp_path / "long.wav", 3)
    common = {"audio_filepath": "long.wav", "text": "Hi 2", "normalized_text": "Hi two", "speaker": 7, "lang": "en"}
    write_rows(
        tmp_path / "manifest.json",
        [
            {**common, "offset": 0, "duration": 1, "mood": "calm", "snr": 31.5},
            {**common, "offset": 1, "duration": 2, "tags": ["a"]},
        ],
    )
    pack(tmp_path, tmp_path / "out")
    first, second = shardtts.Dataset(tmp_path / "out")
    assert (first["id"], first["text"], first["speaker"], first["language"]) == ("long@0.000", "Hi two", "7", "en")
    assert (first["labels"], second["labels"]) == ({"mood": "calm", "snr": 31.5}, {"tags": '["a"]'})
    assert (len(first["audio"]), len(second["audio"])) == (22050, 44100)


def test_every_bad_row_is_written_down_with_its_line(tmp_path):
    write_wav(tmp_path / "a.wav")
    good = '{"audio": "a.wav", "text": "Hi"'
    lines = {
        good + "}": None,
        good + ', "snr": 1}': f"duplicate id: first listed at {tmp_path}/metadata.jsonl:1",
        good: "malformed row: not JSON",
        "[" * 100_000: "malformed row: not JSON",
        '{"text": "Hi"}': "malformed row: it names no audio",
        '{"id": "b", "audio": "a.wav", "text": ["Hi"]}': "bad text",
        '{"id": "c\\ud800", "audio": "a.wav"}': "bad id",
        '{"id": "d", "audio": "a\\u0000.wav"}': "bad audio path",
        good + ', "id": "e", "split": "../x"}': "bad split",
        good + ', "id": "f", "offset": "soon"}': "bad segment",
    }
    (tmp_path / "metadata.jsonl").write_text("\n".join(lines))
    pack(tmp_path, tmp_path / "out", max_rejected=1)
    written = read_rows(tmp_path / "out/rejected.jsonl")
    for (number, reason), row in zip(list(enumerate(lines.values(), 1))[1:], written, strict=True):
        assert row["source"] == f"{tmp_path}/metadata.jsonl:{number}"
        assert row["reason"].startswith(reason)
    assert shardtts.Dataset(tmp_path / "out").ids == ["a"]


def test_a_corpus_keeps_its_own_splits(tmp_path):
    for name in "abcd":
        write_wav(tmp_path / f"wavs/{name}.wav")
    for name, content in {"metadata_train.csv": "a|A\nb|B", "metadata_eval.csv": "c|C", "test.txt": "d|D"}.items():
        (tmp_path / name).write_text(content)
    result = pack(tmp_path, tmp_path / "out", val=0.5)
    splits = {
        split: sorted(shardtts.Dataset(tmp_path / "out", split).ids) for split in manifest(tmp_path / "out")["splits"]
    }
    assert splits == {"train": ["a", "b"], "val": ["c"], "test": ["d"]}
    assert "the corpus has splits of its own, so --val is not used" in result.notices


def test_split_names_and_ids_do_not_depend_on_spelling(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    rows = [
        {"audio": f"{tmp_path}/{via}/wavs/{via}.wav", "split": split}
        for via, split in [("real", "Train"), ("link", "dev")]
    ]
    write_rows(tmp_path / "real/manifest.json", rows)
    for via in ("real", "link"):
        assert [(row.id, row.split) for row in open_corpus(tmp_path / via)] == [("real", "train"), ("link", "val")]


def test_a_listing_that_is_passed_over_is_named(tmp_path):
    (tmp_path / "metadata.csv").write_text(CLEAN, encoding="utf-8")
    (tmp_path / "train.txt").write_text("a|A")
    assert str(open_corpus(tmp_path)) == f"{tmp_path}/train.txt (ljspeech layout), and not {tmp_path}/metadata.csv"


def test_utterances_may_hold_numpy_values(tmp_path):
    labels = {"snr": np.float32(3), "ok": np.True_, "unknown": np.nan}
    utterance = shardtts.Utterance(
        id=np.str_("a"), audio=write_wav(tmp_path / "a.wav"), seconds=np.float64(0.5), labels=labels
    )
    pack([utterance], tmp_path / "out", fields=["audio"])
    assert shardtts.Dataset(tmp_path / "out")["a"]["labels"] == {"snr": 3.0, "ok": True}


def test_the_whole_ljspeech_listing_comes_through_unchanged(test_data):
    folder = test_data / "corpora/ljspeech_full"
    cells = [line.split("|") for line in (folder / "metadata.csv").read_text(encoding="utf-8").rstrip().split("\n")]
    assert len(cells) == 13_100
    assert texts(open_corpus(folder)) == {name: normalized for name, _, normalized in cells}
