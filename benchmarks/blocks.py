"""What drawing shards in blocks does to shards and batches: `python -m benchmarks.blocks`. No audio is involved."""

import tempfile
from collections.abc import Callable

import fire
import numpy as np

from benchmarks.corpus import SAMPLE_RATE, ljspeech_durations
from shardtts.building.options import DEFAULT_SHARD_HOURS, Notices, RunOptions
from shardtts.building.plan.catalogs import open_catalogs
from shardtts.building.plan.rows import Rows
from shardtts.building.plan.shards.assign import TRAIN, assign
from shardtts.corpus.utterance import Utterance
from shardtts.epoch.plan import Batching
from shardtts.epoch.schedule import Position, Schedule
from shardtts.epoch.selection import Selection
from shardtts.storage import open_store
from shardtts.storage.origins import Origin, ParquetCell, ParquetColumn, TarMember
from shardtts.storage.spill import open_spill

_MAX_SECONDS = 200
_CLIPS_OF_A_SPEAKER = 230  # 25 minutes, as in LibriTTS.


def _in_row_groups(rows: int) -> Callable[[int], Origin]:
    return lambda number: ParquetCell(ParquetColumn("/a.parquet", 0, "audio", number // rows, ""), number % rows)


SOURCES: dict[str, Callable[[int], Origin]] = {
    "by clip": lambda number: f"/{number}.wav",
    "tars": lambda number: TarMember(f"/{number // 1000}.tar", "a.mp3", number, 1, None),
    "row groups of 100": _in_row_groups(100),
    "row groups of 1,000": _in_row_groups(1000),
}


def main(clips: int = 110_000) -> None:
    seconds = np.random.default_rng(0).choice(ljspeech_durations(), clips)
    print(f"{seconds.sum() / 3600:.0f} h, listed speaker by speaker")
    for name, origin_of in SOURCES.items():
        shards = shards_of(seconds, origin_of)
        batches, hours = _batches_of(seconds, shards), [seconds[shard].sum() / 3600 for shard in shards]
        padding = 1 - seconds.sum() / sum(len(batch) * seconds[batch].max() for batch in batches)
        print(
            f"{name:<20} shards of {min(hours):.1f} to {max(hours):.1f} h with {mean_speakers(shards):3.0f} speakers, "
            f"batches of {clips / len(batches):.0f} with {mean_speakers(batches):.1f} and {padding:.2%} of padding"
        )


def shards_of(seconds: np.ndarray, origin_of: Callable[[int], Origin]) -> list[np.ndarray]:
    """Each as its clips' positions in the listing."""
    listed = (Utterance(id=f"u{n}", audio=origin_of(n), seconds=float(length)) for n, length in enumerate(seconds))
    with (
        tempfile.TemporaryDirectory() as out,
        open_catalogs(open_store(out), RunOptions(), Notices(RunOptions())) as catalogs,
        open_spill() as spill,
    ):
        rows = Rows(spill, listed)
        slots = assign(rows, lambda *row: TRAIN, DEFAULT_SHARD_HOURS, catalogs)
        return [np.array([int(name[1:]) for name in rows.in_slot(slot).column("id")]) for slot in slots]


def mean_speakers(groups: list[np.ndarray]) -> float:
    return float(np.mean([len(set(group // _CLIPS_OF_A_SPEAKER)) for group in groups]))


def _batches_of(seconds: np.ndarray, shards: list[np.ndarray]) -> list[np.ndarray]:
    order = np.concatenate([shard[np.argsort(seconds[shard], kind="stable")] for shard in shards])
    lengths, starts = (seconds[order] * SAMPLE_RATE).astype(np.uint32), np.cumsum([0, *map(len, shards[:-1])])
    selection = Selection(np.arange(len(order), dtype=np.uint32), lengths, starts, None)
    schedule = Schedule(selection, Batching(_MAX_SECONDS * SAMPLE_RATE), seed=0, longest_first=False)
    rows = schedule.plan(0).rows
    return [order[rows[start:end]] for start, end in schedule.steps(Position(0), world_size=1)[:, 0]]


if __name__ == "__main__":
    fire.Fire(main)
