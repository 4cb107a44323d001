"""How fast the workers feed a model that costs nothing: python -m benchmarks.feed [--hours H] [--device cuda:0]

The model gets each clip's audio and mel, in a process of its own as on a GPU, and returns the time.
"""

import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import fire
import numpy as np

import shardtts
from benchmarks.corpus import grow_corpus
from shardtts.building.executors.pool import available_cores
from shardtts.models.devices import CPU_AS_GPU

_RATE = 16000  # Not the corpus's, so the workers resample, as they do for most models.


def clock():
    return lambda batch: [np.array([time.monotonic()])] * len(batch["audio"])


def feed_rate(corpus: Path, device: str, workers: int) -> float:
    """Seconds of audio a second, over the second half of the clips, which leaves out the start-up."""
    keys = {"fed.factory": "benchmarks.feed:clock", "fed.needs": ["audio", "mel"], "audio.sample_rate": _RATE}
    with tempfile.TemporaryDirectory() as out:
        shardtts.pack_corpus(corpus, out, fields=["fed"], overrides=keys, val=0, device=device, workers=workers)
        fed = sorted((item["fed"][0], item["num_samples"] / _RATE) for item in shardtts.Dataset(out))
    middle, end = fed[len(fed) // 2][0], fed[-1][0]
    return sum(seconds for when, seconds in fed if when > middle) / (end - middle) if end > middle else np.nan


def compare(corpus: Path, device: str, worker_counts: Iterable[int]) -> None:
    print(f"A model that costs nothing, on {device}, with {available_cores()} cores")
    for workers in sorted(set(worker_counts)):
        print(f"  {workers:3} workers {feed_rate(corpus, device, workers):8.0f} seconds of audio a second", flush=True)


def main(hours: float | None = None, device: str = CPU_AS_GPU) -> None:
    cores = available_cores()
    with tempfile.TemporaryDirectory() as name:
        print(grow_corpus(Path(name), hours or 1.5 * cores))
        compare(Path(name), device, [*(2**power for power in range(cores.bit_length())), cores])


if __name__ == "__main__":
    fire.Fire(main)
