"""The utterances that an export is about: all but their audio, which only the workers read."""

import dataclasses
import heapq
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from shardtts.audio.dsp.steps import resample
from shardtts.audio.pcm import Pcm, to_float, to_pcm
from shardtts.building.plan.shards.assign import DEFAULT_VAL, TRAIN, VAL, val_draw
from shardtts.fields.base import AUDIO
from shardtts.format.hashing import fingerprint
from shardtts.format.members import Array, Label
from shardtts.reading.decode import read_items
from shardtts.reading.packed import Packed
from shardtts.reading.records import shard_records
from shardtts.reasons import Reason

TEST = "test"

_CLIPS_PER_READ, _SECONDS_PER_READ = 32, 300


@dataclasses.dataclass(slots=True, kw_only=True)
class ExportClip:
    """One utterance of an export, without its audio."""

    row: int
    id: str
    text: str
    speaker: str
    language: str
    split: str
    labels: dict[str, Label]
    num_samples: int  # At the export's rate.
    audio_fingerprint: str  # Of the samples that are written.
    path: str = ""  # The file that holds its audio, relative to the export's folder.
    listed: Any = None  # What the writer made of the transcript.
    warnings: tuple[Reason, ...] = ()

    def warn(self, reason: Reason) -> None:
        self.warnings += (reason,)


def read_clips(packed: Packed, chosen: Array, sample_rate: int) -> Iterator[ExportClip]:
    """The clips of the rows that the mask `chosen` has, in the dataset's order and with its edits."""
    stored_rate = packed.manifest.sample_rate
    for position, shard in enumerate(packed.manifest.shards):
        rows = packed.rows_in_shard(position)
        rows = rows[chosen[rows]]
        records = shard_records(packed, position) if len(rows) else {}
        checksums = packed.column(packed.identity_column(AUDIO), rows)
        for row, checksum in zip(rows.tolist(), checksums.tolist(), strict=True):
            record = records[row]
            yield ExportClip(
                row=row,
                id=record.id,
                text=record.text,
                speaker=record.speaker,
                language=record.language,
                split=shard.split,
                labels=record.labels,
                num_samples=_resampled_length(record.num_samples, stored_rate, sample_rate),
                audio_fingerprint=fingerprint(checksum, stored_rate, sample_rate),
            )


def _resampled_length(num_samples: int, old_rate: int, new_rate: int) -> int:
    """To the nearest sample, with a half rounded up."""
    return (2 * num_samples * new_rate + old_rate) // (2 * old_rate)


def read_audio(packed: Packed, clips: Sequence[ExportClip], sample_rate: int) -> Iterator[Pcm]:
    """Each clip's samples at `sample_rate`. Only a few clips are in memory at a time."""
    request = packed.request([AUDIO])
    stored_rate = packed.manifest.sample_rate
    for some in in_handfuls(clips, sample_rate):
        rows = np.array([clip.row for clip in some])
        items = read_items(packed, rows, request)
        for clip, item in zip(some, items, strict=True):
            pcm = item[AUDIO]
            if stored_rate != sample_rate:
                pcm = to_pcm(resample(to_float(pcm), stored_rate, sample_rate))[: clip.num_samples]
                pcm = np.pad(pcm, (0, clip.num_samples - len(pcm)))  # The lists state the length, so it must hold.
            yield pcm


def in_handfuls(clips: Sequence[ExportClip], sample_rate: int) -> Iterator[Sequence[ExportClip]]:
    """Runs of neighbours whose audio is small enough to hold at once."""
    start = samples = 0
    for end, clip in enumerate(clips, 1):
        samples += clip.num_samples
        if end - start == _CLIPS_PER_READ or samples >= _SECONDS_PER_READ * sample_rate or end == len(clips):
            yield clips[start:end]
            start, samples = end, 0


def seconds_of(clips: Sequence[ExportClip], sample_rate: int) -> float:
    return sum(clip.num_samples for clip in clips) / sample_rate


def complete_splits(clips: Sequence[ExportClip]) -> list[str]:
    """Give clips to training and to validation where those have none, and return what to tell the user."""
    notices = []
    if all(clip.split != TRAIN for clip in clips):
        notices.append(_take_for_training(clips))
    if all(clip.split != VAL for clip in clips):
        notices.append(_hold_out([clip for clip in clips if clip.split == TRAIN]))
    return notices


def _take_for_training(clips: Sequence[ExportClip]) -> str:
    taken = [clip for clip in clips if clip.split != VAL] or clips
    splits = ", ".join(sorted({clip.split for clip in taken}))
    for clip in taken:
        clip.split = TRAIN
    return f"none of these utterances is in the split train, so those of {splits} are taken for it"


def _hold_out(training: Sequence[ExportClip]) -> str:
    if len(training) == 1:
        return "the one utterance for training must serve for val too"
    # The same ids that pack holds out by default, whose fate does not depend on the others.
    in_share = sum(val_draw(clip.id) < DEFAULT_VAL * 2**64 for clip in training)
    count = min(max(in_share, 1), len(training) - 1)
    for clip in heapq.nsmallest(count, training, key=lambda clip: val_draw(clip.id)):
        clip.split = VAL
    return f"these utterances have no val split, so {count:,} of train are held out"


def by_use(clips: Sequence[ExportClip]) -> dict[str, list[ExportClip]]:
    """The clips under train, val and, for all other splits, test. A lone training clip also serves for val."""
    groups: dict[str, list[ExportClip]] = {}
    for clip in clips:
        groups.setdefault(clip.split if clip.split in (TRAIN, VAL) else TEST, []).append(clip)
    groups.setdefault(VAL, groups[TRAIN])
    return groups
