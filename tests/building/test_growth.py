"""Appends and layers fit whatever the dataset was made from, and cost in proportion to what they add."""

import dataclasses
import os
import shutil
from collections import Counter

import numpy as np
import pytest

import shardtts
from shardtts.building.output.labels import MAX_LABEL_NAMES
from shardtts.building.worker import evaluate
from shardtts.fields.builtin import prior
from shardtts.format.versions import read_version
from shardtts.storage import LocalStore, open_store
from tests.corpora import add, pack, rejects, write_wav
from tests.in_process import run, values_of
from tests.release.pinned import FIXTURES

TINY = {"audio.sample_rate": 2000, "stft.n_fft": 128, "stft.window_samples": 128, "stft.hop_samples": 64}
TINY |= {"mel.bands": 6}
LETTERS = {"tokens.phonemizer": "none", "tokens.symbols": "corpus"}


@pytest.fixture
def speech(tmp_path):
    def utterances(numbers, text="a cab", seconds=0.5, **columns):
        paths = {number: write_wav(tmp_path / f"wavs/{number}.wav", seconds, number) for number in numbers}
        return [shardtts.Utterance(id=f"u{number}", audio=path, text=text, **columns) for number, path in paths.items()]

    return utterances


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def index_reads(monkeypatch):
    """How often each index is read whole."""
    reads, read = Counter(), LocalStore.read

    def counting(store, name):
        if name.endswith(".idx"):
            reads[name] += 1
        return read(store, name)

    monkeypatch.setattr(LocalStore, "read", counting)
    return reads


def pack_tiny(corpus, out, fields, keys=None, **options):
    return pack(corpus, out, "vits", fields=fields, overrides=TINY | LETTERS | (keys or {}), **options)


def append(corpus, out, recipe=None, **options):
    return pack(corpus, out, recipe, append=True, **options)


def spelt(out, utterance_id):
    return shardtts.Tokenizer.from_dataset(out).decode(shardtts.Dataset(out)[utterance_id]["tokens"])


def test_parts_with_small_shards_reuse_a_field_that_was_computed_ahead(speech, out):
    corpus = speech(range(24))
    shardtts.precompute_field("mel", corpus, out, overrides=TINY, workers=0)
    for part in ("0/2", "1/2", None):
        assert "mel" not in pack_tiny(corpus, out, ["audio", "mel"], shard_hours=1 / 3600, part=part).computed
    assert len(read_version(open_store(out)).shards) > 8


def test_a_part_reads_few_of_the_indexes(speech, out, index_reads):
    corpus = speech(range(80))
    pack_tiny(corpus, out, ["audio", "mel"], shard_hours=1 / 3600)
    earlier = {path.name for path in out.glob("*.idx")}
    index_reads.clear()

    result = pack_tiny(corpus, out, ["audio", "mel", "mulaw"], shard_hours=2 / 3600, part="3/10")

    assert "mel" not in result.computed
    assert 0 < len(earlier & index_reads.keys()) < len(earlier) / 3


@pytest.mark.parametrize("stores_prior", [False, True])
def test_a_layer_of_tokens_learns_the_letters_of_an_append(speech, out, stores_prior):
    first, second = speech(range(4)), speech(range(4, 6), "fox")
    pack_tiny(first, out, ["audio", "mel"])
    add("tokens", out, phonemizer="none", symbols="corpus")
    if stores_prior:
        add("prior", out)
    symbols = shardtts.Dataset(out).vocabularies["tokens"]

    append(second, out, overrides={"tokens.symbols": "corpus"})

    assert shardtts.Dataset(out).vocabularies["tokens"] == [*symbols, "f", "o", "x"]
    assert (spelt(out, "u0"), spelt(out, "u5")) == ("a cab", "fox")
    item = shardtts.Dataset(out, fields=["tokens", "prior"])["u5"]
    assert len(item["tokens"]) in item["prior"].shape
    values = values_of(out)
    assert pack_tiny(first + second, out, ["audio", "mel"]).computed == {}
    assert values_of(out) == values


def test_tokens_in_the_shards_learn_letters_under_a_derived_prior(speech, out):
    first, second = speech(range(4)), speech(range(4, 6), "fox")
    pack_tiny(first, out, ["audio", "tokens", "prior"])
    append(second, out, overrides={"tokens.symbols": "corpus"})
    assert spelt(out, "u5") == "fox"
    values = values_of(out)
    assert "prior" in values["u5"]
    pack_tiny(first + second, out, ["audio", "tokens", "prior"])
    assert values_of(out) == values


@pytest.mark.parametrize("recipe", [None, "tacotron2"])
def test_a_layer_from_another_recipe_is_appended_to(speech, out, recipe):
    pack(speech(range(4)), out, "vits", fields=["audio", "mel"])
    add("tokens", out, "tacotron2")
    append(speech([4]), out, recipe)
    data = shardtts.Dataset(out)
    assert data["u4"]["tokens"].tolist() == data["u0"]["tokens"].tolist()
    assert data["u4"]["mel"].shape == data["u0"]["mel"].shape


def test_a_dataset_of_layers_alone_is_appended_to(speech, out, tmp_path):
    first, second = speech(range(4)), speech([4])
    pack_tiny(first, out, ["audio"])
    add("mel", out)
    run(f"drop {out} audio --workers 0")
    append(second, out)
    pack_tiny(first + second, tmp_path / "at_once", ["mel"])
    assert values_of(out) == values_of(tmp_path / "at_once")


