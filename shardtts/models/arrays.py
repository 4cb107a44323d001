"""Users' files of weights and vectors, read without running anything that they hold."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from shardtts.errors import Error, UsageError
from shardtts.extras import optional_import


def read_tensors(path: Path) -> Any:
    """A safetensors file, or whatever `torch.save` wrote that is only tensors and plain values."""
    import torch

    try:
        if path.suffix.lower() == ".safetensors":
            return optional_import("safetensors.torch").load_file(path)
        return torch.load(path, map_location="cpu", weights_only=True)
    except Error:
        raise
    except Exception as error:  # noqa: BLE001 - a damaged pickle can raise anything
        if "weights_only" in str(error):
            raise UsageError(
                f"{path} holds more than tensors and plain values, and loading the rest could run code; "
                "save only its state dict or arrays"
            ) from None
        raise UsageError(f"cannot read {path}, which may be cut short or still being written: {error}") from None


def read_arrays(path: Path) -> Any:
    """An array or a mapping, from NumPy's files and JSON too."""
    try:
        match path.suffix.lower():
            case ".npy":
                return np.load(path, allow_pickle=False)
            case ".npz":
                with np.load(path, allow_pickle=False) as archive:
                    return dict(archive)
            case ".json":
                return json.loads(path.read_bytes())
    except Exception as error:  # noqa: BLE001 - zip, JSON and NumPy each have their own
        raise UsageError(f"cannot read {path}: {error}") from None
    return read_tensors(path)


def as_floats(value: Any) -> np.ndarray[Any, np.dtype[np.float32]] | None:
    """None unless it is an array, tensor or nested list of finite numbers."""
    try:
        array = np.asarray(value.detach().float() if hasattr(value, "detach") else value, np.float32)
    except (TypeError, ValueError):
        return None
    return array if array.size and np.isfinite(array).all() else None
