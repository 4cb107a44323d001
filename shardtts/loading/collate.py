"""Utterances become one batch of padded tensors."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from shardtts.audio.pcm import to_float
from shardtts.fields.base import AUDIO
from shardtts.format.members import Array
from shardtts.loading.decode import Item

Batch = dict[str, Any]

_BATCH_DTYPES = {"f": np.float32, "i": np.int64, "u": np.int64, "b": np.bool_}


def pad_batch(items: Sequence[Item], pad_values: Mapping[str, int]) -> Batch:
    """Arrays are padded at the end of every axis, and `<field>_lengths` has the length of the last.

    Floats become float32 and integers int64. `speaker` and `language` become their ids; the rest stay lists.
    """
    batch: Batch = {}
    for name, first in items[0].items():
        values = [item[name] for item in items]
        if isinstance(first, np.ndarray):
            batch[name] = torch.from_numpy(_pad(name, values, pad_values.get(name, 0)))
            batch[f"{name}_lengths"] = torch.tensor([value.shape[-1] for value in values])
        elif name in ("speaker_id", "language_id"):
            batch[name.removesuffix("_id")] = torch.tensor(values)
        else:
            batch.setdefault(name, values)
    return batch


def _pad(name: str, arrays: list[Array], pad_value: int) -> Array:
    """In NumPy, which holds no lock while it copies and starts no threads beside the trainer's."""
    is_pcm = name == AUDIO and arrays[0].dtype == np.int16
    dtype = np.float32 if is_pcm else _BATCH_DTYPES[np.result_type(*{array.dtype for array in arrays}).kind]
    shape = [max(sizes) for sizes in zip(*(array.shape for array in arrays), strict=True)]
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
