"""The conditions on a dataset that is a corpus, as plain data among its remembered flags."""

import dataclasses
import os
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from shardtts.reading.conditions import Conditions
from shardtts.reading.filtering import Filter

_CONDITIONS, _FILTER = "conditions", "filters"
_BY_NAME = ("labels", "values")  # In these a tuple is a range, which JSON could not tell from a list.


def filters_as_flags(filters: Filter | Conditions | None, spell_path: Callable[[Any], str]) -> dict[str, Any]:
    if not filters:
        return {}
    key = _FILTER if isinstance(filters, Filter) else _CONDITIONS
    return {key: as_data(filters, spell_path)}


def as_data(filters: Filter | Conditions, spell_path: Callable[[Any], str] = os.fspath) -> dict[str, Any]:
    """The conditions that were given."""
    data: dict[str, Any] = {}
    for field in dataclasses.fields(filters):
        name, value = field.name, getattr(filters, field.name)
        if name in _BY_NAME:
            if value:
                data[name] = {key: _range_or_list(wanted) for key, wanted in value.items()}
        elif name.endswith("ids") and isinstance(value, str | os.PathLike):
            data[name] = spell_path(value)
        elif value is not None:
            data[name] = sorted(value) if isinstance(value, tuple | frozenset) else _plain(value)
    return data


def with_filters_restored(flags: Mapping[str, Any]) -> dict[str, Any]:
    """Remembered flags as the keywords of a `DatasetCorpus`."""
    keywords = dict(flags)
    if _FILTER in keywords:
        data = dict(keywords[_FILTER])
        for name in data.keys() & _BY_NAME:
            data[name] = {key: _range_as_tuple(wanted) for key, wanted in data[name].items()}
        keywords["filters"] = Filter(**data)
    if _CONDITIONS in keywords:
        keywords["filters"] = Conditions(**keywords.pop(_CONDITIONS))
    return keywords


def _range_or_list(wanted: Any) -> Any:
    values = list(map(_plain, wanted))
    return {"lowest": values[0], "highest": values[1]} if isinstance(wanted, tuple) else sorted(values, key=repr)


def _range_as_tuple(wanted: Any) -> Any:
    return (wanted["lowest"], wanted["highest"]) if isinstance(wanted, dict) else wanted


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value
