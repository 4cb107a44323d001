"""Rows grouped by their speaker, language or a label, across the datasets of a mix."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from shardtts.format.edit_log import spell_number
from shardtts.format.members import Array
from shardtts.reading.filtering import require_label
from shardtts.reading.mixing import Sources

ABSENT = ""  # The name of the group of those without the label.


def groups_of(
    sources: Sources, rows: list[Array], by: str, columns: Collection[str]
) -> tuple[Array, Mapping[str, int]]:
    """For `rows`, given by dataset: each one's group, and the group of each value. Groups count from 0.

    `columns` are the names that `by` may have besides a label's.
    """
    if by in columns:
        known = sources.speakers if by == "speaker" else sources.languages
        ids = sorted(known.values())  # They may have gaps.
        groups = [
            np.searchsorted(ids, sources.common_ids(number, by)).astype(np.uint32)[packed.column(by, own)]
            for number, (packed, own) in enumerate(zip(sources.packs, rows, strict=True))
        ]
        return np.concatenate(groups), {name: group for group, name in enumerate(sorted(known, key=known.__getitem__))}
    require_label(sources, by, columns)
    names: dict[str, int] = {}
    groups = []
    for packed, own in zip(sources.packs, rows, strict=True):
        column, texts = packed.label(by)
        values, inverse = np.unique(column, return_inverse=True)
        if texts:
            found = [texts[code] if code >= 0 else ABSENT for code in values.tolist()]
        else:
            found = list(map(value_name, values.tolist()))
        groups.append(np.array([names.setdefault(name, len(names)) for name in found], np.uint32)[inverse[own]])
    return np.concatenate(groups), names


def value_name(value: Any) -> str:
    """One spelling for 3, 3.0 and "3"."""
    if isinstance(value, str):
        return value
    if value is None or np.isnan(value):
        return ABSENT
    return spell_number(value)
