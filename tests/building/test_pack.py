"""What `pack` promises: the same bytes, nothing stale, nothing redone, nothing lost."""

import os
import shutil

import numpy as np
import pytest

import shardtts
from tests.corpora import (
    ALL_FIELDS,
    content_of,
    flip_byte,
    make_corpus,
    manifest,
    pack,
    read_rows,
    rejects,
    snapshot,
    tar_bytes,
    tar_paths,
    write_rows,
    write_wav,
)

SHARDED = {"fields": ["audio", "tokens", "mel", "mulaw"], "shard_hours": 10 / 3600}


@pytest.fixture
def built(tmp_path):
    """A corpus of 24 clips and its dataset, both free to change."""
    corpus = make_corpus(tmp_path / "corpus", 24)
    assert pack(corpus, tmp_path / "out", **SHARDED).computed == dict.fromkeys(SHARDED["fields"], 24)
    return corpus, tmp_path / "out"


def assert_equals_a_clean_build(corpus, out, **options):
    pack(corpus, clean := out.with_name("clean"), **options)
    assert tar_bytes(out) == tar_bytes(clean)
    assert content_of(out) == content_of(clean)


@pytest.mark.parametrize("workers", [1, 3])
def test_bytes_depend_on_neither_workers_nor_place_nor_order(corpus, packed, tmp_path, workers):
    moved = shutil.copytree(corpus, tmp_path / "elsewhere", copy_function=shutil.copy)
    write_rows(moved / "metadata.jsonl", read_rows(moved / "metadata.jsonl")[::-1])
    pack(moved, tmp_path / "out", fields=ALL_FIELDS[::-1], val=6, shard_hours=20 / 3600, workers=workers)
    assert len(tar_paths(packed)) > 3
    assert tar_bytes(tmp_path / "out") == tar_bytes(packed)
    assert content_of(tmp_path / "out") == content_of(packed)


def test_a_rerun_with_nothing_changed_does_nothing(built):
    corpus, out = built
    before = snapshot(out)
    assert pack(corpus, out, **SHARDED).computed == {}
    assert snapshot(out) == before


def test_a_new_hop_recomputes_only_the_mel(built):
    options = {**SHARDED, "overrides": {"stft.hop_samples": 128}}
    result = pack(*built, **options)
    assert result.computed == {"mel": 24}
    assert "superseded tar" in result.notices[-1]
    assert_equals_a_clean_build(*built, **options)


def test_an_edited_transcript_recomputes_only_its_tokens(built):
    corpus, out = built
    before, rows = set(tar_paths(out)), read_rows(corpus / "metadata.jsonl")
    rows[5]["text"] = "New."
    write_rows(corpus / "metadata.jsonl", rows)
    assert pack(corpus, out, **SHARDED).computed == {"tokens": 1}
    assert len(set(tar_paths(out)) - before) == 1
    assert_equals_a_clean_build(corpus, out, **SHARDED)


def test_a_replaced_file_is_noticed_even_with_its_old_size_and_date(built):
    corpus, out = built
    path = corpus / "wavs/u007.wav"
    stat = path.stat()
    flip_byte(path, 1001)
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert pack(corpus, out, **SHARDED).computed == {"audio": 1, "mel": 1, "mulaw": 1}
    assert_equals_a_clean_build(corpus, out, **SHARDED)


def test_a_touched_file_is_only_decoded(built):
    corpus, out = built
    before = tar_bytes(out)
    (corpus / "wavs/u007.wav").touch()
    assert pack(corpus, out, **SHARDED).computed == {"audio": 1}
    assert tar_bytes(out) == before


def test_new_splits_and_shards_recompute_nothing(built):
    options = {**SHARDED, "val": 5, "shard_hours": 4 / 3600}
    assert pack(*built, **options).computed == {}
    assert_equals_a_clean_build(*built, **options)


def test_new_limits_apply_to_reused_work(built):
    options = {**SHARDED, "overrides": {"limits.max_seconds": 1.5}, "max_rejected": 1}
    assert pack(*built, **options).rejected["too long"] > 0
    assert_equals_a_clean_build(*built, **options)


