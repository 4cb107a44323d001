"""An epoch is planned from lengths alone, before any audio is read. Every rank gets the same plan.

Rows are cut into runs, runs are sorted by length with some noise, that order is cut into batches, and the batches
are dealt to the ranks. Only the last step depends on the world size.
"""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardtts.errors import UsageError

Ints = NDArray[np.integer[Any]]
Key = tuple[int, ...]  # Seeds random draws. A tuple, because sums of seed and epoch would collide.

_RUNS_PER_BATCH = 8
# Six batches of noise would undo the sorting of a corpus that has only a few batches.
_MAX_SHARE_MOVED = 0.1
# Each twentieth of an epoch gets one of every twenty neighbouring steps, and so the same mix of lengths and sources.
_STRATA = 20


class Stream(IntEnum):
    """Keeps the random draws of an epoch independent of each other. Stored states rely on these values."""

    RUN_OFFSETS = 1
    TIES = 2
    NOISE = 3
    STEPS = 4
    STRATA = 5
    COPIES = 6
    UTTERANCE = 7


def uniform(count: int, *key: int) -> NDArray[np.float64]:
    """Draws from [0, 1). NumPy promises that PCG64's raw bits never change, but not what `Generator` makes of them."""
    return np.asarray((np.random.PCG64(key).random_raw(count) >> np.uint64(11)) * 2.0**-53)


