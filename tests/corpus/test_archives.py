"""Corpora whose audio is inside other files: foreign tars and Parquet."""

import gzip
import io
import json
import sys
import tarfile

import numpy as np
import pytest
import soundfile

import shardtts
from shardtts.corpus.layouts.tar_entries import entries_of
from shardtts.storage import open_store
from tests.archives import write_parquet, write_tar
from tests.corpora import RATE, manifest, pack, rejects, tar_bytes, voice, write_wav
from tests.listings import listed, texts
from tests.servers import FaultyServer


def flac(seed):
    soundfile.write(content := io.BytesIO(), voice(0.5, seed), RATE, format="FLAC")
    return content.getvalue()


def write_emilia(path, numbers):
    """All the audio first, then all the JSON."""
    rows = [
        {"id": f"EN_{n}", "wav": f"mp3/EN_{n}.mp3", "text": f" Hi {'abcd'[n]}.", "speaker": "S1", "dnsmos": 3.25}
        for n in numbers
    ]
    audio = [(f"EN_{n}.flac", flac(n)) for n in numbers]
    return write_tar(path, audio + [(f"{row['id']}.json", row) for row in rows])


def assert_holds_the_clips(out, count):
    data = shardtts.Dataset(out)
    assert sorted(data.ids) == [f"EN_{n}" for n in range(count)]
    for n in range(count):
        item = data[f"EN_{n}"]
        assert (item["text"], item["speaker"], item["labels"]) == (f"Hi {'abcd'[n]}.", "S1", {"dnsmos": 3.25})
        assert np.array_equal(item["audio"] * 32768, voice(0.5, n))


def test_tars_give_the_same_from_a_folder_and_from_a_url(tmp_path):
    write_emilia(tmp_path / "c/EN-00.tar", [0, 1])
    write_emilia(tmp_path / "c/EN-01.tar", [2, 3])
    pack(tmp_path / "c", tmp_path / "out")
    assert_holds_the_clips(tmp_path / "out", 4)
    with FaultyServer(tmp_path / "c") as server:
        server.fail_tars([503, "cut"])
        url = f"{server.endpoint}/bucket/EN-{{00..01}}.tar?token=secret"
        result = pack(url, tmp_path / "far", workers=2)
        assert pack(url, tmp_path / "far").computed == {}
    assert tar_bytes(tmp_path / "far") == tar_bytes(tmp_path / "out")
    assert "secret" not in str(result.notices)
    assert {request.query for request in server.requests} == {"token=secret"}


def test_the_tars_in_a_bucket_s_folder_are_found(tmp_path, s3_url):
    for name, numbers in {"a.tar": [0], "b.tar": [1, 2]}.items():
        open_store(s3_url).publish(write_emilia(tmp_path / name, numbers), name)
    pack(s3_url, tmp_path / "out")
    assert_holds_the_clips(tmp_path / "out", 3)


@pytest.mark.parametrize(
    ("names", "keys"), [(("{}.audio.flac", "{}.text.txt"), ["a", "b"]), (("{}.flac", "{}.txt"), ["v1.a", "v1.b"])]
)
def test_a_dot_may_be_part_of_the_key_or_of_the_suffix(tmp_path, names, keys):
    members = [(name.format(key), key.encode()) for key in keys for name in names]
    assert texts(listed(write_tar(tmp_path / "a.tar", members))) == {key: key for key in keys}


def test_a_tar_that_changes_is_read_again(tmp_path):
    with FaultyServer(tmp_path) as server:
        for seed in (0, 1):
            write_tar(tmp_path / "a.tar", [("a.wav", write_wav(tmp_path / "a.wav", 0.5, seed).read_bytes())])
            for number, corpus in enumerate([tmp_path / "a.tar", f"{server.endpoint}/bucket/a.tar"]):
                pack(corpus, out := tmp_path / f"out{number}", fields=["audio"])
                assert np.array_equal(shardtts.Dataset(out)["a"]["audio"] * 32768, voice(0.5, seed))


