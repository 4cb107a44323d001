"""Sums from which the manifest's statistics follow, so that shards can be added up without reading them again."""

from collections.abc import Iterable, Mapping

import numpy as np
from msgspec import Struct

from shardtts.format.members import Array

FIELDS_WITH_STATISTICS = ("mel", "f0", "energy")

# Rows: count, sum, sum of squares, least, greatest. A column for each mel band, else one.
Moments = list[list[float]]


class Statistics(Struct, frozen=True):
    """Over all frames, or the voiced ones for F0. Each list has an entry for each mel band, else one."""

    frames: int
    mean: list[float]
    std: list[float]
    min: list[float]
    max: list[float]


def moments_of(name: str, value: Array) -> Array | None:
    rows = np.atleast_2d(value[value > 0] if name == "f0" else value)
    if rows.size == 0:
        return None
    count, wide = np.full(len(rows), rows.shape[1]), rows.astype(np.float64)
    return np.array([count, wide.sum(axis=1), np.vecdot(wide, wide), rows.min(axis=1), rows.max(axis=1)], np.float64)


def combine(parts: Iterable[Mapping[str, Array | Moments]]) -> dict[str, Moments]:
    by_field: dict[str, list[Array | Moments]] = {}
    for part in parts:
        for name, moments in part.items():
            by_field.setdefault(name, []).append(moments)
    stacks = {name: np.array(found) for name, found in sorted(by_field.items())}
    return {
        name: [*stack[:, :3].sum(axis=0).tolist(), stack[:, 3].min(axis=0).tolist(), stack[:, 4].max(axis=0).tolist()]
        for name, stack in stacks.items()
    }


def statistics_of(moments: Moments) -> Statistics:
    count, total, squares, least, greatest = np.array(moments)
    mean = total / count
    std = np.sqrt(np.maximum(squares / count - mean**2, 0))
    return Statistics(int(count[0]), *([float(f"{x:.7g}") for x in row] for row in (mean, std, least, greatest)))
