"""One row of an edit, as it was given. What its columns and cells mean depends on the dataset."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from shardtts.corpus.names import Roles
from shardtts.corpus.rows import as_label, as_text
from shardtts.corpus.utterance import Utterance, find_fault
from shardtts.errors import CorpusError
from shardtts.format.members import Label

IsId = Callable[[str], bool]

_ROLES = Roles()
_MISSING_IN_PANDAS = ("NAType", "NaTType")  # By name, as pandas need not be installed.


@dataclass(frozen=True, eq=False)
class Header:
    """The columns of an edit. Rows with the same columns share one header."""

    names: tuple[str, ...]
    id_position: int
    source: str | None  # None if each row names its own columns.
    separator: str | None  # None if the values have types. Otherwise every cell is text, whatever it stands for.

    @staticmethod
    def of(names: tuple[str, ...], source: str, separator: str) -> "Header":
        position = id_position(names)
        if position is None:
            raise CorpusError(f"{source}: the header has no id column")
        return Header(names, position, source, separator)


class EditRow(NamedTuple):
    source: str  # As file:line, or "row 3".
    header: Header
    cells: Sequence[Label | None]  # One for each name. Text keeps the white space at its ends.


def id_position(names: tuple[str, ...]) -> int | None:
    """The position of the column called id, or else of one that a listing may have instead, such as utt_id."""
    found = [name for name, role in _ROLES.among(names).items() if role == "id"]
    return names.index("id" if "id" in names else found[0]) if found else None


def id_in(row: EditRow) -> str:
    """The row's id, with any white space at its ends."""
    cell = row.cells[row.header.id_position]
    utterance_id = cell if isinstance(cell, str) else as_text(cell)
    if not isinstance(utterance_id, str) or not utterance_id:
        problem = "the row has no id" if cell in (None, "") else f"the id is {cell!r}; it must be text"
        raise CorpusError(f"{row.source}: {problem}")
    return utterance_id


def row_of_mapping(source: str, mapping: Mapping[Any, Any]) -> EditRow:
    """The mapping as a row, with Python's own types, and None for whatever stands for a missing value."""
    names = tuple(mapping)
    header = header_of_keys(names)
    if header is None:
        raise CorpusError(f"{source}: a row needs an id, and keys that are valid text; it has {list(names)!r:.200}")
    return EditRow(source, header, [_plain_value(source, name, value) for name, value in mapping.items()])


@functools.lru_cache(maxsize=1024)
def header_of_keys(keys: tuple[Any, ...]) -> Header | None:
    """The header of a mapping with these keys. None if no key is an id, or one is not text."""
    if _has_fault(dict.fromkeys(keys, "")):
        return None
    names = tuple(map(str, keys))
    position = id_position(names)
    return None if position is None else Header(names, position, None, None)


def _plain_value(source: str, name: str, value: Any) -> Label | None:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or (type(value) is str and value.isascii()) or (type(value) is float and math.isfinite(value)):
        return value
    if (isinstance(value, float) and math.isnan(value)) or type(value).__name__ in _MISSING_IN_PANDAS:
        return None
    label: Label = as_label(value)
    if _has_fault({name: label}):
        raise CorpusError(f"{source}: {name} is {label!r:.80}; use valid text, finite numbers and booleans")
    return label


def _has_fault(values: Mapping[Any, Any]) -> bool:
    """Whether a name or a value is unfit for a label. Then it is unfit for any other column too."""
    return find_fault(Utterance(id="any", audio="", labels=values)) is not None
