"""Listings as people save them."""

import csv
import gzip
import io
import json
import os
import random
import tracemalloc
import unicodedata

import numpy as np
import pytest

import shardtts
from shardtts.building.plan.intake import take_in
from shardtts.cli import packing
from shardtts.cli.arguments import bind
from tests.corpora import cli, manifest, pack, read_rows, rejects, write_rows, write_wav
from tests.listings import listed, notices, texts, write_files

CLEAN = "a|Café one.|Café one.\nb|It is 2.|It is two.\nc|Three, four.|Three, four.\n"


def read(folder, content, name="metadata.csv", **options):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return listed(folder, **options)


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
        CLEAN.replace("|", "\t"),
        CLEAN.replace("|", ";"),
        "My corpus, second take\n\n" + CLEAN,
        "My corpus\nFile Name;TEXT;normalised-text;;\n" + CLEAN.replace("|", ";"),
        "sep=;\nid;text;normalized_text\n" + CLEAN.replace("|", ";"),
        gzip.compress(CLEAN.encode(), mtime=0),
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
    assert [(row.source, row.kind) for row in rows[3:]] == [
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
        "[" * 100_000: "malformed row: it is nested deeper than --max_json_depth",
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
        assert [(row.id, row.split) for row in listed(tmp_path / via)] == [("real", "train"), ("link", "val")]


def test_a_listing_that_is_passed_over_is_named(tmp_path):
    (tmp_path / "metadata.csv").write_text(CLEAN, encoding="utf-8")
    (tmp_path / "train.txt").write_text("a|A")
    assert notices(tmp_path) == [f"read {tmp_path}/train.txt (filelist layout), and not {tmp_path}/metadata.csv"]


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
    assert texts(listed(folder)) == {name: normalized for name, _, normalized in cells}


def test_common_voice_goes_by_column_names_and_keeps_an_open_quote(tmp_path):
    header = "client_id\tpath\tsentence_id\tsentence\tup_votes\tage\tlocale\n"
    content = (
        header + 'c1\ta.mp3\tf0\t"He said\t2\t\ten\nc1\tb.mp3\tf1\tTwo\t3\t\ten\nc2\tc.mp3\tf2\tThree"\t4\tteens\tde\n'
    )
    rows = read(tmp_path, content, "validated.tsv")
    assert texts(rows) == {"a": '"He said', "b": "Two", "c": 'Three"'}
    assert (rows[2].speaker, rows[2].language) == ("c2", "de")
    assert rows[2].labels == {"sentence_id": "f2", "up_votes": 4, "age": "teens"}


def test_a_title_is_named_and_a_first_row_is_never_taken_for_one(tmp_path):
    write_files(tmp_path, {"metadata.csv": "My corpus\n" + CLEAN, "other/metadata.csv": "z\n" + CLEAN})
    assert "took what is above line 2 for a title: 'My corpus'" in notices(tmp_path)[1]
    write_wav(tmp_path / "other/wavs/z.wav", 0.1)
    assert texts(listed(tmp_path / "other"))["z"] == "<malformed row>"


def test_other_column_names_can_be_given_a_role(tmp_path):
    rows = read(tmp_path, "clip,caption,text\na.wav,Hello.,ignored\n", columns=["audio=clip", "text=caption"])
    assert (rows[0].id, rows[0].text, rows[0].labels) == ("a", "Hello.", {"text": "ignored"})
    assert "'spekaer', and" in notices(tmp_path, columns=["audio=clip", "speaker=spekaer"])[-1]


def test_flags_fill_in_only_what_a_row_lacks(tmp_path):
    rows = read(tmp_path, "file,text,speaker,lang\na.wav,A,,\nb.wav,B,bo,FR\n", speaker="ana", language="de")
    assert [(row.speaker, row.language) for row in rows] == [("ana", "de"), ("bo", "fr")]


@pytest.mark.parametrize("prefix", ["DUMMY1/", "/home/author/data/", "C:\\data\\wavs\\", ""])
def test_audio_that_is_elsewhere_is_found_by_its_root(tmp_path, prefix):
    write_files(tmp_path, {"lists/list.txt": f"{prefix}s1/a.wav|One.\n{prefix}s2/a.wav|Two.\n"})
    write_files(tmp_path / "disk", {"s1/a.wav": 0.5, "s2/a.wav": 1})
    with pytest.raises(shardtts.Error, match=r"list\.txt:1: missing audio.*--audio_root"):
        pack(tmp_path / "lists/list.txt", tmp_path / "out")
    pack(shardtts.Corpus(tmp_path / "lists/list.txt", audio_root=tmp_path / "disk"), tmp_path / "out")
    assert {item["id"]: len(item["audio"]) for item in shardtts.Dataset(tmp_path / "out")} == {
        "s1/a": 11025,
        "s2/a": 22050,
    }


def test_a_missing_file_is_not_replaced_by_a_namesake(tmp_path):
    write_files(tmp_path, {"list.txt": "s1/a.wav|One.\ns2/a.wav|Two.\n", "s1/a.wav": 1, "s2/b.wav": 1, "a.wav": 1})
    pack(shardtts.Corpus(tmp_path / "list.txt", audio_root=tmp_path), tmp_path / "out", max_rejected=1)
    assert list(rejects(tmp_path / "out")) == ["s2/a"]


@pytest.mark.parametrize(("on_disk", "in_listing"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_file_names_match_in_either_normal_form(tmp_path, on_disk, in_listing):
    path = write_wav(tmp_path / unicodedata.normalize(on_disk, "wavs/Zoë/café.wav"), 0.1)
    (row,) = read(tmp_path, unicodedata.normalize(in_listing, "Zoë/café|Hello."))
    assert (row.id, row.audio) == ("Zoë/café", str(path))


def test_utf_8_is_read_in_the_c_locale(tmp_path):
    write_files(tmp_path, {"metadata.csv": "é|Café one.", "wavs/é.wav": 1})
    result = cli("pack", tmp_path, tmp_path / "out", "--fields", "audio", env={**os.environ, "LC_ALL": "C"})
    assert result.returncode == 0, result.stderr
    assert shardtts.Dataset(tmp_path / "out")["é"]["text"] == "Café one."


def test_speakers_that_are_numbers_keep_them_and_no_id_moves(tmp_path):
    write_wav(tmp_path / "a.wav", 0.5)
    rows = [{"id": f"u{number}", "audio": "a.wav", "speaker": number} for number in range(20)]
    for added in ([], [{"id": "new", "audio": "a.wav", "speaker": "ana"}]):
        write_rows(tmp_path / "metadata.jsonl", added + rows)
        pack(tmp_path, tmp_path / "out", fields=["audio"])
    assert manifest(tmp_path / "out")["speakers"] == {**{str(number): number for number in range(20)}, "ana": 20}


def test_no_id_writes_outside_out(tmp_path):
    write_wav(tmp_path / "deep/corpus/a.wav", 0.5)
    ids = ["../../escaped", f"{tmp_path}/absolute", "a.b/c", "$(touch x)"]
    write_rows(tmp_path / "deep/corpus/metadata.jsonl", [{"id": name, "audio": "a.wav"} for name in ids])
    before, out = set(tmp_path.rglob("*")), tmp_path / "deep/out"
    pack(tmp_path / "deep/corpus", out, fields=["audio"])
    assert sorted(shardtts.Dataset(out).ids) == sorted(ids)
    assert {path.parent for path in set(tmp_path.rglob("*")) - before - {out}} == {out, out / "versions"}


@pytest.mark.parametrize("start", ["a|", '{"audio": "', '[{"audio": "'])
def test_an_endless_line_is_refused_in_little_memory(tmp_path, start):
    with gzip.open(tmp_path / "metadata.csv.gz", "wt", compresslevel=1) as file:
        file.writelines([start, *["b" * 2**20] * 40])
    tracemalloc.start()
    try:
        with pytest.raises(shardtts.Error, match=r"metadata\.csv\.gz:1: .*--max_line_chars"):
            listed(tmp_path)
        assert tracemalloc.get_traced_memory()[1] < 10e6
    finally:
        tracemalloc.stop()


def test_limits_can_be_raised(tmp_path):
    row = json.dumps({"audio": "a.wav", "text": "b" * 2**20})[:-1] + ', "deep": ' + "[" * 70 + "]" * 70 + "}"
    (utterance,) = read(tmp_path, row, "metadata.jsonl", max_line_chars=2**21, max_json_depth=71)
    assert (len(utterance.text), len(utterance.labels["deep"])) == (2**20, 140)


def test_a_limit_reads_no_further_than_it_needs(tmp_path):
    content = "".join(f"u{number}|Line {number}.\n" for number in range(5000)).encode() + b"\xff"
    assert list(texts(read(tmp_path, content, limit=2))) == ["u0", "u1"]


def random_text(choose, pieces):
    return "Say " + "".join(choose.choices(pieces, k=choose.randint(1, 8))) + choose.choice(['"', ".", "é"])


@pytest.mark.parametrize("separator", [",", ";", "\t", "|"])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_whatever_a_csv_writer_wrote_is_read_back(tmp_path, separator, quoting):
    for seed in range(30):
        choose = random.Random(seed)
        pieces = ['"', '""', ",", ";", "|", "\t", " ", "\\", "'", "word", "語", "x\ny", "null"]
        rows = [{"file": f"u{n}.wav", "text": random_text(choose, pieces), "speaker": f"s{n % 3}"} for n in range(8)]
        columns, content = choose.sample(list(rows[0]), 3), io.StringIO()
        ending = choose.choice(["\n", "\r\n"])
        writer = csv.DictWriter(content, columns, delimiter=separator, quoting=quoting, lineterminator=ending)
        writer.writeheader()
        writer.writerows(rows)
        found = read(tmp_path, content.getvalue().encode(choose.choice(["utf-8", "utf-8-sig", "utf-16"])))
        assert texts(found) == {row["file"][:-4]: row["text"] for row in rows}, seed
        assert [row.speaker for row in found] == [row["speaker"] for row in rows], seed


@pytest.mark.parametrize("separator", ["|", "\t"])
def test_quotation_marks_in_a_plain_list_never_cost_a_row(tmp_path, separator):
    for seed in range(100):
        choose = random.Random(seed)
        words = ['"Yes', 'no,"', '"well"', "he said;", "5'", "and"]
        rows = {f"u{n}": " ".join(choose.choices(words, k=choose.randint(2, 6))) for n in range(8)}
        assert texts(read(tmp_path, "".join(f"{name}{separator}{text}\n" for name, text in rows.items()))) == rows


@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_array_is_read_like_json_lines(tmp_path, indent):
    choose = random.Random(0)
    pieces = ['"', "\\", "{", "}", "[", "]", ",", "\n", "語", "x" * 3000]
    rows = [{"audio": f"u{n}.wav", "text": random_text(choose, pieces), "tags": [{"a": "]"}]} for n in range(200)]
    found = read(tmp_path, json.dumps(rows, indent=indent), "metadata.json")
    assert texts(found) == {row["audio"][:-4]: row["text"] for row in rows}
    with pytest.raises(shardtts.Error, match="cut short"):
        read(tmp_path, json.dumps(rows, indent=indent)[:-1], "metadata.json")


@pytest.mark.parametrize(
    "content",
    [CLEAN, 'file,text,offset\na.wav,"One, two",0\nb.wav,Three,1.5\n', '{"audio": "a.wav", "offset": 1}\n' * 3],
)
def test_a_damaged_listing_is_read_or_refused_and_never_crashes(tmp_path, content):
    outcomes = set()
    for seed in range(150):
        choose, damaged = random.Random(seed), bytearray(content.encode())
        for _ in range(choose.randint(1, 4)):
            place = choose.randrange(len(damaged))
            damaged[place : place + choose.randint(0, 3)] = bytes([choose.choice(b'"|,\t\n\r{}[]\\/.\x00\xff-e9')])
        (tmp_path / "metadata.txt").write_bytes(damaged)
        try:
            with take_in(tmp_path, lambda message: None) as rows:
                outcomes.add(len(rows.all) > 0)
        except shardtts.Error as error:
            outcomes.add("refused" if "metadata.txt" in str(error) else str(error))
    assert {True, "refused"} <= outcomes <= {True, False, "refused"}


def test_a_quoted_line_end_in_a_pipe_listing_stays_in_its_cell(tmp_path):
    rows = read(tmp_path, 'a|One.|One.\nb|"It is\n2."|It is two.\nc|"Three|"Three\nd|four"|four"\n')
    assert texts(rows) == {"a": "One.", "b": "It is two.", "c": '"Three', "d": 'four"'}


def test_text_among_the_numbers_of_a_label_is_named(tmp_path):
    write_files(tmp_path, {"metadata.csv": "file,snr,mood\na.wav,3,calm\nb.wav,n/a,calm\nc.wav,2E+01,7"})
    with take_in(tmp_path, (said := []).append):
        assert said[1:] == [f"the label snr is kept as text, as {tmp_path}/metadata.csv:3 has 'n/a'"]


@pytest.mark.parametrize("columns", ["id,speaker,text", "text=caption"])
def test_columns_are_a_flag(tmp_path, columns):
    header = "file,speaker,caption\n" * ("=" in columns)
    write_files(tmp_path / "in", {"metadata.csv": f"{header}a,Ana Lee,Hello.\n", "a.wav": 0.5})
    bind(packing.pack, [f"{tmp_path}/in", f"{tmp_path}/out", "--columns", columns, "--fields=audio", "--workers=0"])()
    assert [(u["speaker"], u["text"]) for u in shardtts.Dataset(tmp_path / "out")] == [("Ana Lee", "Hello.")]


@pytest.mark.parametrize("row", ["d|Mr. Smith said yes | no", "d|It cost 5 dollars | more"])
def test_half_a_transcript_is_not_taken_for_its_normalised_form(tmp_path, row):
    assert texts(read(tmp_path, f"{CLEAN}{row}\n"))["d"] == "<malformed row>"
    assert texts(read(tmp_path, "a|One.\nb|Two.\nd|It cost 5 dollars | it cost more\n"))["d"] == "<malformed row>"


def test_durations_are_not_transcripts(tmp_path):
    with pytest.raises(shardtts.Error, match="cannot tell what the columns"):
        read(tmp_path, "a.wav|2.50\nb.wav|1.25\n")


def test_a_row_is_taken_for_neither_a_title_nor_a_header(tmp_path):
    write_files(tmp_path, dict.fromkeys(["a.wav", "b.wav", "c.wav", "d.wav"], 0.1))
    found = texts(read(tmp_path, "a Hello there\nb|Word\nc|File\nd|Path\n"))
    assert found == {"a Hello there": "<malformed row>", "b": "Word", "c": "File", "d": "Path"}


def test_two_folders_that_become_one_audio_root_are_named(tmp_path):
    write_files(tmp_path, {"metadata.csv": "/x/alice/1.wav|One.\n/x/bob/2.wav|Two.\n", "bob/1.wav": 0.1})
    assert "both /x/alice/ and /x/bob/ are taken for" in notices(tmp_path, audio_root=tmp_path / "bob")[-1]


@pytest.mark.parametrize(("row", "empty"), [("a.wav,,3", "start"), ("a.wav,2,", "end")])
def test_a_segment_with_one_time_missing_is_mentioned(tmp_path, row, empty):
    write_files(tmp_path, {"metadata.csv": f"file,start,end\nb.wav,,\n{row}\n"})
    said = f"{tmp_path}/metadata.csv: a segment with no {empty} reaches to that edge of its recording"
    assert notices(tmp_path)[1:] == [said]
