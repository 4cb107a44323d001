"""From magnitudes to the values that a trainer sees."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from shardtts.errors import require

Log = Literal["none", "ln", "log10", "db"]


@dataclass(frozen=True, kw_only=True)
class Compression:
    log: Log = "ln"
    floor: float = 1e-5
    # With `db`, the levels from `reference_db + min_db` to `reference_db` are mapped onto this range and clipped.
    normalize_to: tuple[float, ...] = ()
    reference_db: float = 20.0
    min_db: float = -100.0
    dtype: Literal["float32", "float16"] = "float32"

    def __post_init__(self) -> None:
        require(self.floor > 0, "floor", self.floor, "above 0")
        require(self.min_db < 0, "min_db", self.min_db, "below 0")
        is_range = len(self.normalize_to) == 2 and self.normalize_to[0] < self.normalize_to[1] and self.log == "db"
        require(
            is_range or not self.normalize_to, "normalize_to", self.normalize_to, '[lowest, highest], with log = "db"'
        )

    def compress(self, magnitudes: NDArray[Any]) -> NDArray[Any]:
        """It overwrites its argument."""
        values = magnitudes
        if self.log != "none":
            (np.log if self.log == "ln" else np.log10)(values.clip(self.floor, np.inf, out=values), out=values)
        if self.log == "db":
            values *= 20
        if self.normalize_to:
            lowest, highest = self.normalize_to
            values = lowest + (highest - lowest) * np.clip(
                (values - self.reference_db - self.min_db) / -self.min_db, 0, 1
            )
        return values.astype(self.dtype, copy=False)
