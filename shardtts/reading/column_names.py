"""What an utterance's values are called in the file that `table` writes, in an edit, and in --where."""

from collections.abc import Collection

from shardtts.format.edit_log import LABEL_PREFIX
from shardtts.format.manifest import Axis
from shardtts.reading.axes import axis_of
from shardtts.reading.packed import Packed

FIXED_COLUMNS = ("id", "text", "speaker", "language", "split", "seconds")
REMOVE = "remove"  # Only in an edit.


def scalar_fields(packed: Packed) -> list[str]:
    """Those that have a column: a user's field that is called like a fixed column has none."""
    names = [name for name in packed.manifest.stored_fields if name not in (*FIXED_COLUMNS, REMOVE)]
    return [name for name in names if axis_of(packed, name) == Axis.SCALAR]


def label_columns(packed: Packed, scalars: Collection[str]) -> dict[str, str]:
    """The name of each label by that of its column, in the order of the labels' names."""
    return {_column_of(name, scalars): name for name in sorted(packed.label_names)}


def _column_of(label: str, scalars: Collection[str]) -> str:
    folded = label.strip().lower()  # A header's case means nothing to an edit, nor to SQL.
    is_reserved = folded in ("", *FIXED_COLUMNS, REMOVE, *scalars) or folded.startswith(LABEL_PREFIX)
    return LABEL_PREFIX + label if is_reserved else label
