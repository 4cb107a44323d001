"""A worker reads the stretch that was asked for, or names the file."""

import os

import numpy as np
import pytest
import soundfile

from shardtts.errors import CorpusError
from shardtts.fields.builtin.pretrained import Ssl
from shardtts.segmenting.listening import batches_of
from shardtts.segmenting.worker import Worker, start_workers


@pytest.fixture
def worker():
    worker = Worker(threads=1, device="cpu")
    yield worker
    worker.close()


def write_noise(path):
    soundfile.write(path, np.random.default_rng(0).uniform(-0.5, 0.5, 4 * 16000), 16000)
    return path


@pytest.mark.parametrize("suffix", ["wav", "flac", "mp3", "ogg"])
@pytest.mark.parametrize("span", [(0, 100), (-50, 100), (150, 250)])
def test_a_stretch_is_the_same_whatever_was_read_before(worker, tmp_path, suffix, span):
    path = write_noise(tmp_path / f"a.{suffix}")
    first = worker._read(path, span)
    worker._read(path, (200, 300))
    assert first.any()
    assert np.array_equal(worker._read(path, span), first)


@pytest.mark.parametrize("suffix", ["wav", "flac", "mp3"])
def test_a_file_that_was_cut_short_is_named(worker, tmp_path, suffix):
    path = write_noise(tmp_path / f"a.{suffix}")
    os.truncate(path, path.stat().st_size // 2)
    with pytest.raises(CorpusError, match=f"cannot use .*a.{suffix}"):
        worker._read(path, (0, 400))


@pytest.mark.parametrize("workers", [0, pytest.param(2, marks=pytest.mark.slow)])
def test_a_gpu_gives_each_stretch_in_its_turn_what_the_cpu_does(worker, model, tmp_path, workers):
    field, spans = Ssl(model=str(model("hubert"))), [(0, 50), (100, 400), (20, 130)]
    arguments = (write_noise(tmp_path / "a.wav"), field, spans, [()] * len(spans))
    with start_workers(workers, ["cpu:0"]) as submit:
        found = submit(Worker.outputs, *arguments).result()
    for value, expected in zip(found, worker.outputs(*arguments), strict=True):
        np.testing.assert_allclose(value, expected, atol=1e-3)


def test_short_windows_fill_a_batch_as_their_padding_does():
    spans = [(start, start + 100) for start in range(0, 5000, 1000)]
    assert list(map(len, batches_of(spans, batch_seconds=60, padded_seconds=30))) == [2, 2, 1]
    assert list(batches_of(spans, batch_seconds=60, padded_seconds=0)) == [spans]
