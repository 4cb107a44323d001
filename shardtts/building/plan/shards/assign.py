"""Which split and which shard each utterance belongs to. Both follow from stable hashes, not from listing order."""

import heapq
import itertools
import math
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from shardtts.audio.io.decode import Clip, declared_seconds
from shardtts.audio.io.fetch import is_at_hand
from shardtts.building.jobs import Slot
from shardtts.building.plan.catalogs import KeptCatalogs
from shardtts.building.plan.rows import Rows, RowSet, SplitOf
from shardtts.building.plan.sources import clip_of, source_fingerprint
from shardtts.corpus.utterance import Utterance
from shardtts.errors import Rejected, UsageError, require
from shardtts.format.hashing import hash_text
from shardtts.format.patches import SPEAKER
from shardtts.reading.packed import Packed
from shardtts.storage.local import temporary_folder
from shardtts.storage.origins import ParquetCell, TarMember

TRAIN, VAL = "train", "val"
DEFAULT_VAL = 0.01

_VAL_SEED = 1  # Seed 0 chooses the shard.
_CLIPS_TO_ESTIMATE_BY, _FAR_CLIPS_TO_SAMPLE = 200, 32
_LONGEST_SECONDS = 3600
# Longer blocks save requests. More of them make shards that are more even, and better mixed.
_MOST_TAR_BLOCK_ROWS, _LEAST_BLOCKS_IN_SHARD = 64, 8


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


