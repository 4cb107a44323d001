"""Every epoch's batches and steps. All epochs have the same number of steps, as training frameworks assume."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shardtts.format.hashing import fingerprint, hex_checksum
from shardtts.format.members import Array
from shardtts.loading.plan import Batching, Key, Stream, deal, plan_batches
from shardtts.loading.selection import Selection
from shardtts.loading.state import Position

# The number of batches varies a little with the draw. The most among a few draws, plus a margin that covers the
# variation of a large dataset, is taken for all. A plan with fewer has batches split; one with more is drawn again.
_TRIAL_DRAWS, _TRIAL_ROWS = 4, 200_000
_MARGIN = 0.002
_REDRAWS = 16


@dataclass(frozen=True)
class EpochPlan:
    rows: Array  # Batch after batch.
    lengths: Array
    bounds: Array

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(hex_checksum(self.rows.data), hex_checksum(self.bounds.data))


class Schedule:
    def __init__(self, selection: Selection, batching: Batching, seed: int, longest_first: bool) -> None:
        self._selection = selection
        self._batching = batching
        self._seed = seed
        self._longest_first = longest_first
        first = self._draw(0, attempt=0)
        self._latest = 0, first
        self._num_batches = len(first.bounds) - 1
        if batching.shuffle and batching.max_samples is not None:
            trials = range(1, _TRIAL_DRAWS if len(first.rows) <= _TRIAL_ROWS else 1)
            most = max([self._num_batches, *(len(self._draw(epoch, attempt=0).bounds) - 1 for epoch in trials)])
            self._num_batches = min(most + int(most * _MARGIN), len(first.rows))

    def num_steps(self, world_size: int) -> int:
        return -(-self._num_batches // world_size)

    def plan(self, epoch: int) -> EpochPlan:
        epoch = self._varying(epoch)
        if self._latest[0] != epoch:
            plans = (self._draw(epoch, attempt) for attempt in range(_REDRAWS))
            fitting = next((plan for plan in plans if len(plan.bounds) - 1 <= self._num_batches), None)
            self._latest = epoch, fitting or self._draw(0, attempt=0)
        return self._latest[1]

    def steps(self, position: Position, world_size: int) -> Array:
        """Those after `position`, as (steps, world_size, 2) spans of the plan's rows."""
        plan = self.plan(position.epoch)
        key = (self._seed, position.epoch) if self._batching.shuffle else None
        first = int(plan.lengths.argmax()) if self._longest_first else None
        return deal(plan.bounds, position.history, world_size, key, min_batches=self._num_batches, first=first)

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
        return EpochPlan(np.ascontiguousarray(draw.rows[batches.order]), draw.lengths[batches.order], batches.bounds)
