"""The benchmarks that reach inside the package still run, at a small size. Nothing is timed."""

import numpy as np
import pytest

import shardtts
from benchmarks import batches, blocks, scale, sequences
from benchmarks.corpus import ljspeech_durations
from benchmarks.peers import packer


@pytest.mark.parametrize("epochs_of", [batches.our_epochs, batches.lhotse_epochs])
def test_both_samplers_are_judged_on_whole_epochs(epochs_of):
    seconds, epochs = epochs_of(ljspeech_durations()[:1500])
    assert [sorted(np.concatenate(epoch)) for epoch in epochs] == [list(range(len(seconds)))] * 2


def test_shards_that_are_drawn_in_blocks_have_every_row_once_and_fewer_speakers():
    seconds = ljspeech_durations()[:6000]
    by_clip, in_blocks = (blocks.shards_of(seconds, blocks.SOURCES[name]) for name in ("by clip", "row groups of 100"))
    assert sorted(np.concatenate(in_blocks)) == list(range(6000))
    assert blocks.mean_speakers(in_blocks) < blocks.mean_speakers(by_clip)


def test_the_synthetic_dataset_loads(tmp_path):
    scale.synthetic_dataset(tmp_path, 4400)
    assert len(shardtts.Dataset(tmp_path / "out")) == 4400
    assert next(iter(shardtts.Loader(tmp_path / "out", rank=1, world_size=4)))["mel"].shape[1] == 80
    packed = shardtts.Loader(tmp_path / "out", rank=1, world_size=4, **scale.LOADERS["packed"])
    next(iter(packed))
    assert packed.stats.tokens == pytest.approx(sequences.MAX_TOKENS, rel=0.02)


def test_the_plain_packer_is_judged_on_the_same_sequences(tmp_path):
    dataset = sequences.pack_codes(tmp_path / "out", 5, voices=1)  # They make one row, however they are packed.
    assert sequences.plain_packers_fill(dataset) == sequences.fill(dataset, collate=sequences.PLAIN, packing=True)


@pytest.mark.slow
def test_the_gpu_benchmark_runs_a_packed_field_and_one_of_segments(capsys):
    """`make cuda DEVICE=cpu:0` rehearses all the others."""
    from benchmarks.cuda.__main__ import main

    models = ["hubert_units", "segment_language"]
    main(device="cpu:0", models=models, workers=0)
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert [row[0] for row in rows if row[0] in models and float(row[2]) > 0] == models


def test_the_peer_makes_the_same_packed_rows(tmp_path):
    dataset = sequences.pack_codes(tmp_path / "out", 1, voices=1)
    packer.write_shards(shardtts.Dataset(dataset), tmp_path / "shards")
    [ours] = shardtts.Loader(dataset, collate=sequences.PLAIN, max_tokens=sequences.MAX_TOKENS, packing=True)
    [theirs] = packer.loader(tmp_path / "shards", sequences.MAX_TOKENS, sequences.CODEBOOKS, sequences.CLASSES, 0)
    assert {name: row.tolist() for name, row in theirs.items()} == {name: ours[name].tolist() for name in theirs}
