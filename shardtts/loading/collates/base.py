"""What the built-in collates share. They work in NumPy, and their arrays become tensors at the end."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shardtts.audio.dsp.stft import Stft
from shardtts.audio.pcm import Samples, to_float
from shardtts.errors import require
from shardtts.fields.base import AUDIO
from shardtts.fields.builtin.spectra import Mel
from shardtts.format.manifest import Axis
from shardtts.format.members import TEXT, Array
from shardtts.loading.prompts import PROMPT_ID, prompt_name
from shardtts.loading.sequence_size import SequenceSize
from shardtts.loading.sequences.template import Template
from shardtts.reading.decode import Item
from shardtts.reading.packed import LABELS
from shardtts.recipes.tables import LoaderDefaults
from shardtts.recycling import recycled_array

Batch = dict[str, Any]

CLEAN_AUDIO = "clean_audio"  # What `Augment` keeps beside the audio that it changes.

_BATCH_DTYPES = {"f": np.float32, "i": np.int64, "u": np.int64, "b": np.bool_}
_NUMBERS = {"speaker_id": "speaker", "language_id": "language", "dataset": "dataset", "start_frame": "start_frame"}
_CROP, _NOISE = 0, 1


@dataclass(frozen=True)
class Context:
    """What a collate knows of the data."""

    fields: tuple[str, ...]
    pad_values: Mapping[str, int]
    sample_rate: int
    stft: Stft
    mel: Mel
    bits: Mapping[str, int]
    defaults: LoaderDefaults
    num_classes: Mapping[str, int]
    vocabularies: Mapping[str, Sequence[str]]
    num_speakers: int
    axes: Mapping[str, Axis]  # Of each of the fields that is an array.
    count_codebooks: Callable[[str], int]  # Of a field of codes.
    prompt_fields: tuple[str, ...] = ()  # Each utterance has these as `prompt_<field>`.
    added: tuple[str, ...] = ()  # The keys that transforms gave the utterances.
    max_tokens: int | None = None
    packing: bool = False
    templates: dict[int | None, Template] = dataclasses.field(default_factory=dict)  # Kept, by number of codebooks.


@dataclass(frozen=True, kw_only=True)
class BuiltInCollate:
    """The options that every built-in collate takes.

    Args:
        noise_snr_db: Adds white noise to `audio`, at a signal-to-noise ratio in dB that is drawn from `(lowest,
            highest)`. The other stored fields stay clean. Empty adds no noise.
    """

    noise_snr_db: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        is_range = len(self.noise_snr_db) == 2 and self.noise_snr_db[0] <= self.noise_snr_db[1]
        require(is_range or not self.noise_snr_db, "noise_snr_db", self.noise_snr_db, "(lowest, highest)")

    def needed_fields(self) -> tuple[str, ...]:
        return ()

    def needed_prompt_fields(self) -> tuple[str, ...]:
        return ()

    def check(self, context: Context) -> None:
        """Refuse, before any batch is made, data that it cannot work on."""

    def sequence_size(self, context: Context) -> SequenceSize | None:
        """How many ids an utterance becomes. None if it makes no sequences, and so cannot go by `max_tokens`."""
        return None

    def __call__(self, context: Context, items: Sequence[Item]) -> Batch:
        raise NotImplementedError

    def with_noise(self, item: Item) -> Item:
        if not self.noise_snr_db:
            return item
        audio, random = float_audio(item), _generator(item, _NOISE)
        level = np.sqrt(np.mean(audio**2)) * 10 ** (-random.uniform(self.noise_snr_db[0], self.noise_snr_db[1]) / 20)
        return item | {AUDIO: audio + np.float32(level) * random.standard_normal(len(audio), np.float32)}


def float_audio(item: Item) -> Samples:
    audio: Array = item[AUDIO]
    return to_float(audio) if audio.dtype == np.int16 else audio


def random_start(item: Item, choices: int) -> int:
    return int(_generator(item, _CROP).integers(max(choices, 1)))


def _generator(item: Item, purpose: int) -> np.random.Generator:
    return np.random.default_rng((*item["seed"], purpose))


def identities(items: Sequence[Item]) -> Batch:
    """What every batch has: its utterances' ids, speakers and languages, and any other of `_NUMBERS`."""
    keys = items[0] if items else ("speaker_id", "language_id")
    batch: Batch = {"id": [item["id"] for item in items]}
    if PROMPT_ID in keys:
        batch[PROMPT_ID] = [item[PROMPT_ID] for item in items]
    for key, name in _NUMBERS.items():
        if key in keys:
            batch[name] = np.array([item[key] for item in items], np.int64)
    return batch


def lengths(arrays: Sequence[Array]) -> Array:
    return np.array([array.shape[-1] for array in arrays], np.int64)


def pad_fields(context: Context, items: Sequence[Item], min_lengths: Mapping[str, int] | None = None) -> Batch:
    """A batch of every field. What transforms added is padded if it is an array, and stacked if it is a number."""
    batch = identities(items)
    if context.prompt_fields:
        batch.setdefault(PROMPT_ID, [])  # Also if every utterance was damaged and skipped.
    field_of = {name: name for name in context.fields} | {prompt_name(name): name for name in context.prompt_fields}
    for name in [*field_of, *context.added]:
        values, field = [item[name] for item in items], field_of.get(name, name)
        if field in (TEXT, LABELS):
            batch[name] = values
        elif name in field_of or all(isinstance(value, np.ndarray) and value.ndim > 0 for value in values):
            batch[name] = pad_arrays(name, values, context.pad_values.get(field, 0), (min_lengths or {}).get(name, 0))
            batch[f"{name}_lengths"] = lengths(values)
        elif all(isinstance(value, int | float | np.number | np.bool_) for value in values):
            batch[name] = pad_arrays(name, [np.array([value]) for value in values])[:, 0]
        else:
            batch[name] = values
    return batch


def pad_arrays(name: str, arrays: list[Array], pad_value: int = 0, min_length: int = 0) -> Array:
    """Pad and stack the arrays. NumPy holds no lock while it copies, and starts no threads beside the trainer's."""
    if not arrays:  # Every utterance of the batch was damaged and skipped.
        return np.empty((0, 0), np.float32)
    is_pcm = name == AUDIO and all(array.dtype == np.int16 and array.ndim == 1 for array in arrays)
    if name == AUDIO and not is_pcm:  # A transform may return either kind, and with channels.
        arrays = [to_float(array) if array.dtype == np.int16 else array for array in arrays]
    dtype = np.float32 if is_pcm else _BATCH_DTYPES[np.result_type(*{array.dtype for array in arrays}).kind]
    shape = [max(sizes) for sizes in zip(*(array.shape for array in arrays), strict=True)]
    shape[-1] = max(shape[-1], min_length)
    padded = recycled_array((len(arrays), *shape), dtype)
    # Each call that fills memory lets go of the interpreter's lock, and a busy trainer pays for taking it back. So one
    # call fills the margins of the whole batch, from its shortest length on, and spares the rest a pass.
    shortest = [min(sizes) for sizes in zip(*(array.shape for array in arrays), strict=True)]
    for axis, size in enumerate(shortest, 1):
        padded[(*[slice(None)] * axis, slice(size, None))] = pad_value
    if is_pcm:
        from shardtts.audio.dsp.pcm_rows import fill_rows  # A loader without audio never needs LLVM.

        fill_rows(padded, arrays)
    else:
        for target, array in zip(padded, arrays, strict=True):
            target[tuple(map(slice, array.shape))] = array
    return padded
