"""The rows that a loader draws from, and each epoch's draw."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shardtts.errors import UsageError
from shardtts.format.members import Array
from shardtts.loading.balancing import Balance, expected_copies
from shardtts.loading.filtering import Filter, filter_masks
from shardtts.loading.mixing import Mix, Sources
from shardtts.loading.plan import Stream, true_positions, uniform

_GOLDEN_RATIO = (5**0.5 - 1) / 2
_COPY_STEPS = 1 << 20  # Copies are counted in whole numbers of these, so that rounding is the same on every machine.


class Draw(NamedTuple):
    """Rows in table order, then those that come a second time, and so on: each round counts as more shards."""

    rows: Array
    lengths: Array
    shard_starts: Array
    copies: Array | None


@dataclass(frozen=True)
class Selection:
    rows: Array
    lengths: Array
    shard_starts: Array
    copy_ends: Array | None  # The running sum of the expected copies, in steps. None: each row comes once.

    def draw(self, seed: int, epoch: int) -> Draw:
        """Each row as often as expected, rounded up or down. The total is the same in every epoch."""
        if self.copy_ends is None:
            return Draw(self.rows, self.lengths, self.shard_starts, None)
        # Steps of the golden ratio spread evenly, so rows that come less than once take turns.
        phase = int((uniform(1, seed, Stream.COPIES)[0] + epoch * _GOLDEN_RATIO) % 1 * _COPY_STEPS)
        copies = np.diff((self.copy_ends + phase) // _COPY_STEPS, prepend=0)
        rounds = [np.flatnonzero(copies)]
        while len(again := rounds[-1][copies[rounds[-1]] > len(rounds)]):
            rounds.append(again)
        starts = [np.diff(self.shard_starts.searchsorted(chosen, side="right"), prepend=-1) for chosen in rounds]
        drawn = np.concatenate(rounds)
        return Draw(self.rows[drawn], self.lengths[drawn], np.flatnonzero(np.concatenate(starts)), copies[drawn])


def select(sources: Sources, mix: Mix, split: str | None, filters: Filter, balances: Sequence[Balance]) -> Selection:
    own_rows: list[Array] = []
    lengths, starts = [], []
    for packed, request, mask in zip(sources.packs, sources.requests, filter_masks(filters, sources), strict=True):
        mask &= packed.in_split(split)
        mask &= packed.complete(request)
        rows = true_positions(mask)
        starts.append(sum(map(len, own_rows)) + rows.searchsorted(packed.shard_starts.astype(rows.dtype)))
        own_rows.append(rows)
        # A slice is a view of the table, which the ranks of a machine share.
        lengths.append(packed.table["num_samples"][slice(rows[0], rows[-1] + 1) if is_unbroken(rows) else mask])
    all_lengths = _joined(lengths)
    if len(all_lengths) == 0:
        raise UsageError(f"no utterance of the split {split!r} passes the filters and has {', '.join(sources.fields)}")
    copies = expected_copies(sources, own_rows, all_lengths, balances, mix)
    copy_ends = None
    if copies is not None:
        ends = np.cumsum(copies)
        copy_ends = np.rint(ends * (max(1, round(ends[-1])) * _COPY_STEPS / ends[-1])).astype(np.int64)
    for own, start in zip(own_rows, sources.row_starts.tolist(), strict=False):
        own += start
    return Selection(_joined(own_rows), all_lengths, np.unique(np.concatenate(starts))[:-1], copy_ends)


def is_unbroken(rising_rows: Array) -> bool:
    return len(rising_rows) > 0 and bool(rising_rows[-1] - rising_rows[0] == len(rising_rows) - 1)


def _joined(arrays: list[Array]) -> Array:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
