"""Which split and which shard each utterance belongs to. Both follow from stable hashes, not from listing order."""

import heapq
import math
import os
import statistics
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from shardtts.audio.io.decode import Clip, declared_seconds
from shardtts.audio.io.fetch import is_at_hand
from shardtts.corpus.utterance import Utterance
from shardtts.errors import Rejected, UsageError, require
from shardtts.format.hashing import hash_text
from shardtts.storage.files import is_url
from shardtts.storage.origins import ParquetCell

TRAIN, VAL = "train", "val"
DEFAULT_VAL = 0.01

_VAL_SEED = 1  # Seed 0 chooses the shard.
_CLIPS_TO_ESTIMATE_BY, _FAR_CLIPS_TO_SAMPLE = 200, 32
_LONGEST_SECONDS = 3600


@dataclass(frozen=True)
class Sharding:
    val: float | None
    val_by: str
    shard_hours: float

    def __post_init__(self) -> None:
        is_valid = self.val is None or 0 <= self.val < 1 or (self.val >= 1 and self.val % 1 == 0)
        require(is_valid, "val", self.val, "a share below 1 or a whole number")
        require(self.val_by in ("id", "speaker"), "val_by", self.val_by, "id or speaker")
        require(self.shard_hours >= 1e-6, "shard_hours", self.shard_hours, "at least 1e-6")


class Assignment(NamedTuple):
    split: str
    number: int
    utterances: list[Utterance]


def clip_of(utterance: Utterance, spool: str | None = None) -> Clip:
    origin = utterance.audio
    if isinstance(origin, str | os.PathLike):
        origin = path if is_url(path := os.fspath(origin)) else os.path.abspath(path.removeprefix("file://"))
    return Clip(origin, utterance.start_seconds, utterance.seconds, utterance.channel, spool)


def sample_of(utterances: Sequence[Utterance], size: int) -> list[Utterance]:
    """The same ones in every run. Only a few where audio has to be unpacked or fetched."""
    origins = [clip_of(utterance).origin for utterance in utterances[:: len(utterances) // size + 1]]
    if not all(map(is_at_hand, origins)):
        size = min(size, _FAR_CLIPS_TO_SAMPLE)
    if any(isinstance(origin, ParquetCell) for origin in origins):  # Neighbours are unpacked together.
        return list(utterances[:size])
    return heapq.nsmallest(size, utterances, key=lambda utterance: hash_text(utterance.id))


def assign(utterances: Sequence[Utterance], sharding: Sharding, notify: Callable[[str], None]) -> list[Assignment]:
    held_out = _choose_held_out(utterances, sharding, notify)
    splits: dict[str, list[Utterance]] = {}
    for utterance in utterances:
        split = VAL if getattr(utterance, sharding.val_by) in held_out else utterance.split or TRAIN
        splits.setdefault(split, []).append(utterance)
    assignments = []
    for split, members in sorted(splits.items()):
        count = min(max(1, round(_estimate_hours(members) / sharding.shard_hours)), len(members))
        shards: dict[int, list[Utterance]] = {}
        for utterance in members:
            shards.setdefault(hash_text(utterance.id) * count >> 64, []).append(utterance)
        assignments += [Assignment(split, number, shards[number]) for number in sorted(shards)]
    return assignments


def _choose_held_out(utterances: Sequence[Utterance], sharding: Sharding, notify: Callable[[str], None]) -> set[str]:
    """The ids or speakers for validation. Under a share, each one's fate does not depend on the others."""
    if any(utterance.split not in (None, TRAIN) for utterance in utterances):
        if sharding.val or (sharding.val is None and all(utterance.split != VAL for utterance in utterances)):
            notify("the corpus has splits of its own, so --val is not used")
        return set()
    val = DEFAULT_VAL if sharding.val is None else sharding.val
    keys = {getattr(utterance, sharding.val_by) for utterance in utterances}
    if val >= 1:
        if val >= len(keys):
            raise UsageError(f"val is {val:g}, and the corpus has {len(keys)} {sharding.val_by}s; hold out fewer")
        return set(heapq.nsmallest(int(val), keys, key=lambda key: hash_text(key, _VAL_SEED)))
    chosen = {key for key in keys if hash_text(key, _VAL_SEED) < val * 2**64}
    if val and (not chosen or chosen == keys):
        notify(
            f"there is no val split: a share of {val:g} does not divide {len(keys)} {sharding.val_by}s; "
            "--val also takes a count"
        )
        return set()
    return chosen


def _estimate_hours(utterances: list[Utterance]) -> float:
    """From the listing's segments, and the headers of a sample, since opening every file would slow a rerun down."""
    whole = [utterance for utterance in utterances if utterance.seconds is None]
    seconds = []
    with tempfile.TemporaryDirectory() as spool:
        for utterance in sample_of(whole, _CLIPS_TO_ESTIMATE_BY):
            with suppress(Rejected):
                seconds.append(declared_seconds(clip_of(utterance, spool)))
    # No clip is kept that is longer, and one mistyped length must not make a shard of every utterance.
    listed = math.fsum(min(utterance.seconds or 0, _LONGEST_SECONDS) for utterance in utterances)
    return (listed + len(whole) * statistics.fmean(seconds or [0])) / 3600
