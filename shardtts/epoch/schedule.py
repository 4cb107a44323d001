"""Every epoch's batches and steps. All epochs have the same number of steps, as training frameworks assume."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shardtts.epoch.plan import Batching, Key, Stream, deal, pieces, plan_batches
from shardtts.epoch.selection import Selection, is_unbroken
from shardtts.epoch.state import Position
from shardtts.format.hashing import fingerprint, hex_checksum, hex_checksum_of_pieces
from shardtts.format.members import Array

# The number of batches varies a little with the draw. The most among a few draws, plus a margin that covers the
# variation of a large dataset, is taken for all. A plan with fewer has batches split; one with more is drawn again.
_TRIAL_DRAWS, _TRIAL_ROWS = 4, 200_000
_MARGIN = 0.002
_REDRAWS = 16


@dataclass(frozen=True)
class EpochPlan:
    rows: Array  # Batch after batch.
    bounds: Array
    longest: int | None  # The position of the longest row, if it is to come first.

    @cached_property
    def fingerprint(self) -> str:
        rows = (self.rows[piece].astype(np.int64).data for piece in pieces(len(self.rows)))
        return fingerprint(hex_checksum_of_pieces(rows), hex_checksum(self.bounds.data))


class Schedule:
    def __init__(self, selection: Selection, batching: Batching, seed: int, longest_first: bool) -> None:
        self._selection = selection
        self._batching = batching
        self._seed = seed
        self._longest_first = longest_first
        first = self._draw(0, attempt=0)
        self._plans = {0: first}  # The latest only.
        self._num_batches = len(first.bounds) - 1
        if batching.shuffle and batching.max_samples is not None:
            trials = range(1, _TRIAL_DRAWS if len(first.rows) <= _TRIAL_ROWS else 1)
            most = max([self._num_batches, *(len(self._draw(epoch, attempt=0).bounds) - 1 for epoch in trials)])
            self._num_batches = min(most + int(most * _MARGIN), len(first.rows))

    def num_steps(self, world_size: int) -> int:
        return -(-self._num_batches // world_size)

    def plan(self, epoch: int) -> EpochPlan:
        epoch = self._varying(epoch)
        if epoch not in self._plans:
            self._plans.clear()  # First, to spare the memory.
            plans = (self._draw(epoch, attempt) for attempt in range(_REDRAWS))
            fitting = next((plan for plan in plans if len(plan.bounds) - 1 <= self._num_batches), None)
            self._plans[epoch] = fitting or self._draw(0, attempt=0)
        return self._plans[epoch]

    def steps(self, position: Position, world_size: int) -> Array:
        """Those after `position`, as (steps, world_size, 2) spans of the plan's rows."""
        plan = self.plan(position.epoch)
        key = (self._seed, position.epoch) if self._batching.shuffle else None
        return deal(plan.bounds, position.history, world_size, key, min_batches=self._num_batches, first=plan.longest)

    def utterance_key(self, epoch: int) -> Key:
        """With a row's position in the plan, it seeds that row's random crops."""
        return self._seed, self._varying(epoch), int(Stream.UTTERANCE)

    def _varying(self, epoch: int) -> int:
        return epoch if self._batching.shuffle else 0

    def _draw(self, epoch: int, attempt: int) -> EpochPlan:
        draw = self._selection.draw(self._seed, epoch)
        batches = plan_batches(
            draw.lengths, draw.shard_starts, self._batching, (self._seed, epoch, attempt), draw.copies
        )
        rows = batches.order
        longest = int(draw.lengths[rows].argmax()) if self._longest_first else None
        if draw.copies is None and is_unbroken(draw.rows):
            rows += draw.rows[0]
        else:
            for piece in pieces(len(rows)):
                rows[piece] = draw.rows.take(rows[piece])
        return EpochPlan(rows, batches.bounds, longest)
