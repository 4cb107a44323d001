"""An epoch is planned from lengths alone, before any audio is read. Every rank gets the same plan.

Rows are cut into runs, runs are sorted by length with some noise, that order is cut into batches, and the batches
are dealt to the ranks. For packing, the runs are shuffled instead of sorted. Only the last step depends on the world
size.
"""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardtts.errors import UsageError

Ints = NDArray[np.integer[Any]]
Key = tuple[int, ...]  # Seeds random draws. A tuple, because sums of seed and epoch would collide.

GOLDEN_RATIO = (5**0.5 - 1) / 2

_RUNS_PER_BATCH = 8
# Six batches of noise would undo the sorting of a corpus that has only a few batches.
_MAX_SHARE_MOVED = 0.1
# Each twentieth of an epoch gets one of every twenty neighbouring steps, and so the same mix of lengths and sources.
_STRATA = 20
# Large arrays are worked through in pieces, so that a row costs four bytes and temporaries stay in the cache.
_PIECE = 1 << 16
_BATCHES_AHEAD = 64


class Stream(IntEnum):
    """Keeps the random draws of an epoch independent of each other. Stored states rely on these values."""

    RUN_OFFSETS = 1
    TIES = 2
    NOISE = 3
    STEPS = 4
    STRATA = 5
    COPIES = 6
    UTTERANCE = 7
    PACKING = 8
    PROMPTS = 9


def uniform(count: int, *key: int) -> NDArray[np.float64]:
    """Draws from [0, 1). NumPy promises that PCG64's raw bits never change, but not what `Generator` makes of them."""
    return _draw(np.random.PCG64(key), count)


def _draw(generator: np.random.PCG64, count: int) -> NDArray[np.float64]:
    return np.asarray((generator.random_raw(count) >> np.uint64(11)) * 2.0**-53)


def pieces(count: int) -> Iterator[slice]:
    return (slice(start, min(start + _PIECE, count)) for start in range(0, count, _PIECE))


