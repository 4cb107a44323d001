"""Tars that shardtts wrote, read as a corpus."""

import json
import shutil

import msgpack
import pytest

import shardtts
from shardtts.format.members import encode_meta
from shardtts.maintenance.plain import export_plain
from tests.archives import write_tar
from tests.corpora import RATE, pack, tar_bytes, tar_paths, write_wav
from tests.corpus.test_archives import flac
from tests.listings import listed, notices, texts
from tests.servers import FaultyServer

# Each has values that a listing's reader would tidy, or labels that it would give a role.
DESCRIPTIONS = [
    {"id": "book 1/ch.2@0.500", "text": " Two\nlines. ", "speaker": "7.0", "language": "English", "split": "train"},
    {"id": "长" * 40, "text": "你好。", "speaker": "李", "language": "zh", "split": "train"},
    {"id": "roles", "labels": {"text": "Raw.", "start": 1.5, "duration": 2, "key": "C", "note": ""}, "split": "val"},
    {"id": "types", "labels": {"snr": 31.5, "take": 3, "clean": True, "code": "007"}, "split": "test-clean"},
    {"id": "held", "split": "holdout"},
    {"id": "extra", "split": "train_extra"},
]


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shards")
    corpus = [
        shardtts.Utterance(audio=write_wav(folder / f"{seed}.wav", 0.5, seed), **description)
        for seed, description in enumerate(DESCRIPTIONS)
    ]
    pack(corpus, folder / "out", fields=["audio", "mel"])
    return folder / "out"


@pytest.fixture
def exported(dataset, tmp_path):
    export_plain(dataset, tmp_path / "plain")
    return tmp_path / "plain"


def test_a_plain_copy_packs_into_the_same_tars(dataset, exported, tmp_path):
    pack(exported, tmp_path / "again", fields=["audio", "mel"])
    assert tar_bytes(tmp_path / "again") == tar_bytes(dataset)


def test_a_datasets_own_shards_pack_into_the_same_tars(dataset, tmp_path):
    pack(tar_paths(dataset), tmp_path / "from-files", fields=["audio", "mel"])
    with FaultyServer(dataset) as server:
        urls = [f"{server.endpoint}/bucket/{path.name}?token=secret" for path in tar_paths(dataset)]
        pack(urls, tmp_path / "from-urls", fields=["audio", "mel"])
    assert tar_bytes(tmp_path / "from-files") == tar_bytes(tmp_path / "from-urls") == tar_bytes(dataset)


def test_flags_fill_in_only_what_the_tars_do_not_name(exported):
    rows = {row.id: row for row in listed(exported, speaker="ana", language="German", encoding="cp1252")}
    assert (rows["held"].speaker, rows["held"].language) == ("ana", "de")
    named = rows["长" * 40]
    assert (named.speaker, named.language, named.text) == ("李", "zh", "你好。")


def test_without_a_train_shard_names_tell_no_split(exported, tmp_path):
    assert [(row.id, row.split) for row in listed(exported / "val-000000.tar")] == [("roles", None)]
    for folder, name in {"train": "holdout", "dev": "val"}.items():
        (tmp_path / "renamed" / folder).mkdir(parents=True)
        shutil.copy(exported / f"{name}-000000.tar", tmp_path / "renamed" / folder / "shard-000000.tar")
    assert [(row.id, row.split) for row in listed(tmp_path / "renamed")] == [("held", "train"), ("roles", "val")]


def test_another_programs_tars_are_read_by_their_keys_and_usual_splits(tmp_path):
    for name in ("train", "extra"):
        meta = msgpack.packb({"id": 1, "samples": b"\0"})
        members = [(f"{name}.flac", flac(0)), (f"{name}.txt", b"Hi."), (f"{name}.meta.mp", meta)]
        write_tar(tmp_path / f"{name}-000000.tar", members)
    assert [(row.id, row.split) for row in listed(tmp_path)] == [("train", "train"), ("extra", None)]
    assert "members that end in .meta.mp are not used" in notices(tmp_path)


def test_a_faulty_utterance_is_left_out_with_its_cause(tmp_path):
    def meta(name, **labels):
        return encode_meta(f"id.{name}", "ana", "en", RATE, 1, labels)

    listed_labels = msgpack.packb({"id": "id.list", "speaker": "", "language": "", "labels": json.dumps([1])})
    members = [(f"{key}.flac", flac(0)) for key in ("good", "cut", "large", "list", "latin")]
    members += [("good.meta.mp", meta("good")), ("good.txt", b"Hi."), ("mute.meta.mp", meta("mute"))]
    members += [("cut.meta.mp", meta("cut")[:-3]), ("large.meta.mp", meta("large", note="x" * 200))]
    members += [("list.meta.mp", listed_labels), ("latin.meta.mp", meta("latin")), ("latin.txt", b"Caf\xe9")]
    rows = listed(write_tar(tmp_path / "a.tar", members), max_line_chars=200)
    assert texts(rows) == {
        "id.good": "Hi.",
        "id.mute": "<missing audio>",
        "cut": "<malformed row>",
        "large": "<too large>",
        "id.list": "<malformed row>",
        "id.latin": "<bad text>",
    }
    assert rows[1].source.endswith("a.tar:cut.flac")
    assert "its .meta.mp is not MessagePack" in str(rows[1].reason)
