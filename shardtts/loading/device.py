"""Getting a batch to the accelerator."""

from collections.abc import Callable
from typing import Any

import torch

from shardtts.errors import UsageError


def parse_device(device: str | torch.device) -> torch.device:
    try:
        return torch.device(device)
    except (RuntimeError, TypeError):
        raise UsageError(f"device is {device!r}; it must be one of torch's, such as cuda or cuda:1") from None


def pinner() -> Callable[[Any], Any]:
    """A function that pins a batch on any thread, for the GPU that this thread uses."""
    device = torch.cuda.current_device()

    def pinned(batch: Any) -> Any:
        with torch.cuda.device(device):  # Or every rank would open a context on GPU 0.
            return _map_tensors(batch, torch.Tensor.pin_memory)

    return pinned


def to_device(batch: Any, device: torch.device) -> Any:
    """The copy to a GPU is queued on the current stream, so the model's kernels follow it."""
    return _map_tensors(batch, lambda tensor: tensor.to(device, non_blocking=device.type == "cuda"))


def _map_tensors(value: Any, change: Callable[[torch.Tensor], torch.Tensor]) -> Any:
    if isinstance(value, torch.Tensor):
        return change(value)
    if isinstance(value, dict):
        return {key: _map_tensors(inner, change) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        changed = [_map_tensors(inner, change) for inner in value]
        return value._make(changed) if hasattr(value, "_make") else type(value)(changed)
    return value