@dataclass(frozen=True)
class Batching:
    """Lengths are in samples. At least one of the two caps is set."""

    max_samples: int | None  # Batch size times the cost of the longest row.
    max_rows: int | None = None
    quadratic_samples: float | None = None  # The length that costs double. None: the cost is the length.
    run_samples: int | None = None  # None: an eighth of a batch. 0: each row is a run.
    noise_batches: float = 6.0
    shuffle: bool = True

    def capacity(self, lengths: Ints) -> Ints:
        """The size of the largest batch in which each length may be the longest."""
        most = self.max_rows or len(lengths)
        if self.max_samples is None:
            return np.full(len(lengths), most)
        cost = lengths if self.quadratic_samples is None else lengths * (1 + lengths / self.quadratic_samples)
        return np.minimum(np.int64(self.max_samples) // cost, most).astype(np.int64, copy=False)

    def batch_samples(self, mean_length: float) -> float:
        """About how much audio a batch holds."""
        return min(self.max_samples or np.inf, (self.max_rows or np.inf) * mean_length)


@dataclass(frozen=True)
class Batches:
    """Batch i is `order[bounds[i] : bounds[i + 1]]`: positions in the planner's input, roughly by falling length."""

    order: Ints
    bounds: Ints


def plan_batches(
    lengths: Ints, shard_starts: Ints, batching: Batching, key: Key, copies: Ints | None = None
) -> Batches:
    """`lengths` rise within each shard, and each fits a batch alone. `shard_starts` has each shard's first position.

    `copies` says how often each row's utterance is in this epoch, if not once.
    """
    if batching.shuffle:
        order = _shuffled_order(lengths, shard_starts, batching, key, copies)
    else:
        order = np.argsort(lengths, kind="stable")
    order = order[::-1]  # Then the batch that is left partly empty has the shortest rows, not the longest.
    return Batches(order, _cut_batches(batching.capacity(lengths[order])))


def _shuffled_order(lengths: Ints, shard_starts: Ints, batching: Batching, key: Key, copies: Ints | None) -> Ints:
    total = int(lengths.sum(dtype=np.int64))
    batch_samples = batching.batch_samples(total / len(lengths))
    run_samples = int(batch_samples / _RUNS_PER_BATCH) if batching.run_samples is None else batching.run_samples
    starts = _cut_runs(lengths, shard_starts, run_samples, key)
    sizes = np.diff(starts, append=len(lengths))
    runs = np.argsort(lengths[starts + sizes - 1] + uniform(len(starts), *key, Stream.TIES), kind="stable")

    # Noise in position, not in length, keeps batches fresh on a small corpus and padding low on a large one.
    # Copies have one length, so they need more of it to stay out of each other's batches.
    crowding = 0 if copies is None else 2 * (np.maximum.reduceat(copies, starts)[runs] - 1)
    reach = np.minimum(np.maximum(batching.noise_batches, crowding) * batch_samples, _MAX_SHARE_MOVED * total)
    position = np.cumsum(np.add.reduceat(lengths, starts, dtype=np.int64)[runs])
    runs = runs[np.argsort(position + reach * (uniform(len(runs), *key, Stream.NOISE) - 0.5), kind="stable")]
    return _concatenate_ranges(starts[runs], sizes[runs])


def deal(
    bounds: Ints,
    history: Sequence[tuple[int, int]],
    world_size: int,
    key: Key | None,
    *,
    min_batches: int = 0,
    first: int | None = None,
) -> Ints:
    """The steps after `history`, as (steps, world_size, 2): where each rank's batch starts and ends in the order.

    `history` has a (world size, steps done) for each stretch of this epoch so far. With no `key` the steps are not
    shuffled. The step that holds the position `first` goes first.
    """
    spans = np.stack([bounds[:-1], bounds[1:]], axis=1)
    steps = None
    for stretch, (size, done) in enumerate([*history, (world_size, 0)]):
        if steps is None or steps.shape[1] != size:
            if steps is not None:
                spans = steps.reshape(-1, 2)
                spans, min_batches = spans[np.argsort(spans[:, 0])], 0
            steps = _split_for_ranks(spans, size, min_batches).reshape(-1, size, 2)  # Neighbours, so no rank waits.
            if key is not None:
                steps = steps[_stratified_shuffle(len(steps), (*key, stretch))]
            if first is not None:
                holds_first = ((steps[..., 0] <= first) & (first < steps[..., 1])).any(axis=1)
                steps = steps[np.argsort(~holds_first, kind="stable")]
        steps = steps[done:]
    assert steps is not None
    return steps


def _stratified_shuffle(count: int, key: Key) -> Ints:
    groups = -(-count // _STRATA)
    strata = uniform(groups * _STRATA, *key, Stream.STRATA).reshape(groups, _STRATA).argsort(axis=1, kind="stable")
    return np.argsort(strata.ravel()[:count] + uniform(count, *key, Stream.STEPS), kind="stable")


def _cut_runs(lengths: Ints, shard_starts: Ints, run_samples: int, key: Key) -> Ints:
    """The first position of each run: every `run_samples` of a shard, from a random offset."""
    if run_samples == 0:
        return np.arange(len(lengths))
    offsets = (uniform(len(shard_starts), *key, Stream.RUN_OFFSETS) * run_samples).astype(np.int64)
    starts = []
    for first, end, offset in zip(shard_starts, [*shard_starts[1:], len(lengths)], offsets, strict=True):
        run_numbers = (np.cumsum(lengths[first:end], dtype=np.int64) + offset) // run_samples
        starts.append(first + np.flatnonzero(np.diff(run_numbers, prepend=-1)))
    return np.concatenate(starts)


def _concatenate_ranges(starts: Ints, sizes: Ints) -> Ints:
    """All of `range(start, start + size)`, one after the other."""
    steps = np.ones(int(sizes.sum()), np.int64)
    steps[np.cumsum(sizes) - sizes] = starts - np.concatenate([[0], (starts + sizes - 1)[:-1]])
    return np.cumsum(steps, out=steps)


def _cut_batches(capacity: Ints) -> Ints:
    """Walk the order, taking as many rows as the longest of them allows."""
    assert capacity.min() >= 1
    counts = np.arange(1, int(capacity.max()) + 1)
    bounds = [0]
    while (start := bounds[-1]) < len(capacity):
        allowed = np.minimum.accumulate(capacity[start : start + int(capacity[start])])
        bounds.append(start + int(np.count_nonzero(allowed >= counts[: len(allowed)])))
    return np.array(bounds)


def _split_for_ranks(spans: Ints, world_size: int, min_batches: int) -> Ints:
    """Split the batches with the most rows until there are enough, and their number divides by the world size."""
    count = max(len(spans), min_batches)
    missing = count + -count % world_size - len(spans)
    if missing == 0:
        return spans
    sizes = spans[:, 1] - spans[:, 0]
    if sizes.sum() < len(spans) + missing:
        raise UsageError(
            f"{sizes.sum()} utterances cannot give each of {world_size} ranks the same number of batches, "
            f"as that takes {len(spans) + missing}; use fewer ranks, or larger batches if there are more utterances"
        )
    pieces = np.ones(len(spans), np.int64)
    by_size = np.argsort(sizes, kind="stable")[::-1]  # Among equals the shortest, so the longest batch stays full.
    largest = [(-sizes[batch] / 2, -batch) for batch in by_size[:missing].tolist()]
    for _ in range(missing):  # Each goes where the pieces stay largest.
        batch = -largest[0][1]
        pieces[batch] += 1
        heapq.heapreplace(largest, (-sizes[batch] / (pieces[batch] + 1), -batch))
    piece = _concatenate_ranges(np.zeros_like(pieces), pieces)
    start, size, cuts = (np.repeat(values, pieces) for values in (spans[:, 0], sizes, pieces))
    return np.stack([start + size * piece // cuts, start + size * (piece + 1) // cuts], axis=1)