def test_members_that_do_not_pair_are_reported_and_none_is_unpacked(tmp_path):
    members = [("../../up.flac", flac(0)), ("../../up.txt", b"Up."), ("lone.txt", b"No."), ("big.wav", bytes(50_000))]
    members += [("two.flac", flac(1)), ("two.wav", flac(1)), ("bad.flac", flac(2)), ("bad.json", b"{")]
    corpus = shardtts.Corpus(write_tar(tmp_path / "c/a.tar", members), max_member_bytes=40_000)
    pack(corpus, tmp_path / "c/out", max_rejected=1)
    assert shardtts.Dataset(tmp_path / "c/out").ids == ["../../up"]
    assert {name: reason.partition(":")[0] for name, reason in rejects(tmp_path / "c/out").items()} == {
        "lone": "missing audio",
        "big": "too large",
        "two": "ambiguous audio",
        "bad": "malformed row",
    }
    assert list(tmp_path.parent.rglob("up.*")) == []


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content, second: content[:second], "cut short after EN_0.flac"),
        (lambda content, second: content[: second + 2000], "cut short after EN_1.flac"),
        (
            lambda content, second: content[:second] + b"X" + content[second + 1 :],
            "damaged or cut short after EN_0.flac",
        ),
        (lambda content, second: content * 2, "joined with cat"),
        (lambda content, second: gzip.compress(content), "decompress it"),
    ],
)
def test_a_damaged_tar_is_refused(tmp_path, damage, message):
    path = write_emilia(tmp_path / "a.tar", [0, 1])
    with tarfile.open(path) as tar:
        second = tar.getmembers()[1].offset
    path.write_bytes(damage(path.read_bytes(), second))
    with pytest.raises(shardtts.Error, match=rf"a\.tar .*{message}"):
        listed(path)


