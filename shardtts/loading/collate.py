"""Utterances become one batch of tensors."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shardtts.audio.pcm import to_float
from shardtts.errors import require, unknown_name
from shardtts.fields.base import AUDIO
from shardtts.fields.settings import parse_settings
from shardtts.format.members import TEXT, Array
from shardtts.loading.decode import Item
from shardtts.loading.packed import LABELS, Packed

Batch = dict[str, Any]

_BATCH_DTYPES = {"f": np.float32, "i": np.int64, "u": np.int64, "b": np.bool_}
_NUMBERS = {"speaker_id": "speaker", "language_id": "language", "dataset": "dataset", "start_frame": "start_frame"}
_PER_SAMPLE, _PER_FRAME = (AUDIO, "mulaw", "quantized"), ("mel", "linear")


@dataclass(frozen=True)
class Context:
    """What a built-in collate knows of the data."""

    fields: tuple[str, ...]
    pad_values: Mapping[str, int]
    hop_samples: int


@dataclass(frozen=True)
class Pad:
    """Arrays are padded at the end of every axis, and `<field>_lengths` has the length of the last."""

    def __call__(self, context: Context, items: Sequence[Item]) -> Batch:
        return _pad_batch(context, items, {})


@dataclass(frozen=True)
class Crop:
    """The same random stretch of an utterance's audio and spectrograms. A shorter utterance is padded."""

    frames: int = 32

    def __post_init__(self) -> None:
        require(self.frames > 0, "frames", self.frames, "above 0")

    def __call__(self, context: Context, items: Sequence[Item]) -> Batch:
        per_frame = dict.fromkeys(_PER_FRAME, 1) | dict.fromkeys(_PER_SAMPLE, context.hop_samples)
        cropped = []
        for item in items:
            last_start = max(0, item["num_samples"] // context.hop_samples - self.frames)
            start = int(np.random.default_rng(item.get("seed")).integers(last_start + 1))
            crops = {
                name: item[name][..., start * step : (start + self.frames) * step]
                for name, step in per_frame.items()
                if name in item
            }
            cropped.append(item | crops | {"start_frame": start})
        return _pad_batch(context, cropped, {name: self.frames * step for name, step in per_frame.items()})


_COLLATES: dict[str, type[Callable[[Context, Sequence[Item]], Batch]]] = {"pad": Pad, "crop": Crop}


class Collate:
    """A built-in collate by name, with its settings: `Collate("crop", frames=64)`."""

    def __init__(self, name: str, **settings: Any) -> None:
        if name not in _COLLATES:
            raise unknown_name("collate", name, _COLLATES)
        self._collate = parse_settings(_COLLATES[name], settings, name)

    def _bind(self, packed: Packed, fields: Sequence[str]) -> Callable[[Sequence[Item]], Batch]:
        pad_values = {name: vocabulary.pad_id for name, vocabulary in packed.manifest.vocabularies.items()}
        return functools.partial(self._collate, Context(tuple(fields), pad_values, packed.stft.hop_samples))


def built_in_collate(
    collate: str | Collate, packed: Packed, fields: Sequence[str]
) -> Callable[[Sequence[Item]], Batch]:
    """It takes audio as 16-bit samples too, which saves a copy."""
    return (Collate(collate) if isinstance(collate, str) else collate)._bind(packed, fields)


def _pad_batch(context: Context, items: Sequence[Item], min_lengths: Mapping[str, int]) -> Batch:
    from torch import from_numpy  # `Dataset` offers collates, and must not cost the import of torch.

    batch: Batch = {"id": [item["id"] for item in items]}
    for key, name in _NUMBERS.items():
        if key in (items[0] if items else ("speaker_id", "language_id")):
            batch[name] = from_numpy(np.array([item[key] for item in items], np.int64))
    for name in context.fields:
        values = [item[name] for item in items]
        if name in (TEXT, LABELS):
            batch[name] = values
        else:
            batch[name] = from_numpy(_pad(name, values, context.pad_values.get(name, 0), min_lengths.get(name, 0)))
            batch[f"{name}_lengths"] = from_numpy(np.array([value.shape[-1] for value in values], np.int64))
    return batch


def _pad(name: str, arrays: list[Array], pad_value: int, min_length: int) -> Array:
    """In NumPy, which holds no lock while it copies and starts no threads beside the trainer's."""
    if not arrays:  # Every utterance of the batch was damaged and skipped.
        return np.empty((0, 0), np.float32)
    is_pcm = name == AUDIO and arrays[0].dtype == np.int16
    dtype = np.float32 if is_pcm else _BATCH_DTYPES[np.result_type(*{array.dtype for array in arrays}).kind]
    shape = [max(sizes) for sizes in zip(*(array.shape for array in arrays), strict=True)]
    shape[-1] = max(shape[-1], min_length)
    padded = np.empty((len(arrays), *shape), dtype)
    for target, array in zip(padded, arrays, strict=True):
        for axis, size in enumerate(array.shape):  # Only the margins are filled, which saves a pass over the batch.
            if size < shape[axis]:
                target[(*[slice(None)] * axis, slice(size, None))] = pad_value
        inside = target[tuple(map(slice, array.shape))]
        if is_pcm:
            to_float(array, out=inside)
        else:
            inside[...] = array
    return padded
