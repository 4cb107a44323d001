"""What the fields that a model computes have in common."""

import dataclasses
import math
import re
from collections.abc import Generator, Iterable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar

from shardtts.errors import require
from shardtts.fields.base import Field, parameters_of
from shardtts.format.members import Array

if TYPE_CHECKING:
    from shardtts.models.running import Model

Steps = Generator[Any, Array, Array]
Precision = Literal["float32", "float16", "bfloat16"]
Clip = TypeVar("Clip")

DEFAULT_BATCH_SECONDS = 120.0


class ModelBatching(NamedTuple):
    seconds: float = DEFAULT_BATCH_SECONDS
    precision: Precision = "float32"


def batches_by_length(clips: Iterable[tuple[Clip, float]], cap_seconds: float) -> list[list[Clip]]:
    """Of clips with their seconds, the longest first. A batch's size times its longest clip is within the cap.

    A clip that is longer than the cap is a batch by itself. Clips of equal length keep their order.
    """
    batches: list[list[Clip]] = []
    longest = 0.0
    for clip, seconds in sorted(clips, key=lambda pair: -pair[1]):
        if batches and (len(batches[-1]) + 1) * longest <= cap_seconds:
            batches[-1].append(clip)
        else:
            batches.append([clip])
            longest = seconds
    return batches


class Batched(Field):
    def batching(self) -> ModelBatching | None:
        """None if the settings leave it to `compute` after all."""
        raise NotImplementedError

    def load(self, device: str) -> "Model":
        """Called once for each GPU, or once in each worker on the CPU."""
        raise NotImplementedError

    def steps(self, *args: Any, **kwargs: Any) -> Steps:
        """Like `compute`, but it yields one utterance's input to the model, and is sent the output."""
        raise NotImplementedError

    def step_inputs(self) -> tuple[str, ...]:
        """The parameters of `steps` to fill."""
        return parameters_of(type(self).steps)


def batching_of(field: Field) -> ModelBatching | None:
    return field.batching() if isinstance(field, Batched) else None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Latent(Batched):
    """A field that rests on weights. Their content is in its fingerprint, and their place is not."""

    batch_seconds: float = DEFAULT_BATCH_SECONDS
    precision: Precision = "float32"
    languages: tuple[str, ...] = ()  # Empty: all.

    def __post_init__(self) -> None:
        require(0 < self.batch_seconds < math.inf, "batch_seconds", self.batch_seconds, "above 0")

    def batching(self) -> ModelBatching | None:
        return ModelBatching(self.batch_seconds, self.precision)

    def inputs(self) -> tuple[str, ...]:
        return (*self.step_inputs(), *(["language"] if self.languages else []))

    def covers(self, language: str) -> bool:
        """`zh` covers `ZH` and `zh-CN` too."""
        subtags = _subtags(language)
        return not self.languages or any(subtags[: len(own)] == own for own in map(_subtags, self.languages))

    def weights_used(self) -> str | None:
        """What to tell the user, if a name or pattern could have meant others."""
        return None


def _subtags(language: str) -> list[str]:
    return re.split("[-_]", language.lower())
