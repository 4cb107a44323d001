"""Padding and freshness of batches, beside Lhotse's sampler: python -m benchmarks.batches"""

import itertools
import warnings

import fire
import numpy as np
from lhotse import CutSet, MonoCut
from lhotse.dataset import DynamicBucketingSampler

from benchmarks.corpus import SAMPLE_RATE, TEST_DATA
from shardtts.epoch.plan import Batching
from shardtts.epoch.schedule import Position, Schedule
from shardtts.epoch.selection import Selection

MAX_SECONDS = 200
DURATION_LISTS = {
    "LJSpeech, first 6,550": (["ljspeech"], 6550),
    "LibriSpeech dev and test": (["librispeech_dev_clean", "librispeech_test_clean"], None),
}


def our_epochs(seconds: np.ndarray) -> tuple[np.ndarray, list[list[np.ndarray]]]:
    """The durations in the order of a dataset with 4 h shards, and two epochs of batches as positions in that."""
    shards = np.array_split(np.random.default_rng(0).permutation(seconds), round(seconds.sum() / 4 / 3600))
    seconds = np.concatenate([np.sort(shard) for shard in shards])
    lengths, starts = (seconds * SAMPLE_RATE).astype(np.uint32), np.cumsum([0, *map(len, shards[:-1])])
    selection = Selection(np.arange(len(lengths), dtype=np.uint32), lengths, starts, None)
    schedule = Schedule(selection, Batching(MAX_SECONDS * SAMPLE_RATE), seed=0, longest_first=False)
    epochs = []
    for epoch in range(2):
        rows = schedule.plan(epoch).rows
        epochs.append([rows[start:end] for start, end in schedule.steps(Position(epoch), world_size=1)[:, 0]])
    return seconds, epochs


def lhotse_epochs(seconds: np.ndarray) -> tuple[np.ndarray, list[list[np.ndarray]]]:
    seconds = np.random.default_rng(0).permutation(seconds)
    warnings.filterwarnings("ignore", ".*eagerly read CutSet")  # That costs memory, and changes no batch.
    cuts = CutSet.from_cuts(MonoCut(str(row), 0, float(length), 0) for row, length in enumerate(seconds))
    sampler = DynamicBucketingSampler(cuts, max_duration=MAX_SECONDS, num_buckets=30, shuffle=True)
    epochs = []
    for epoch in range(2):
        sampler.set_epoch(epoch)
        epochs.append([np.array([int(cut.id) for cut in batch]) for batch in sampler])
    return seconds, epochs


def batch_quality(seconds: np.ndarray, epochs: list[list[np.ndarray]]) -> str:
    padded = [len(rows) * seconds[rows].max() for rows in epochs[0]]
    mates = [{pair for rows in epoch for pair in itertools.combinations(sorted(rows), 2)} for epoch in epochs]
    return (
        f"padding {1 - seconds.sum() / sum(padded):5.1%}  fill {seconds.sum() / len(padded) / MAX_SECONDS:5.1%}  "
        f"mates again {len(mates[0] & mates[1]) / len(mates[0]):5.1%}  largest batch {max(padded):.0f} s"
    )


def main() -> None:
    if not TEST_DATA.is_dir():
        print(f"Batches are left out: they need the lists of durations in {TEST_DATA}")
        return
    for name, (lists, count) in DURATION_LISTS.items():
        seconds = np.concatenate([np.loadtxt(TEST_DATA / f"corpora/durations/{file}.txt") for file in lists])[:count]
        print(f"{name}, {MAX_SECONDS} s a batch")
        print(f"  shardtts  {batch_quality(*our_epochs(seconds))}")
        print(f"  Lhotse    {batch_quality(*lhotse_epochs(seconds))}")


if __name__ == "__main__":
    fire.Fire(main)