def test_a_damaged_member_is_not_reused(built):
    corpus, out = built
    flip_byte(tar_paths(out)[0], 4000)
    options = {**SHARDED, "val": 0, "shard_hours": 1}
    assert pack(corpus, out, **options).computed == {"mel": 1}
    assert_equals_a_clean_build(corpus, out, **options)


@pytest.mark.parametrize("pattern", ["train-000001-*.tar", "train-000001-*.idx", "table-*"])
@pytest.mark.parametrize("harm", [lambda path: path.unlink(), lambda path: os.truncate(path, 700)])
def test_a_rerun_restores_a_lost_or_cut_file(built, pattern, harm):
    corpus, out = built
    (path,) = out.glob(pattern)
    content = path.read_bytes()
    harm(path)
    pack(corpus, out, **SHARDED)
    assert path.read_bytes() == content


def test_an_open_dataset_is_not_disturbed_by_a_new_pack(built):
    corpus, out = built
    earlier = shardtts.Dataset(out)
    pack(corpus, out, **SHARDED, overrides={"mel.bands": 40})
    assert {len(item["mel"]) for item in earlier} == {80}
    assert {len(item["mel"]) for item in shardtts.Dataset(out)} == {40}


def test_too_many_rejects_publish_nothing_and_keep_the_work(tmp_path):
    corpus, out = make_corpus(tmp_path / "corpus", 10), tmp_path / "out"
    for number in range(3):
        (corpus / f"wavs/u00{number}.wav").unlink()
    with pytest.raises(shardtts.Error, match=r"(?s)3 of 10 .*--max_rejected 0\.2.*3 x missing audio.*jsonl:1"):
        pack(corpus, out, max_rejected=0.2)
    assert not (out / "manifest.json").exists()
    assert sorted(rejects(out)) == ["u000", "u001", "u002"]

    result = pack(corpus, out, max_rejected=0.3)
    assert (result.computed, result.utterances, result.rejected) == ({}, 7, {"missing audio": 3})

    write_wav(corpus / "wavs/u000.wav")
    assert pack(corpus, out, max_rejected=0.3).computed == {"audio": 1, "tokens": 1, "mel": 1}
    assert sorted(rejects(out)) == ["u001", "u002"]


def test_rejects_are_tried_again_on_request(tmp_path, register_field):
    @register_field("side")
    class Side(shardtts.Field):
        def compute(self, id):
            if id == "u001" and not (tmp_path / "found").exists():
                raise shardtts.Rejected("no side file")
            return 1

    options = {"fields": ["side"], "max_rejected": 1}
    assert pack(make_corpus(tmp_path, 3), tmp_path / "out", **options).rejected == {"no side file": 1}
    (tmp_path / "found").touch()
    result = pack(tmp_path, tmp_path / "out", **options, retry_rejected=True)
    assert (result.rejected, result.computed["side"]) == ({}, 1)


def test_what_the_earlier_dataset_had_more_is_named(built):
    corpus, out = built
    write_rows(corpus / "metadata.jsonl", read_rows(corpus / "metadata.jsonl")[4:])
    assert pack(corpus, out, fields=["audio", "mel"]).notices[2:4] == [
        "the earlier dataset also had mulaw, tokens",
        "4 of the earlier dataset's 24 utterances are not in this one",
    ]


def test_a_speaker_whose_clips_are_all_rejected_keeps_a_place(tmp_path):
    audio = write_wav(tmp_path / "a.wav")
    corpus = [shardtts.Utterance(id=name, audio=audio if name != "1" else "gone.wav", speaker=name) for name in "012"]
    pack(corpus, tmp_path / "out", fields=["audio"], max_rejected=1)
    assert shardtts.Dataset(tmp_path / "out")["2"]["speaker_id"] == 2


def test_a_dataset_is_never_empty(tmp_path):
    with pytest.raises(shardtts.Error, match="1 of 1 utterances were rejected"):
        pack([shardtts.Utterance(id="a", audio=tmp_path / "gone.wav", text="A")], tmp_path / "out", max_rejected=1)


