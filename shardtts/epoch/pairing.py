"""Which utterance is each one's prompt.

The candidates of a voice stand in a ring, in table order, and in an epoch every utterance of that voice looks the same
number of places ahead. So the candidates serve equally often, and neighbours in a shard get prompts that are neighbours
too, which one request reads. The number of places goes through all its values before any comes again.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shardtts.epoch.plan import GOLDEN_RATIO, Stream, pieces, rising_order, uniform
from shardtts.format.members import Array

NO_PROMPT = -1


@dataclass(frozen=True)
class Pairing:
    # For each utterance:
    rows: Array  # Rising.
    voices: Array
    is_candidate: Array
    places: Array  # Among its voice's candidates if it is one, else among the others.
    # For each candidate, ring after ring, and then once more for the lack of a prompt:
    ring_rows: Array
    ring_lengths: Array  # What it adds to a sequence as its prompt.
    # For each voice:
    ring_starts: Array
    ring_sizes: Array
    phases: Array
    strides: Array  # (voices, 2): for those that are no candidate, and for those that are.

    @classmethod
    def of(cls, rows: Array, voices: Array, is_candidate: Array, lengths: Array, seed: int) -> Self:
        """`voices` are small numbers, and `lengths` are those that the rows have as prompts."""
        count = int(voices.max()) + 1
        ring, ring_sizes, places = _arranged(voices, is_candidate, count)
        return cls(
            rows=rows,
            voices=voices,
            is_candidate=is_candidate,
            places=places,
            ring_rows=rows[ring],
            ring_lengths=np.append(lengths[ring], lengths.dtype.type(0)),
            ring_starts=np.cumsum(ring_sizes) - ring_sizes,
            ring_sizes=ring_sizes,
            phases=uniform(count, seed, Stream.PROMPTS),
            strides=_strides(np.stack([ring_sizes, ring_sizes - 1], axis=1).clip(min=1)),
        )

    @property
    def has_prompt(self) -> Array:
        """For each utterance. It is the same in every epoch."""
        return np.asarray(self.ring_sizes.clip(max=2).astype(np.uint8)[self.voices] > self.is_candidate)

    def only(self, mask: Array) -> Self:
        """For some of the utterances. The others still serve as prompts."""
        kept = {name: getattr(self, name)[mask] for name in ("rows", "voices", "is_candidate", "places")}
        return replace(self, **kept)

    def prompts(self, rows: Array, turn: int) -> Array:
        """The row of each row's prompt, or `NO_PROMPT`. The turn is usually the epoch."""
        chosen = self._choose(rows, turn)
        return np.where(chosen == NO_PROMPT, NO_PROMPT, self.ring_rows[chosen].astype(np.int64))

    def prompt_lengths(self, rows: Array, turn: int) -> Array:
        return np.asarray(self.ring_lengths[self._choose(rows, turn)])

    def longest_prompts(self) -> Array:
        """For each utterance, the most that a prompt can add to it in any epoch."""
        longest, second = np.zeros((2, len(self.ring_sizes)), self.ring_lengths.dtype)
        longest_place = np.zeros(len(self.ring_sizes), self.places.dtype)
        filled = np.flatnonzero(self.ring_sizes)
        starts, lengths = self.ring_starts[filled], self.ring_lengths[:-1].copy()
        longest[filled] = np.maximum.reduceat(lengths, starts)
        holders = np.flatnonzero(lengths == np.repeat(longest, self.ring_sizes))
        holders = holders[holders.searchsorted(starts)]  # The first in each ring.
        longest_place[filled] = holders - starts
        lengths[holders] = 0
        second[filled] = np.maximum.reduceat(lengths, starts)
        is_holder = self.is_candidate & (self.places == longest_place[self.voices])
        return np.where(is_holder, second[self.voices], longest[self.voices])

    def _choose(self, rows: Array, turn: int) -> Array:
        """Positions in the rings."""
        positions = self.rows.searchsorted(rows.astype(self.rows.dtype, copy=False))
        voices, own = self.voices[positions], self.is_candidate[positions].astype(np.int64)
        sizes = self.ring_sizes[voices]
        choices = (sizes - own).clip(min=1)
        first = (self.phases[voices] * choices).astype(np.int64)
        ahead = own + (first + turn % choices * self.strides[voices, own]) % choices  # A candidate skips itself.
        chosen = self.ring_starts[voices] + (self.places[positions] + ahead) % sizes.clip(min=1)
        return np.where(sizes > own, chosen, NO_PROMPT)


def _arranged(voices: Array, is_candidate: Array, count: int) -> tuple[Array, Array, Array]:
    """The candidates' positions, voice by voice; the number of each voice's; and every position's place."""
    groups = np.where(is_candidate, voices, voices + np.uint32(count))
    order = rising_order((groups[piece] for piece in pieces(len(groups))), len(groups), 2 * count)
    sizes = np.zeros(2 * count, np.int64)
    np.add.at(sizes, groups, 1)
    starts, places = np.cumsum(sizes) - sizes, np.empty(len(groups), np.uint32)
    for piece in pieces(len(order)):
        places[order[piece]] = np.arange(piece.start, piece.stop) - starts[groups[order[piece]]]
    return order[: sizes[:count].sum()], sizes[:count], places


def _strides(choices: Array) -> Array:
    """Steps that reach every one of so many choices, and land far from the latest few."""
    strides = np.maximum((choices * GOLDEN_RATIO).astype(np.int64), 1)
    while (shares_factor := np.gcd(strides, choices) > 1).any():
        strides += shares_factor
    return np.asarray(strides)
