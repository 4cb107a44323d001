"""A user's own model: it gets padded batches with lengths."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from shardtts.errors import UsageError
from shardtts.models.arrays import read_tensors
from shardtts.models.files import File
from shardtts.models.running import Model

_CONTRACT = "a model returns a pair of a padded tensor and its lengths, or a list with a tensor for each utterance"


class OwnModel(Model):
    hides_overflow = True

    def __init__(
        self, factory: Callable[..., Any], checkpoint: File | None, arguments: Mapping[str, Any], device: str
    ) -> None:
        super().__init__()
        signature = inspect.signature(factory)
        loaded = [read_tensors(checkpoint.unchanged_path())] if checkpoint else []
        arguments = {**arguments, **({"device": torch.device(device)} if "device" in signature.parameters else {})}
        try:
            signature.bind(*loaded, **arguments)
        except TypeError as error:
            raise UsageError(f"the factory {factory.__name__} gets the checkpoint and `arguments`: {error}") from None
        self.model = factory(*loaded, **arguments)
        if not callable(self.model):
            raise UsageError(f"the factory {factory.__name__} must return a module or function, not {self.model!r:.60}")
        self.reached = nn.ModuleList(_modules_of(self.model))  # So that they are moved, and leave training mode.

    def forward(self, utterances: list[tuple[dict[str, Any], dict[str, int]]]) -> list[Tensor]:
        """Each utterance is its values, and the pad ids of those that have a vocabulary."""
        first, pad_ids = utterances[0]
        batch: dict[str, Any] = {}
        for name, example in first.items():
            values = [utterance[name] for utterance, _ in utterances]
            if isinstance(example, np.ndarray):
                batch[name] = self.padded(values, pad_ids.get(name, 0))
                batch[f"{name}_lengths"] = self.moved(np.array([value.shape[-1] for value in values]))
            else:
                batch[name] = self.moved(np.array(values)) if isinstance(example, int) else values
        return _by_utterance(self.model(batch), len(utterances))


def _modules_of(function: Any) -> list[nn.Module]:
    """Those that a method, closure, partial or callable object holds."""
    if isinstance(function, nn.Module):
        return [function]
    if isinstance(function, functools.partial):
        held = [*_modules_of(function.func), *function.args, *function.keywords.values()]
    elif inspect.isfunction(function):
        variables = inspect.getclosurevars(function)
        held = [*variables.nonlocals.values(), *variables.globals.values(), *(function.__defaults__ or ())]
    else:
        owner = getattr(function, "__self__", function)
        held = [owner] if isinstance(owner, nn.Module) else list(getattr(owner, "__dict__", {}).values())
    return [value for value in held if isinstance(value, nn.Module)]


def _by_utterance(result: Any, count: int) -> list[Tensor]:
    if isinstance(result, list) and len(result) == count:
        return [torch.as_tensor(value) for value in result]
    if not (isinstance(result, tuple) and len(result) == 2):  # A bare tensor would be stored with its padding.
        raise UsageError(f"{_CONTRACT}, not this {type(result).__name__} for a batch of {count}")
    values, lengths = map(torch.as_tensor, result)
    is_per_utterance = values.ndim >= 2 and lengths.shape == values.shape[:1] == (count,)
    longest = int(lengths.max())
    time_is_elsewhere = values.shape[-1:] != (longest,) and longest > 1 and longest in values.shape[1:-1]
    fits = is_per_utterance and not lengths.is_floating_point() and lengths.min() >= 0 and longest <= values.shape[-1]
    if time_is_elsewhere or not fits:
        raise UsageError(
            f"{_CONTRACT}, time last; the shape {tuple(values.shape)} and lengths {lengths.tolist()} "
            f"do not fit a batch of {count}"
        )
    return [row[..., :length] for row, length in zip(values, lengths.tolist(), strict=True)]