def assign(
    rows: Rows, split_of: SplitOf, shard_hours: float, catalogs: KeptCatalogs, *, by_id: bool = False
) -> list[Slot]:
    """Cut the hashes of each split into equal ranges, one for each shard. Empty ones get no slot.

    Unless `by_id`, neighbours in a tar or a Parquet file share a hash, so that a shard is read in a few long pieces.
    """
    sizes = {split: rows.count_placed(split) for split in rows.place(split_of)}
    counts = {}  # Of shards.
    for split, size in sizes.items():
        hours = _estimate_hours(rows, split, catalogs, by_id=by_id)
        counts[split] = min(max(1, round(hours / shard_hours)), size)
    largest_shard_rows = max((size // counts[split] for split, size in sizes.items()), default=0)
    has_blocks = not by_id and rows.place_in_blocks(_tar_block_rows(largest_shard_rows))
    slots: list[Slot] = []
    for split, count in counts.items():
        starts = [-(-(number << 64) // count) for number in range(count + 1)]  # Rounded up.
        ranges = _slots_between(rows, split, starts, range(count))
        slots += _with_crowded_ones_cut(rows, ranges, sizes[split] / count, count) if has_blocks else ranges
    return slots


def _slots_between(rows: Rows, split: str, starts: Sequence[int], numbers: Iterable[int]) -> Iterator[Slot]:
    for (start, end), number in zip(itertools.pairwise(starts), numbers, strict=False):
        if size := rows.count_placed(split, start, end - 1):
            yield Slot(split, number, size, hashes=(start, end - 1))


def _tar_block_rows(shard_rows: int) -> int:
    """How many of a tar's clips make a block. It is a power of 2, so that it seldom changes with the corpus."""
    return min(1 << max(0, (shard_rows // _LEAST_BLOCKS_IN_SHARD).bit_length() - 1), _MOST_TAR_BLOCK_ROWS)


def _with_crowded_ones_cut(rows: Rows, buckets: Iterable[Slot], mean_rows: float, count: int) -> Iterator[Slot]:
    """Cut each range of hashes that has too many rows, as a row group may be larger than a shard.

    The further shards are numbered `count` apart, so that no other shard's number moves.
    """
    for bucket in buckets:
        assert bucket.hashes is not None
        lowest, highest = bucket.hashes
        pieces = max(1, round(bucket.size / mean_rows))
        cuts = [rows.hash_after(bucket.split, lowest, bucket.size * piece // pieces) for piece in range(1, pieces)]
        numbers = itertools.count(bucket.number, count)
        for slot in _slots_between(rows, bucket.split, [lowest, *cuts, highest + 1], numbers):
            yield slot._replace(bucket=bucket.number)


def choose_splits(rows: RowSet, sharding: Sharding, notify: Callable[[str], None]) -> SplitOf:
    """The corpus's own splits if it has any. Otherwise some ids or speakers are held out for validation."""
    if own_splits := own_splits_of(rows):
        if sharding.val or (sharding.val is None and VAL not in own_splits):
            notify("the corpus has splits of its own, so --val is not used")
        return lambda utterance_id, speaker, split: split or TRAIN
    is_held_out = _choose_held_out(rows, sharding, notify)
    if sharding.val_by == "speaker":
        return lambda utterance_id, speaker, split: VAL if is_held_out(speaker) else TRAIN
    return lambda utterance_id, speaker, split: VAL if is_held_out(utterance_id) else TRAIN


def val_draw(key: str) -> int:
    """A hash that is uniform on 0 to 2**64 - 1. The ids or speakers with the lowest are held out."""
    return hash_text(key, _VAL_SEED)


def own_splits_of(rows: RowSet) -> set[str]:
    return rows.distinct("split") - {None, TRAIN}


def _choose_held_out(rows: RowSet, sharding: Sharding, notify: Callable[[str], None]) -> Callable[[str], bool]:
    """A function that says whether an id or a speaker is held out. With a share, none depends on the others."""
    val = DEFAULT_VAL if sharding.val is None else sharding.val
    speakers = rows.distinct("speaker") if sharding.val_by == "speaker" else None
    count = len(rows if speakers is None else speakers)

    def keys() -> Iterator[str]:
        return rows.column("id") if speakers is None else iter(speakers)

    def is_in_share(key: str) -> bool:
        return val_draw(key) < val * 2**64

    if val >= 1:
        if val >= count:
            raise UsageError(f"val is {val:g}, and the corpus has {count} {sharding.val_by}s; hold out fewer")
        return set(heapq.nsmallest(int(val), keys(), key=val_draw)).__contains__
    if val and (not any(map(is_in_share, keys())) or all(map(is_in_share, keys()))):
        notify(
            f"there is no val split: a share of {val:g} does not divide {count} {sharding.val_by}s; "
            "--val also takes a count"
        )
        return lambda key: False
    return is_in_share


def splits_by_speaker(packed: Packed) -> dict[str, str]:
    """Each speaker's split, which must stay theirs. It is empty unless the dataset holds out whole speakers."""
    dataset = packed.manifest
    if len(dataset.splits) == 1:
        return {}
    found: dict[int, str] = {}
    by_shard = np.split(packed.column(SPEAKER), packed.shard_starts[1:-1])
    for shard, speakers in zip(dataset.shards, by_shard, strict=True):
        for speaker in np.unique(speakers).tolist():
            if found.setdefault(speaker, shard.split) != shard.split:
                return {}
    return {name: found[number] for name, number in dataset.speakers.items() if number in found}


def sample_of(rows: RowSet, size: int, *, tars_count_as_far: bool = False) -> list[Utterance]:
    """Up to `size` rows, the same ones in every run. They are only a few if audio has to be unpacked or fetched."""
    origins = [clip_of(utterance).origin for utterance in rows.every(len(rows) // size + 1)]
    has_tars = any(isinstance(origin, TarMember) for origin in origins)
    if (has_tars and tars_count_as_far) or not all(origin is None or is_at_hand(origin) for origin in origins):
        size = min(size, _FAR_CLIPS_TO_SAMPLE)
    if any(isinstance(origin, ParquetCell) for origin in origins):  # Neighbours are unpacked together.
        return list(itertools.islice(rows, size))
    return rows.with_lowest_hashes(size)


def _estimate_hours(rows: Rows, split: str, catalogs: KeptCatalogs, *, by_id: bool) -> float:
    """A split's length by its segments and a sample of headers, as opening every file would slow a rerun down."""
    whole = rows.whole_files_in(split)
    # The same tars must give the same shards from a disk as from a server.
    clips = list(map(clip_of, sample_of(whole, _CLIPS_TO_ESTIMATE_BY, tars_count_as_far=not by_id)))
    if not by_id and clips and all(isinstance(clip.origin, ParquetCell) for clip in clips):
        # Each clip of a held-out share would cost a row group.
        clips = list(map(clip_of, itertools.islice(rows.new_in_parquet, _FAR_CLIPS_TO_SAMPLE)))
    if any(isinstance(clip.origin, TarMember | ParquetCell) and not is_at_hand(clip.origin) for clip in clips):
        sample = [source_fingerprint(clip, "") for clip in clips]
        mean_seconds = catalogs.mean_seconds(sample, lambda: _mean_seconds(clips))
    else:
        mean_seconds = _mean_seconds(clips)
    # No clip is kept that is longer, and one mistyped length must not make a shard of every utterance.
    listed = math.fsum(min(stated, _LONGEST_SECONDS) for stated in rows.stated_seconds_in(split))
    return (listed + len(whole) * mean_seconds) / 3600


def _mean_seconds(clips: list[Clip]) -> float:
    seconds = []
    with temporary_folder() as spool:
        for clip in clips:
            with suppress(Rejected):
                seconds.append(declared_seconds(replace(clip, spool=spool)))
    return statistics.fmean(seconds or [0])
