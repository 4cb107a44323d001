"""How fast the workers feed a model that costs nothing: python -m benchmarks.feed [--device cuda:0]

The model gets each clip's audio and mel, in a process of its own as on a GPU, and returns the time. The processor
time of that process gives the most that any number of cores could feed it.
"""

import os
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

import fire
import numpy as np

import shardtts
from benchmarks.corpus import grow_corpus
from shardtts.building.executors.pool import available_cores
from shardtts.corpus.combine import read_rows
from shardtts.models.devices import CPU_AS_GPU

_RATE = 16000  # Not the corpus's, so the workers resample, as they do for most models.
_CLIPS_PER_WORKER, _HOURS_PER_WORKER = 800, 1.5


def clock():
    return lambda batch: [np.array([time.monotonic(), time.process_time()])] * len(batch["audio"])


def feed_rates(corpus: Sequence[shardtts.Utterance], device: str, workers: int) -> np.ndarray:
    """Seconds of audio for each second that passes, and for each of the model process's processor time.

    Both are over the second half of the clips, which leaves out the start-up.
    """
    keys = {"fed.factory": "benchmarks.feed:clock", "fed.needs": ["audio", "mel"], "audio.sample_rate": _RATE}
    with tempfile.TemporaryDirectory() as out:
        shardtts.pack_corpus(corpus, out, fields=["fed"], overrides=keys, val=0, device=device, workers=workers)
        fed = np.array(sorted((*item["fed"], item["num_samples"] / _RATE) for item in shardtts.Dataset(out)))
    clocks, seconds = fed[:, :2], fed[:, 2]
    middle = clocks[len(clocks) // 2]
    is_later = clocks[:, 0] > middle[0]
    return seconds[is_later].sum() / (clocks[-1] - middle) if is_later.any() else np.full(2, np.nan)


def compare(corpus: Sequence[shardtts.Utterance], device: str, core_counts: Iterable[int]) -> None:
    """The whole command is confined to so many cores, and has a worker for each."""
    print(f"A model that costs nothing, on {device}, in seconds of audio a second")
    all_cores = sorted(os.sched_getaffinity(0))
    for count in sorted(set(core_counts)):
        os.sched_setaffinity(0, all_cores[:count])
        rate, ceiling = feed_rates(corpus[: _CLIPS_PER_WORKER * count], device, count)
        print(f"  {count:3} cores feed {rate:6.0f}; one core of its process takes in {ceiling:6.0f}", flush=True)
    os.sched_setaffinity(0, all_cores)


def main(device: str = CPU_AS_GPU) -> None:
    cores = available_cores()
    with tempfile.TemporaryDirectory() as name:
        print(grow_corpus(Path(name), _HOURS_PER_WORKER * cores))
        corpus = [row for row in read_rows(Path(name)) if isinstance(row, shardtts.Utterance)]
        compare(corpus, device, [*(2**power for power in range(cores.bit_length())), cores])


if __name__ == "__main__":
    fire.Fire(main)
