"""The rows that a loader draws from, and each epoch's draw."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shardtts.epoch.plan import Stream, uniform
from shardtts.format.members import Array

_GOLDEN_RATIO = (5**0.5 - 1) / 2
COPY_STEPS = 1 << 20  # Copies are counted in whole numbers of these, so that rounding is the same on every machine.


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
        phase = int((uniform(1, seed, Stream.COPIES)[0] + epoch * _GOLDEN_RATIO) % 1 * COPY_STEPS)
        copies = np.diff((self.copy_ends + phase) // COPY_STEPS, prepend=0)
        rounds = [np.flatnonzero(copies)]
        while len(again := rounds[-1][copies[rounds[-1]] > len(rounds)]):
            rounds.append(again)
        starts = [np.diff(self.shard_starts.searchsorted(chosen, side="right"), prepend=-1) for chosen in rounds]
        drawn = np.concatenate(rounds)
        return Draw(self.rows[drawn], self.lengths[drawn], np.flatnonzero(np.concatenate(starts)), copies[drawn])


def is_unbroken(rising_rows: Array) -> bool:
    return len(rising_rows) > 0 and bool(rising_rows[-1] - rising_rows[0] == len(rising_rows) - 1)