@pytest.mark.parametrize("form", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_entries_are_those_that_tarfile_finds(tmp_path, form):
    names = ["a.txt", "é.wav", "n" * 100, f"{'deep/' * 25}b.wav", "folder", "link", "empty", "last"]
    kinds = {"folder": tarfile.DIRTYPE, "link": tarfile.SYMTYPE}
    with tarfile.open(tmp_path / "a.tar", "w", format=form) as tar:
        for number, name in enumerate(names * 2):
            member = tarfile.TarInfo(name)
            member.type, member.mtime = kinds.get(name, tarfile.REGTYPE), 1.5 if number < len(names) else 1
            member.size = 0 if name in (*kinds, "empty") else 256 * number
            tar.addfile(member, io.BytesIO(bytes(member.size)))
    with tarfile.open(tmp_path / "a.tar") as tar, open(tmp_path / "a.tar", "rb") as file:
        expected = [(each.name, each.isreg(), each.offset_data, each.size, None) for each in tar if not each.isdir()]
        assert list(entries_of(file, "a.tar")) == expected


def test_parquet_gives_the_same_from_a_folder_and_from_a_url(tmp_path):
    rows = [
        {"audio": {"bytes": flac(n), "path": f"EN_{n}.flac"}, "text": f"Hi {c}.", "speaker_id": "S1", "dnsmos": 3.25}
        for n, c in enumerate("abcd")
    ]
    write_parquet(tmp_path / "data/train-00000-of-00001.parquet", rows, row_group_size=3)
    pack(tmp_path / "data", tmp_path / "out", workers=2, shard_hours=0.5 / 3600)
    assert_holds_the_clips(tmp_path / "out", 4)
    assert {path.name for path in (tmp_path / "out").iterdir() if path.is_dir()} == {"catalogs", "versions"}
    with FaultyServer(tmp_path / "data") as server:
        pack(f"{server.endpoint}/bucket/train-00000-of-00001.parquet", tmp_path / "far", shard_hours=0.5 / 3600)
    assert tar_bytes(tmp_path / "far") == tar_bytes(tmp_path / "out")


def test_parquet_as_datasets_writes_it_keeps_class_names_and_splits(tmp_path):
    datasets = pytest.importorskip("datasets")
    features = datasets.Features(
        audio={"bytes": datasets.Value("binary"), "path": datasets.Value("string")},
        speaker=datasets.ClassLabel(names=["ana", "bo"]),
    )
    columns = {"audio": [{"bytes": flac(n), "path": "audio.flac"} for n in range(2)], "speaker": [1, 0]}
    for split in ("train", "test"):
        datasets.Dataset.from_dict(columns, features).to_parquet(tmp_path / f"c/data/{split}-00000-of-00001.parquet")
    pack(tmp_path / "c", tmp_path / "out", fields=["audio"])
    assert {name: split["utterances"] for name, split in manifest(tmp_path / "out")["splits"].items()} == {
        "train": 2,
        "test": 2,
    }
    assert shardtts.Dataset(tmp_path / "out")["test-00000-of-00001/1"]["speaker"] == "bo"


def test_times_beside_embedded_audio_are_labels_under_their_own_names(tmp_path):
    times = {"begin_time": 10.5, "end_time": 11.0}
    table = write_parquet(tmp_path / "a.parquet", [{"audio": {"bytes": flac(0), "path": "a.flac"}, **times}])
    tar = write_tar(tmp_path / "a.tar", [("a.flac", flac(0)), ("a.json", times)])
    for corpus in (table, tar):
        pack(corpus, out := tmp_path / f"from{corpus.suffix}", fields=["audio"])
        item = shardtts.Dataset(out)["a"]
        assert item["labels"] == times
        assert np.array_equal(item["audio"] * 32768, voice(0.5))


def test_an_end_without_a_start_is_a_label_under_its_own_name(tmp_path):
    write_wav(tmp_path / "a.wav")
    row = {"audio": "a.wav", "End Time": 7.5}
    write_parquet(tmp_path / "list.parquet", [row])
    (tmp_path / "list.jsonl").write_text(json.dumps(row))
    (tmp_path / "list.csv").write_text("audio,End Time\na.wav,7.5\n")
    for name in ("list.parquet", "list.jsonl", "list.csv"):
        (utterance,) = listed(tmp_path / name)
        assert (utterance.labels, utterance.seconds) == ({"End Time": 7.5}, None)


def test_parquet_may_only_name_its_audio(tmp_path):
    path = write_wav(tmp_path / "wavs/a.wav", 0.1)
    write_parquet(tmp_path / "metadata.parquet", [{"file_name": "wavs/a.wav", "text": "Hi."}])
    rows = listed(tmp_path)
    assert (texts(rows), rows[0].audio) == ({"a": "Hi."}, str(path))


def test_parquet_that_cannot_be_read_says_why(tmp_path, monkeypatch):
    path = write_parquet(tmp_path / "a.parquet", [{"clip": flac(0)}])
    with pytest.raises(shardtts.Error, match="--columns audio=NAME"):
        listed(path)
    assert texts(listed(path, columns=["audio=clip"])) == {"a/1": ""}
    assert texts(listed(path, columns=["audio=clip"], max_member_bytes=100)) == {"a/1": "<too large>"}
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(shardtts.Error, match=r"cannot read .*a\.parquet as Parquet"):
        listed(path)
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(shardtts.Error, match=r"\[parquet\]"):
        listed(path)


def test_a_listing_may_name_audio_by_url(tmp_path):
    write_wav(tmp_path / "far/a.wav")
    with FaultyServer(tmp_path / "far") as server:
        (tmp_path / "list.txt").write_text("".join(f"{server.endpoint}/bucket/{name}.wav|Hi.\n" for name in "ab"))
        pack(tmp_path / "list.txt", tmp_path / "out", max_rejected=1)
    assert np.array_equal(shardtts.Dataset(tmp_path / "out")["bucket/a"]["audio"] * 32768, voice(1))
    assert rejects(tmp_path / "out")["bucket/b"].startswith("missing audio")
