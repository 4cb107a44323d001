"""What the table cannot tell, from a random sample of the clips."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from shardtts.audio.pcm import to_float
from shardtts.fields.base import AUDIO
from shardtts.format.members import Array
from shardtts.progress import Progress
from shardtts.reading.decode import Item, decode_items
from shardtts.reading.fetch import fetch_members
from shardtts.reading.packed import Packed
from shardtts.report.signal import Measures, measure

_SYMBOL_FIELDS = ("tokens", "phones")
_SECONDS_PER_READ = 600


@dataclass(frozen=True)
class Sample:
    rows: Array
    measures: dict[str, Array]  # Each of `Measures` for each row, and NaN for a row without audio.
    symbol_counts: dict[str, Array]  # By field, then by id.


def take_sample(packed: Packed, size: int, *, progress: bool) -> Sample:
    """The same rows in every run."""
    total, rate = packed.manifest.utterances, packed.manifest.sample_rate
    drawn = np.sort(np.random.default_rng(0).choice(total, min(size, total), replace=False))
    rows = np.flatnonzero(packed.kept)[drawn]
    measures = np.full((len(rows), len(Measures._fields)), np.nan)
    vocabularies = {name: symbols for name, symbols in packed.vocabularies.items() if name in _SYMBOL_FIELDS}
    counts = {name: np.zeros(len(symbols), np.int64) for name, symbols in vocabularies.items()}
    with Progress("report", len(rows), visible=progress) as bar:
        for position, item in enumerate(read_stored(packed, rows, [AUDIO, *counts])):
            if AUDIO in item:
                measures[position] = measure(to_float(item[AUDIO]), rate)
            for name in counts.keys() & item.keys():
                np.add.at(counts[name], item[name], 1)
            bar.advance(1, item["num_samples"] / rate)
    return Sample(rows, dict(zip(Measures._fields, measures.T, strict=True)), counts)


def read_stored(packed: Packed, rows: Array, members: Sequence[str]) -> Iterator[Item]:
    """Each row with whichever of the members it has, a few minutes of audio at a time."""
    request = packed.request([name for name in members if packed.suffix_of(name)])
    seconds = np.cumsum(packed.table["num_samples"][rows]) / packed.manifest.sample_rate
    for some in np.split(rows, np.flatnonzero(np.diff(seconds // _SECONDS_PER_READ)) + 1) if len(rows) else ():
        yield from decode_items(packed, some, request, fetch_members(packed, some, request.members).whole())
