"""How a frame's codes are arranged: one after another, or side by side in columns that may be delayed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shardtts.errors import UsageError
from shardtts.format.members import Array
from shardtts.loading.sequences.parts import Joined, joined


@dataclass(frozen=True)
class Codebooks:
    """Ids are (positions, columns) here. Flattened codebooks have one column."""

    count: int
    classes: int
    is_flattened: bool
    delays: tuple[int, ...]  # Of each column.
    drop_repeats: bool

    @property
    def columns(self) -> int:
        return len(self.delays)

    @property
    def positions_per_frame(self) -> int:
        return self.count if self.is_flattened else 1

    @property
    def num_ids(self) -> int:
        return self.positions_per_frame * self.classes

    def first_ids(self, offset: int) -> Array:
        """The id of each codebook's code 0. A column tells codebooks apart, so columns share their ids."""
        return offset + np.arange(self.count) * (self.classes if self.is_flattened else 0)

    def to_ids(self, codes: Sequence[Array], offset: int, key: str) -> Joined:
        frames, ends = joined([self._used(each, key) for each in codes], self.classes, key)
        if self.drop_repeats:
            is_new = np.diff(frames[:, 0], prepend=-1) != 0
            is_new[[end for end in ends if end < len(frames)]] = True  # The first frame of the next sequence.
            frames, ends = frames[is_new], np.flatnonzero(is_new).searchsorted(ends).tolist()
        frames += self.first_ids(offset)
        return Joined(frames.reshape(-1, self.columns), [end * self.positions_per_frame for end in ends])

    def _used(self, codes: Array, key: str) -> Array:
        if codes.size == 0:
            return np.empty((self.count, 0), np.int64)
        if codes.ndim < 2:
            codes = codes.reshape(1, -1)
        if codes.ndim != 2 or len(codes) < self.count:
            raise UsageError(f"{key} has the shape {codes.shape}, and the layout takes ({self.count}, frames)")
        return codes[: self.count]

    def delay(self, ids: Array, before: int, after: int) -> Array:
        """Each column moved down by its delay, with `before` and `after` in the room that this makes."""
        delayed = np.full((len(ids) + max(self.delays), self.columns), after, np.int64)
        for column, delay in enumerate(self.delays):
            delayed[:delay, column] = before
            delayed[delay : delay + len(ids), column] = ids[:, column]
        return delayed

    def undo_delay(self, ids: Array) -> Array:
        """Only the positions that every column has reached."""
        length = max(len(ids) - max(self.delays), 0)
        return np.stack([ids[delay : delay + length, column] for column, delay in enumerate(self.delays)], axis=1)
