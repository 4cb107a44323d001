"""The parts of a layout, once a dataset has said which ids each can hold."""

from dataclasses import dataclass

import numpy as np

from shardtts.errors import UsageError
from shardtts.format.members import Array


@dataclass(frozen=True)
class Mark:
    """A special id."""

    id: int
    loss: bool


@dataclass(frozen=True)
class Span:
    """A field's values."""

    key: str  # In an utterance: the field, or `prompt_<field>`.
    field: str
    is_codes: bool
    ids: range
    loss: bool

    @property
    def of_prompt(self) -> bool:
        return self.key != self.field

    def holds(self, ids: Array) -> Array:
        return (self.ids.start <= ids) & (ids < self.ids.stop)

    def describe(self) -> str:
        return f"{self.key} ({self.ids.start} to {self.ids[-1]})"


def require_within(values: Array, classes: int, key: str) -> None:
    if values.size and values.dtype.kind not in "iu":
        raise UsageError(f"{key} holds {values.dtype}, and a layout can place only whole numbers")
    outside = np.extract((values < 0) | (values >= classes), values)
    if len(outside):
        raise UsageError(f"{key} holds {outside[0]}, and its values must be from 0 to {classes - 1}")
