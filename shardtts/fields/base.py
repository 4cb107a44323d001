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
    """The base class of fields: a field computes one array for each utterance.

    To write your own, subclass this, define `compute`, and register the class with `register_field`. Annotated class
    attributes are its settings, which the recipe's table of the field's name fills.

    A stored value is reused while the field's inputs, its settings and its code are unchanged. The code is the class
    itself, and the functions and constants that it uses from its own module.

    Attributes:
        version: A number to raise when code that shardtts cannot see changes the result, so that stored values are
            computed again.
        not_fingerprinted: The names of the settings that do not change the result, such as the path of a file whose
            content `environment` covers.
        axis: What the last axis of the values runs along: "frames", "samples", "tokens", "scalar" or "other". The
            `crop` collate cuts along frames and samples, and `Filter(values=...)` selects on scalars. None means that
            readers tell it from the lengths of the stored values. Set it without an annotation, which would make it a
            setting.
    """

    version: ClassVar[int] = 1
    not_fingerprinted: ClassVar[tuple[str, ...]] = ()
    axis: ClassVar[Any] = None

    # Only built-in fields set the rest.
    # Whether it must be fitted to the packed data before any value can be computed.
    is_fitted: ClassVar[bool] = False
    # Which of its values the dataset keeps statistics of.
    statistics_over: ClassVar[Literal["all", "positive"] | None] = None
    # A name for each of its numbers, under which that number is read as a scalar field.
    scores: ClassVar[tuple[str, ...]] = ()
    # For a voice's vector, the name of the score that comes from comparing it with others.
    likeness: ClassVar[str | None] = None
    # Whether a user's field may take its name, because an earlier release left the name free.
    gives_way: ClassVar[bool] = False

    def compute(self, *args: Any, **kwargs: Any) -> Any:
        """Compute the field for one utterance.

        Define it with the parameters that you need, and shardtts fills them by name:

        - `audio` is the mono float32 samples, and any other field's name is that field's array. Arrays are read-only.
        - `text`, `id`, `speaker`, `language` and `labels` are the utterance's transcript and metadata.
        - `sample_rate`, `num_samples`, `num_frames` and `stft` are the audio's rate and lengths, and the STFT settings.
        - `mel_field`, and likewise for any other field, is that field with its settings.
        - `warn` is a function that reports a message and keeps the utterance.

        Args:
            *args: Unused, as the inputs are passed by name.
            **kwargs: The inputs that the subclass's parameters name.

        Returns:
            An array of finite numbers, with time as its last axis.

        Raises:
            Rejected: To leave the utterance out.
        """
        raise NotImplementedError

    def inputs(self) -> tuple[str, ...]:
        """Name the parameters of `compute` to fill.

        Override it if the settings make some of them unnecessary, and give those a default in `compute`.

        Returns:
            The names. Unless it is overridden, they are all the parameters of `compute`.
        """
        return parameters_of(type(self).compute)

    def needs_transcript(self) -> bool:
        """Say whether the field rejects every utterance that has no transcript.

        Only built-in fields are asked, so that a command can stop early if no utterance has one.

        Returns:
            True if it does.
        """
        return False

    def check(self, sample_rate: int, stft: Stft) -> None:
        """Check the settings against the rest of the recipe, before any value is computed.

        Args:
            sample_rate: The recipe's sample rate, in Hz.
            stft: The recipe's table `[stft]`, whose keys are attributes, as in `stft.hop_samples`.

        Raises:
            UsageError: If the settings do not suit them.
        """

    def environment(self) -> Any:
        """Name whatever else decides the result, such as a library's version or a file's hash.

        When this changes, the stored values are computed again.

        Returns:
            Strings, numbers and lists of them, or None if there is nothing.
        """
        return None

    def vocabulary(self) -> Vocabulary | None:
        """Give the symbols that the values are ids of.

        Returns:
            The vocabulary, or None if the values are not ids of symbols.
        """
        return None

    def num_classes(self) -> int | None:
        """Say how many different codes there are, if the values are codes.

        Returns:
            The number that `Dataset.num_classes` gives for the field, or None if the values are not codes.
        """
        return None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Derivable(Field):
    """A field that a reader can compute from stored ones, with the same values.

    Args:
        store: Whether to write the values into the dataset. If not, readers compute them from the field's inputs. If
            those are not packed, the field is stored anyway.
    """

    not_fingerprinted: ClassVar[tuple[str, ...]] = ("store",)

    # If true, readers derive it only from a dataset that lists it as a field, and not from any that has its inputs.
    must_be_listed: ClassVar[bool] = False

    store: bool = True

    def derive(self, stored: Mapping[str, Any], num_samples: int, sample_rate: int, stft: Stft) -> Any:
        """Compute the field from an utterance's stored arrays, among which the audio is 16-bit."""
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
    """Make a class decorator that offers a `Field` subclass to recipes and commands under a name.

    The class becomes a frozen dataclass, whose annotated attributes are the keys of the recipe's table of that name.

    Args:
        name: The field's name, of up to 31 characters from a-z, 0-9 and _. It must not end in `_lengths` or `_field`,
            or be a name that shardtts uses, such as `mel` or `text`.

    Returns:
        The decorator, which returns the class that it is given.
    """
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
    is_well_formed = (
        isinstance(name, str)
        and re.fullmatch(FIELD_PATTERN, name) is not None
        and not name.endswith(("_lengths", SETTINGS_SUFFIX))
    )
    require(is_well_formed, "the field's name", name, "up to 31 of a-z, 0-9 and _, and not end in _lengths or _field")
    is_taken_by_built_in = name in FIELDS and is_built_in(FIELDS[name]) and not FIELDS[name].gives_way
    if name in _RESERVED_NAMES or is_taken_by_built_in:
        raise UsageError(f"the field name {name!r} is taken by shardtts; choose another")


def is_built_in(cls: type[Field]) -> bool:
    return cls.__module__.startswith("shardtts.")


@functools.cache
def parameters_of(method: Callable[..., Any]) -> tuple[str, ...]:
    return tuple(inspect.signature(method).parameters)[1:]
