"""The values of scores. The tables have them all, so no tar is read."""

from shardtts.format.members import Array
from shardtts.reading.packed import Packed


def score_values(packed: Packed, name: str, rows: Array | None = None) -> Array:
    """Of one of `manifest.scores`: a float for each of these rows or of all, NaN where there is none.

    It is always the one that `score` made, never a user's field or label of the same name.
    """
    return packed.column(f"{packed.manifest.scores[name]}.{name}.value", rows)