def test_units_that_were_merged_into_the_shards_are_appended_to(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURES, tmp_path / "copy"))
    shutil.copytree("own", "merged")
    run("merge merged --fields codes,ssl --workers 0")
    for dataset in ("own", "merged"):
        run(f"pack corpora/second {dataset} --append --recipe recipes/own.toml --max_rejected 0.5 --workers 0")
    assert "codes" in values_of("merged")["b00"]
    assert values_of("merged") == values_of("own")


def test_a_known_clip_that_is_absent_is_missing_until_it_is_back(speech, out, tmp_path):
    corpus = speech(range(12))
    pack_tiny(corpus[:10], out, ["audio"])
    corpus[0].audio.rename(tmp_path / "away.wav")
    assert append(corpus, out).rejected == {"missing audio": 1}
    (tmp_path / "away.wav").rename(corpus[0].audio)
    assert append(corpus, out).rejected == {}
    assert rejects(out) == {}
    assert len(shardtts.Dataset(out)) == 12


def test_known_clips_that_have_moved_are_decoded_by_the_workers(speech, out, tmp_path, monkeypatch):
    corpus = speech(range(8))
    pack_tiny(corpus, out, ["audio"])
    (tmp_path / "wavs").rename(tmp_path / "moved")
    write_wav(tmp_path / "moved/3.wav", 0.5, seed=99)
    moved = [dataclasses.replace(each, audio=tmp_path / "moved" / each.audio.name) for each in corpus]
    monkeypatch.setattr(evaluate, "decode", None)  # Only in this process.

    result = append(moved, out, workers=1, max_rejected=0.5)

    assert result.computed == {"audio": 8}
    assert rejects(out) == {"u3": "duplicate id: the dataset has it with other audio"}


def test_appends_and_layers_read_indexes_in_proportion_to_their_shards(speech, out, index_reads):
    pack_tiny(speech(range(20)), out, ["audio"], shard_hours=1 / 3600)
    add("mulaw", out)
    for number in range(20, 50):
        earlier = {str(path.relative_to(out)) for path in out.rglob("*.idx")}
        index_reads.clear()
        append(speech([number]), out)
        assert earlier.isdisjoint(index_reads)
        assert 0 < index_reads.total() <= 4

    index_reads.clear()
    add("mel", out)
    assert index_reads.total() <= 2 * len(read_version(open_store(out)).shards)


@pytest.mark.parametrize("is_stored", [False, True])
@pytest.mark.parametrize("appends", [False, True])
def test_a_prior_over_the_limit_is_rejected_when_packing(speech, out, monkeypatch, is_stored, appends):
    monkeypatch.setattr(prior, "MAX_PRIOR_CELLS", 1000)
    short, long = speech(range(10)), speech([10], "a cab " * 4, seconds=3)
    result = pack_tiny(
        short if appends else short + long, out, ["audio", "tokens", "prior"], {"prior.store": is_stored}
    )
    if appends:
        result = append(speech(range(11, 21)) + long, out)
    assert result.rejected == {"too large": 1}
    assert "over the limit of 1,000" in rejects(out)["u10"]


def test_a_prior_over_the_limit_is_not_computed_for_a_reader(speech, out):
    pack_tiny(speech([0], "a cab " * 100_000, seconds=10), out, ["audio", "tokens"], {"limits.frame_per_token": False})
    with pytest.raises(shardtts.Error, match=r"'u0'.*over the limit of 100,000,000"):
        shardtts.Dataset(out, fields=["prior"])["u0"]


def test_too_many_names_of_labels_are_refused_over_several_appends_too(speech, out):
    def labelled(number, count):
        return speech([number], labels={f"n{number}_{each}": each for each in range(count)})

    with pytest.raises(shardtts.Error, match="over 2,000 names of labels"):
        pack_tiny(labelled(0, MAX_LABEL_NAMES + 1), out, ["audio"])
    pack_tiny(labelled(0, MAX_LABEL_NAMES), out, ["audio"])
    with pytest.raises(shardtts.Error, match="over 2,000 names of labels"):
        append(labelled(1, 1), out)


@pytest.mark.parametrize(
    "later",
    [
        {"snr": 2.5, "mood": "glad"},
        {"room": "hall", "year": 1999},
        {"mood": "angry"},  # It sorts first, so every code moves.
        {"mood": 7},
        {"snr": "n/a", "clean": "unsure"},
        {},
    ],
)
def test_an_appended_table_is_the_one_that_its_indexes_give(speech, out, register_field, later):
    @register_field("peak")
    class Peak(shardtts.Field):
        def compute(self, audio):
            return np.abs(audio).max()

    first = speech([0], labels={"snr": 1, "mood": "calm", "clean": True}) + speech([1], labels={"snr": 1.0})
    pack_tiny(first + speech([2]), out, ["audio", "peak"])
    add("mel", out)
    append(speech([3], labels=later, speaker="new") + speech([4]), out)
    append(speech([5], labels={"mood": "10"}), out)
    tables = [out / name for name in read_version(open_store(out)).file_sizes() if "table-" in name]
    contents = [table.read_bytes() for table in tables]

    for table in tables:
        os.remove(table)
    run(f"mend {out} --workers 0")

    assert [table.read_bytes() for table in tables] == contents
