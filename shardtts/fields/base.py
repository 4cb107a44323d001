"""What a field is, and the registry that built-in fields and users' own share."""

import dataclasses
import functools
import inspect
import re
import warnings
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Literal, TypeVar, dataclass_transform

from shardtts.audio.dsp.stft import Stft
from shardtts.audio.pcm import to_float
from shardtts.errors import UsageError, require
from shardtts.format.manifest import Axis, Vocabulary
from shardtts.format.names import FIELD_PATTERN

AUDIO = "audio"
SETTINGS_SUFFIX = "_field"  # The input `tokens_field` is that field itself, with its settings.

# What `compute` can ask for besides other fields: the parts of the utterance and of the recipe that each rests on.
BASIC_INPUTS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    AUDIO: (("audio",), ("sample_rate",)),
    "num_samples": (("num_samples",), ("sample_rate",)),
    "num_frames": (("num_samples",), ("sample_rate", "stft")),
    "sample_rate": ((), ("sample_rate",)),
    "stft": ((), ("stft",)),
    "warn": ((), ()),
    **{name: ((name,), ()) for name in ("id", "text", "speaker", "language", "labels")},
}
_RESERVED_NAMES = {
    *BASIC_INPUTS,
    *("meta", "split", "shard", "label"),  # Members and columns.
    *("base", "fields", "imports", "limits", "loader"),  # Recipe keys.
    *("speaker_id", "language_id", "dataset", "seed", "start_frame"),  # Keys of utterances and batches.
}


class Field:
    """Base of all fields. Annotated class attributes are settings, which the recipe's table of that name fills.

    The parameter names of `compute` say what it needs: other fields, `audio` (float32, mono), `text`, `id`,
    `speaker`, `language`, `labels`, `sample_rate`, `num_samples`, `num_frames`, `stft`, or `warn`, a function that
    reports a message without leaving the utterance out. A stored value is reused while these and the settings
    are unchanged.
    """

    version: ClassVar[int] = 1
    """Raise it when code outside the class changes the result."""

    not_fingerprinted: ClassVar[tuple[str, ...]] = ()
    """Settings that do not change the result, such as the path of a file whose content `environment` covers."""

    axis: ClassVar[Any] = None
    """What the last axis of its values runs along: "frames", "samples", "tokens", "scalar" or "other".

    The `crop` collate cuts along frames and samples, and `Filter(values=...)` selects on scalars. If it is left out,
    it is told from the lengths of the stored values.
    """

    # Only built-in fields set these.
    is_fitted: ClassVar[bool] = False  # To the packed data, before any value can be computed.
    statistics_over: ClassVar[Literal["all", "positive"] | None] = None
    scores: ClassVar[tuple[str, ...]] = ()  # A name for each of its numbers, which makes that a scalar field.
    likeness: ClassVar[str | None] = None  # For a voice's vector: the score that comparing it with others gives.
    gives_way: ClassVar[bool] = False  # To a user's field of its name, as an earlier release left the name free.

    def compute(self, *args: Any, **kwargs: Any) -> Any:
        """One utterance's array, time last. Raise `Rejected` to leave the utterance out."""
        raise NotImplementedError

    def inputs(self) -> tuple[str, ...]:
        """The parameters of `compute` to fill, if the settings make some unnecessary."""
        return parameters_of(type(self).compute)

    def needs_transcript(self) -> bool:
        """Whether it rejects every utterance without one. Only built-in fields are asked."""
        return False

    def check(self, sample_rate: int, stft: Stft) -> None:
        """Raise `UsageError` if the settings do not suit the rest of the recipe."""

    def environment(self) -> Any:
        """Whatever else decides the result, such as a library's version, as strings, numbers and lists."""
        return None

    def vocabulary(self) -> Vocabulary | None:
        """The symbols that the values are ids of."""
        return None

    def num_classes(self) -> int | None:
        """If the values are codes, how many there are."""
        return None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Derivable(Field):
    """A field that a reader can compute from stored ones, with the same values."""

    not_fingerprinted: ClassVar[tuple[str, ...]] = ("store",)

    # If true, readers derive it only from a dataset that lists it as a field, and not from any that has its inputs.
    must_be_listed: ClassVar[bool] = False

    store: bool = True

    def derive(self, stored: Mapping[str, Any], num_samples: int, sample_rate: int, stft: Stft) -> Any:
        """From an utterance's stored arrays, among which the audio is 16-bit."""
        inputs = {**stored, "sample_rate": sample_rate, "stft": stft, "num_frames": stft.num_frames(num_samples)}
        if AUDIO in self.inputs():
            inputs[AUDIO] = to_float(stored[AUDIO])
        return self.compute(**{name: inputs[name] for name in self.inputs()})

    def screen(self, input_of: Callable[[str], Any]) -> None:
        """Raise `Rejected` when packing if a reader could not derive the field. `input_of` gives an input by name."""


FIELDS: dict[str, type[Field]] = {}

FieldClass = TypeVar("FieldClass", bound=type[Field])


@dataclass_transform(frozen_default=True, kw_only_default=True)
def register_field(name: str) -> Callable[[FieldClass], FieldClass]:
    """Class decorator: make a `Field` subclass available to recipes as `name`."""
    check_field_name(name)

    def register(cls: FieldClass) -> FieldClass:
        if not issubclass(cls, Field) or (cls.compute is Field.compute and not is_built_in(cls)):
            raise UsageError(f"{cls.__name__} must derive from shardtts.Field and define compute")
        dataclasses.dataclass(frozen=True, kw_only=True)(cls)
        is_mistyped = isinstance(cls.axis, str) and cls.axis not in list(Axis) and "axis" not in cls.__annotations__
        if is_mistyped:  # Only a warning, as a class may have another use for the name.
            warnings.warn(f"{cls.__name__}.axis is ignored: it is none of {', '.join(Axis)}", stacklevel=2)
        FIELDS[name] = cls
        return cls

    return register


def check_field_name(name: str) -> None:
    well_formed = (
        isinstance(name, str) and re.fullmatch(FIELD_PATTERN, name) and not name.endswith(("_lengths", SETTINGS_SUFFIX))
    )
    require(
        bool(well_formed), "the field's name", name, "up to 31 of a-z, 0-9 and _, and not end in _lengths or _field"
    )
    if name in _RESERVED_NAMES or (name in FIELDS and is_built_in(FIELDS[name]) and not FIELDS[name].gives_way):
        raise UsageError(f"the field name {name!r} is taken by shardtts; choose another")


def is_built_in(cls: type[Field]) -> bool:
    return cls.__module__.startswith("shardtts.")


@functools.cache
def parameters_of(method: Callable[..., Any]) -> tuple[str, ...]:
    return tuple(inspect.signature(method).parameters)[1:]