def test_a_split_with_only_rejects_leaves_no_empty_tar(tmp_path):
    good = shardtts.Utterance(id="a", audio=write_wav(tmp_path / "a.wav"), text="A")
    bad = shardtts.Utterance(id="b", audio=tmp_path / "gone.wav", split="val")
    pack([good, bad], tmp_path / "out", max_rejected=1)
    assert list((tmp_path / "out").glob("*.tar")) == tar_paths(tmp_path / "out", "train")
    assert list(manifest(tmp_path / "out")["splits"]) == ["train"]


@pytest.mark.parametrize("name", ["notes.txt", "manifest.json", "rejected.jsonl", "train-000000.tar", "layers/a.psd"])
def test_a_folder_of_other_files_is_not_touched(corpus, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text('{"mine": true}')
    before = snapshot(tmp_path)
    with pytest.raises(shardtts.StorageError, match="holds other files"):
        pack(corpus, tmp_path)
    assert snapshot(tmp_path) == before


def test_a_share_is_held_out_by_a_stable_hash(tmp_path):
    audio = write_wav(tmp_path / "a.wav", 0.1)
    corpus = [shardtts.Utterance(id=f"u{number}", audio=audio) for number in range(400)]
    held_out = []
    for count in (200, 400):
        pack(corpus[:count], tmp_path / str(count), fields=["audio"], val=0.2)
        held_out.append(set(shardtts.Dataset(tmp_path / str(count), "val").ids))
    assert 55 < len(held_out[1]) < 105
    assert held_out[0] == {name for name in held_out[1] if int(name[1:]) < 200}


def test_a_count_or_whole_speakers_can_be_held_out(corpus, packed, tmp_path):
    assert [len(shardtts.Dataset(packed, split)) for split in ("train", "val", None)] == [54, 6, 60]
    pack(corpus, tmp_path, fields=["audio"], val=1, val_by="speaker")
    train, val = ({item["speaker"] for item in shardtts.Dataset(tmp_path, split)} for split in ("train", "val"))
    assert (len(train), len(val), train & val) == (2, 1, set())


def test_speaker_ids_count_as_numbers_and_never_move(tmp_path):
    audio = write_wav(tmp_path / "a.wav", 0.1)

    def speakers_after_packing(names):
        pack(
            [shardtts.Utterance(id=name, audio=audio, speaker=name) for name in names],
            tmp_path / "out",
            fields=["audio"],
        )
        return shardtts.Dataset(tmp_path / "out").speakers

    numbered = {str(number): number for number in range(20)}
    assert speakers_after_packing(sorted(numbered)) == numbered
    assert speakers_after_packing(["!new", "10"]) == {**numbered, "!new": 20}
    assert shardtts.Dataset(tmp_path / "out")["10"]["speaker_id"] == 10


def test_stored_and_derived_fields_are_equal(corpus, packed, tmp_path):
    flipped = {"linear.store": True, "prior.store": True, "mulaw.store": False, "quantized.store": False}
    pack(corpus, tmp_path, fields=ALL_FIELDS, overrides=flipped)
    for name in ("linear", "prior", "mulaw", "quantized"):
        assert (manifest(packed)["fields"][name]["suffix"] is None) != (
            manifest(tmp_path)["fields"][name]["suffix"] is None
        )
    other = shardtts.Dataset(packed)
    for item in shardtts.Dataset(tmp_path):
        for name in ALL_FIELDS:
            np.testing.assert_array_equal(item[name], other[item["id"]][name], strict=True)


def test_a_field_is_stored_when_its_inputs_are_not(corpus, packed, tmp_path):
    pack(corpus, tmp_path, fields=["linear", "prior"])
    item, whole = shardtts.Dataset(tmp_path)["u003"], shardtts.Dataset(packed)["u003"]
    assert "audio" not in item
    assert np.array_equal(item["linear"], whole["linear"])
    assert np.array_equal(item["prior"], whole["prior"])


def test_float16_on_request(corpus, packed, tmp_path):
    pack(
        corpus,
        tmp_path,
        fields=["audio", "mel", "linear"],
        overrides={"mel.dtype": "float16", "linear.dtype": "float16"},
    )
    for name in ("mel", "linear"):
        expected = shardtts.Dataset(packed)["u003"][name].astype(np.float16)
        np.testing.assert_array_equal(shardtts.Dataset(tmp_path)["u003"][name], expected, strict=True)
