"""The page's charts and tables, as numbers. None grows with the dataset."""

import math
from typing import NamedTuple

import numpy as np

from shardtts.epoch.plan import Batching, plan_batches, true_positions
from shardtts.format.members import Array
from shardtts.reading.packed import Packed
from shardtts.report.columns import Columns
from shardtts.report.sampling import Sample

_GROUPS_SHOWN, _SYMBOLS_SHOWN = 200, 300
_MOST_TICKS, _BINS_PER_TICK = 8, 6
_OUTLYING_SHARE = 0.001


class Group(NamedTuple):
    name: str
    utterances: int
    seconds: float


class Breakdown(NamedTuple):
    title: str
    largest: list[Group]
    others: list[Group]


class Histogram(NamedTuple):
    title: str
    unit: str
    is_sampled: bool
    counts: list[int]  # The bins at the ends also hold what lies beyond them.
    edges: list[float]
    ticks: list[float]
    lowest: float
    median: float
    highest: float


class Threshold(NamedTuple):
    value: float
    seconds_at_least: float  # How much speech has this value or a higher one.
    seconds_at_most: float


class ScoreChart(NamedTuple):
    histogram: Histogram
    thresholds: list[Threshold]  # From a sample, they are scaled up to the whole dataset.


class Padding(NamedTuple):
    max_seconds: float
    too_long: int  # If any utterance is, the loader refuses this cap, and the rest is 0.
    batches: int = 0
    utterances_per_batch: float = 0
    padding: float = 0
    fill: float = 0


class Coverage(NamedTuple):
    field: str
    size: int
    num_seen: int
    seen: list[tuple[str, int]]  # The commonest first. Of very many, the commonest and the rarest.
    unseen: list[str]


def breakdowns(columns: Columns) -> list[Breakdown]:
    packed, rate = columns.packed, columns.packed.manifest.sample_rate
    groups = {"split": [Group(name, s.utterances, s.samples / rate) for name, s in packed.manifest.splits.items()]}
    for column, names in (("speaker", packed.speaker_names), ("language", packed.language_names)):
        of_rows = packed.column(column)[columns.kept]
        ids, counts = np.unique(of_rows, return_counts=True)
        seconds = np.bincount(ids.searchsorted(of_rows), columns.seconds[columns.kept])
        named = (names[number] for number in ids.tolist())
        groups[column] = list(map(Group, named, counts.tolist(), seconds.tolist()))
    ranked = {title: sorted(found, key=lambda group: -group.seconds) for title, found in groups.items()}
    return [Breakdown(title, found[:_GROUPS_SHOWN], found[_GROUPS_SHOWN:]) for title, found in ranked.items()]


def histograms(columns: Columns) -> list[Histogram]:
    candidates = [
        _histogram("Duration", "seconds", columns.seconds),
        _histogram("Speaking rate", f"{columns.symbol_unit} a second", columns.rate),
    ]
    return [histogram for histogram in candidates if histogram]


def score_charts(columns: Columns, sample: Sample) -> list[ScoreChart]:
    charts = []
    all_seconds = np.nansum(columns.seconds, dtype=np.float64)
    for name, of_rows in (sample.scores | columns.scores).items():
        is_sampled = name in sample.scores and len(sample.rows) < columns.packed.manifest.utterances
        is_known = ~np.isnan(of_rows)
        values, seconds = of_rows[is_known], columns.seconds[is_known].astype(np.float64)
        if histogram := _histogram(columns.name_in_filters(name), "", values, is_sampled):
            if is_sampled:
                seconds *= all_seconds / seconds.sum()
            thresholds = [
                Threshold(tick, float(seconds @ (values >= tick)), float(seconds @ (values <= tick)))
                for tick in histogram.ticks
            ]
            charts.append(ScoreChart(histogram, thresholds))
    return charts


def _histogram(title: str, unit: str, values: Array, is_sampled: bool = False) -> Histogram | None:
    values = values[np.isfinite(values)]
    if len(values) == 0:
        return None
    # One wild value must not squeeze all the others into a bin.
    low, median, high = np.quantile(values, [_OUTLYING_SHARE, 0.5, 1 - _OUTLYING_SHARE]).tolist()
    least_step = (max(high - low, abs(median) / 10) or 0.1) / (_MOST_TICKS - 2)
    power = 10.0 ** math.floor(math.log10(least_step))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least_step)
    first, last = math.floor(low / step), math.floor(high / step) + 1
    span = first * step, last * step
    counts, edges = np.histogram(values.clip(*span), (last - first) * _BINS_PER_TICK, span)
    ticks = [float(f"{number * step:.6g}") for number in range(first, last + 1)]
    lowest, highest = float(values.min()), float(values.max())
    return Histogram(title, unit, is_sampled, counts.tolist(), edges.tolist(), ticks, lowest, median, highest)


def padding_at(packed: Packed, split: str, max_seconds: float) -> Padding:
    """The padding in the first epoch, as the loader plans it with its default seed and no filters or weights."""
    rows = true_positions(packed.in_split(split))
    lengths = packed.table["num_samples"][rows]
    max_samples = int(max_seconds * packed.manifest.sample_rate)
    if too_long := int(np.count_nonzero(lengths > max_samples)):
        return Padding(max_seconds, too_long)
    starts = np.unique(rows.searchsorted(packed.shard_starts.astype(rows.dtype)))[:-1]
    plan = plan_batches(lengths, starts, Batching(max_samples), (0, 0, 0))
    sizes = np.diff(plan.bounds)
    padded = int(np.maximum.reduceat(lengths[plan.order], plan.bounds[:-1]) @ sizes)
    padding = 1 - int(lengths.sum(dtype=np.int64)) / padded
    fill = padded / (len(sizes) * max_samples)
    return Padding(max_seconds, 0, len(sizes), float(sizes.mean()), padding, fill)


def coverage(packed: Packed, field: str, counts: Array) -> Coverage:
    vocabulary, symbols = packed.manifest.vocabularies[field], packed.vocabularies[field]
    totals = dict.fromkeys(symbols, 0)  # A symbol may have two ids.
    for symbol, count in zip(symbols, counts.tolist(), strict=True):
        totals[symbol] += count
    for special in {vocabulary.pad_id, vocabulary.blank_id}:
        if special is not None and special >= 0:
            totals.pop(symbols[special], None)
    seen = sorted(((symbol, count) for symbol, count in totals.items() if count), key=lambda pair: -pair[1])
    unseen = [symbol for symbol, count in totals.items() if not count]
    shown = seen if len(seen) <= _SYMBOLS_SHOWN else seen[: _SYMBOLS_SHOWN // 2] + seen[-_SYMBOLS_SHOWN // 2 :]
    return Coverage(field, len(totals), len(seen), shown, unseen[:_SYMBOLS_SHOWN])
