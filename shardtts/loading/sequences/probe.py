"""Whether a model keeps the sequences of a packed row apart, found out by running it."""

from typing import Any

import numpy as np
import torch

from shardtts.errors import UsageError
from shardtts.format.members import Array
from shardtts.loading.device import to_device
from shardtts.loading.sequences.rows import packed_row
from shardtts.loading.sequences.template import LaidOut

_LENGTH = 8
_ROUNDING = 1e-3  # As a share of the change in the sequence whose ids differ.


def require_no_leak(model: Any, position: Array, vocab_size: int) -> None:
    """Two rows differ only in their first sequence, so the second must get the same logits in both.

    `position` is any one of a sequence: an id, or an id for each codebook.
    """
    ids = np.stack([position] * 2 * _LENGTH)
    # From all over the vocabulary, since the ids that were just added to a model may all have one embedding.
    ids.reshape(len(ids), -1)[:, 0] = np.linspace(0, vocab_size - 1, len(ids))
    low, high = np.split(ids, 2)
    modes = {module: module.training for module in model.modules()}
    model.eval()
    try:
        change = (_logits(model, [low, high]) - _logits(model, [high, high])).abs()
    finally:
        for module, is_training in modes.items():
            module.training = is_training
    if change[_LENGTH:].max() > _ROUNDING * change[:_LENGTH].max():
        name = type(getattr(model, "module", model)).__name__  # Not that of a wrapper for several processes.
        raise UsageError(f"{name} lets a sequence of a packed row see the one before it; train it without packing")


@torch.no_grad()
def _logits(model: Any, sequences: list[Array]) -> torch.Tensor:
    row = packed_row([LaidOut(ids, labels=ids) for ids in sequences])
    del row["labels"]
    inputs = {key: torch.from_numpy(value) if isinstance(value, np.ndarray) else value for key, value in row.items()}
    logits: torch.Tensor = model(**to_device(inputs, next(model.parameters()).device))["logits"]
    return logits[0].float()