@dataclass(frozen=True)
class Batching:
    """Lengths are in samples, or in ids under a token budget. At least one of the two caps is set."""

    max_length: int | None  # Batch size times the cost of the longest row; with packing, the sum of the rows.
    max_rows: int | None = None
    quadratic_length: float | None = None  # The length that costs double. None: the cost is the length.
    run_length: int | None = None  # None: an eighth of a batch. 0: each row is a run.
    noise_batches: float = 6.0
    shuffle: bool = True
    packing: bool = False

    def capacity(self, lengths: Ints) -> Ints:
        """The size of the largest batch in which each length may be the longest."""
        most = self.max_rows or np.iinfo(np.uint32).max
        if self.max_length is None:
            return np.full(len(lengths), most)
        cost = lengths if self.quadratic_length is None else lengths * (1 + lengths / self.quadratic_length)
        return np.minimum(np.int64(self.max_length) // cost, most).astype(np.int64, copy=False)

    def batch_length(self, mean_length: float) -> float:
        """About how long the rows of a batch are together."""
        return min(self.max_length or np.inf, (self.max_rows or np.inf) * mean_length)

    def length_of_runs(self, mean_length: float) -> int:
        return int(self.batch_length(mean_length) / _RUNS_PER_BATCH) if self.run_length is None else self.run_length


@dataclass(frozen=True)
class Batches:
    """Batch i is `order[bounds[i] : bounds[i + 1]]`: positions in the planner's input."""

    order: Ints
    bounds: Ints


def plan_batches(
    lengths: Ints, shard_starts: Ints, batching: Batching, key: Key, copies: Ints | None = None
) -> Batches:
    """Batches roughly by falling length, or packed ones in no order.

    Each of `lengths` fits a batch alone, and padding is least if neighbours are alike. `shard_starts` has each shard's
    first position. `copies` says how often each row's utterance is in this epoch, if not once.
    """
    if batching.packing:
        return _packed_batches(lengths, shard_starts, batching, key if batching.shuffle else ())
    if batching.shuffle:
        order = _concatenate_ranges(*_shuffled_runs(lengths, shard_starts, batching, key, copies))
    else:
        order = rising_order((lengths[piece] for piece in pieces(len(lengths))), len(lengths), lengths.max())
    order = order[::-1]  # Then the batch that is left partly empty has the shortest rows, not the longest.
    return Batches(order, _cut_batches(lengths, order, batching))


def _packed_batches(lengths: Ints, shard_starts: Ints, batching: Batching, key: Key) -> Batches:
    from shardtts.epoch.packing import pack_in_place, shuffle_in  # numba takes a while to import.

    assert batching.max_length is not None
    edges = _cut_runs(lengths, shard_starts, batching.length_of_runs(lengths.sum(dtype=np.int64) / len(lengths)), key)
    starts, sizes = edges[:-1], np.diff(edges)
    sizes = sizes.astype(np.min_scalar_type(sizes.max()))
    random = np.random.PCG64((*key, Stream.PACKING))
    for piece in pieces(len(starts)):
        shuffle_in(starts, sizes, piece.start, random.random_raw(piece.stop - piece.start))
    order = _concatenate_ranges(starts, sizes)
    del edges, starts, sizes
    in_order = np.empty(len(order), lengths.dtype)
    for piece in pieces(len(order)):
        lengths.take(order[piece], out=in_order[piece])
    return Batches(order, pack_in_place(order, in_order, batching.max_length, batching.max_rows or len(order)))


def _shuffled_runs(
    lengths: Ints, shard_starts: Ints, batching: Batching, key: Key, copies: Ints | None
) -> tuple[Ints, Ints]:
    """The first position and the size of each run, roughly by rising length."""
    total = int(lengths.sum(dtype=np.int64))
    batch_length = batching.batch_length(total / len(lengths))
    edges = _cut_runs(lengths, shard_starts, batching.length_of_runs(total / len(lengths)), key)
    count, most_moved = len(edges) - 1, _MAX_SHARE_MOVED * total

    def of_each_run(combine: np.ufunc, values: Ints, piece: slice) -> Ints:
        rows = slice(edges[piece.start], edges[piece.stop])
        return np.asarray(combine.reduceat(values[rows], edges[piece] - edges[piece.start], dtype=np.int64))

    ties = np.random.PCG64((*key, Stream.TIES))
    longest = (
        of_each_run(np.maximum, lengths, piece) + _draw(ties, piece.stop - piece.start) for piece in pieces(count)
    )
    runs = rising_order(longest, count, int(lengths.max()) + 1)

    def noisy_positions() -> Iterator[NDArray[np.float64]]:
        """Noise in position, not in length, keeps batches fresh on a small corpus and padding low on a large one."""
        sums, most_copies = np.empty(count), np.ones(count if copies is not None else 0, np.int32)
        for piece in pieces(count):
            sums[piece] = of_each_run(np.add, lengths, piece)
            if copies is not None:
                most_copies[piece] = of_each_run(np.maximum, copies, piece)
        noise, position = np.random.PCG64((*key, Stream.NOISE)), np.array([most_moved])  # So that none is below 0.
        for piece in pieces(count):
            position = position[-1] + np.cumsum(sums[runs[piece]])
            # Copies have one length, so they need more noise to stay out of each other's batches.
            crowding = 0 if copies is None else 2 * (most_copies[runs[piece]] - 1)
            reach = np.minimum(np.maximum(batching.noise_batches, crowding) * batch_length, most_moved)
            yield position + reach * (_draw(noise, len(position)) - 0.5)

    moved = rising_order(noisy_positions(), count, total + 2 * most_moved)
    starts, sizes = moved, np.empty(count, np.uint32)
    for piece in pieces(count):
        chosen = runs[moved[piece]]
        starts[piece] = edges[chosen]
        sizes[piece] = edges[chosen + 1] - starts[piece]
    return starts, sizes


def rising_order(values: Iterable[NDArray[Any]], count: int, limit: float) -> NDArray[np.uint32]:
    """A stable argsort of values from 0 to `limit` that come in pieces, to as many bits as the positions leave of 64.

    NumPy sorts plain integers five times as fast as it sorts by key.
    """
    position_bits = np.uint64(count.bit_length())
    scale = 2.0 ** (64 - count.bit_length() - int(limit).bit_length())
    packed = np.empty(count, np.uint64)
    for piece, some in zip(pieces(count), values, strict=True):
        positions = np.arange(piece.start, piece.stop, dtype=np.uint64)
        packed[piece] = (some * scale).astype(np.uint64) << position_bits | positions
    packed.sort()
    packed &= (np.uint64(1) << position_bits) - np.uint64(1)
    return packed.astype(np.uint32)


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


def _cut_runs(lengths: Ints, shard_starts: Ints, run_length: int, key: Key) -> NDArray[np.uint32]:
    """The first position of each run, and then the end: every `run_length` of a shard, from a random offset."""
    if run_length == 0:
        return np.arange(len(lengths) + 1, dtype=np.uint32)
    offsets = (uniform(len(shard_starts), *key, Stream.RUN_OFFSETS) * run_length).astype(np.int64)
    is_edge = np.ones(len(lengths) + 1, bool)
    for first, end, offset in zip(shard_starts, [*shard_starts[1:], len(lengths)], offsets, strict=True):
        run_numbers = (np.cumsum(lengths[first:end], dtype=np.int64) + offset) // run_length
        np.not_equal(run_numbers[1:], run_numbers[:-1], out=is_edge[first + 1 : end])
    return true_positions(is_edge)


def true_positions(mask: NDArray[np.bool_]) -> NDArray[np.uint32]:
    """`np.flatnonzero` in half the memory."""
    positions, done = np.empty(np.count_nonzero(mask), np.uint32), 0
    for piece in pieces(len(mask)):
        found = np.flatnonzero(mask[piece])
        positions[done : (done := done + len(found))] = found + piece.start
    return positions


def _concatenate_ranges(starts: Ints, sizes: Ints) -> NDArray[np.uint32]:
    """All of `range(start, start + size)`, one after the other."""
    result, done = np.empty(int(sizes.sum()), np.uint32), 0
    for piece in pieces(len(starts)):
        ends = np.cumsum(sizes[piece], dtype=np.int64)
        shifts = np.repeat(starts[piece] - (ends - sizes[piece]), sizes[piece])
        result[done : (done := done + len(shifts))] = shifts + np.arange(len(shifts))
    return result


def _cut_batches(lengths: Ints, order: Ints, batching: Batching) -> Ints:
    """Walk the order, taking as many rows as the longest of them allows."""
    most = min(int(batching.capacity(lengths.min(keepdims=True))[0]), len(order))
    by_row = np.empty(len(order), np.min_scalar_type(most))  # Small, since it is read in random order.
    capacity = np.empty_like(by_row)
    for piece in pieces(len(order)):
        by_row[piece] = batching.capacity(lengths[piece]).clip(max=most)
    for piece in pieces(len(order)):
        by_row.take(order[piece], out=capacity[piece])
    assert capacity.min() >= 1

    bounds, start = [np.zeros(1, np.int64)], 0
    while start < len(order):
        allowed = np.minimum.accumulate(capacity[start : start + int(capacity[start])])
        size = int(np.count_nonzero(allowed > np.arange(len(allowed))))
        # In a large dataset the next batches are mostly of the same size, which is checked for many at once.
        ahead = capacity[start + size : start + size * _BATCHES_AHEAD]
        is_same = ahead[: len(ahead) // size * size].reshape(-1, size).min(axis=1) == size
        count = 1 + (len(is_same) if is_same.all() else int(is_same.argmin()))
        bounds.append(start + size * np.arange(1, count + 1))
        start += size * count
    return np.concatenate(bounds)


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
    sizes = sizes.astype(np.min_scalar_type(sizes.max()))  # Small numbers are sorted in one pass.
    # Of batches with equally many rows, the later ones are split. Their rows are shorter, so the longest stays full.
    chosen = np.sort(np.argsort(sizes, kind="stable")[-missing:])
    parts = np.ones(len(spans), np.uint32)
    parts[chosen] = _numbers_of_parts(sizes[chosen].tolist(), missing)
    split = np.repeat(spans, parts, axis=0)
    split[np.repeat(parts > 1, parts)] = _evenly_cut(spans[parts > 1], parts[parts > 1])
    return split


def _numbers_of_parts(sizes: list[int], cuts: int) -> list[int]:
    """Each cut goes where the parts stay largest."""
    parts = [1] * len(sizes)
    largest = sorted((-size / 2, -batch) for batch, size in enumerate(sizes))
    for _ in range(cuts):
        batch = -largest[0][1]
        parts[batch] += 1
        heapq.heapreplace(largest, (-sizes[batch] / (parts[batch] + 1), -batch))
    return parts


def _evenly_cut(spans: Ints, parts: Ints) -> Ints:
    """Each span is replaced by its number of `parts`, whose sizes differ by at most one."""
    part = _concatenate_ranges(np.zeros_like(parts), parts)
    start, size, count = (np.repeat(values, parts) for values in (spans[:, 0], spans[:, 1] - spans[:, 0], parts))
    return np.stack([start + size * part // count, start + size * (part + 1) // count], axis=1)
