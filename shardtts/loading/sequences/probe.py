"""Whether a model keeps the sequences of a packed row apart, found out by running it."""

from typing import Any

import numpy as np
import torch

from shardtts.errors import UsageError
from shardtts.loading.device import to_device
from shardtts.loading.sequences.rows import packed_row
from shardtts.loading.sequences.template import Template

_LENGTH = 8
_ROUNDING = 1e-3  # As a share of the change in the sequence whose ids differ.


def require_no_leak(template: Template, model: Any) -> None:
    """Two rows differ only in their first sequence, so the second must get the same logits in both."""
    modes = {module: module.training for module in model.modules()}
    model.eval()
    try:
        change = (_logits(template, model, first_code=0) - _logits(template, model, first_code=1)).abs()
    finally:
        for module, is_training in modes.items():
            module.training = is_training
    if change[_LENGTH:].max() > _ROUNDING * change[:_LENGTH].max():
        raise UsageError(
            f"{type(model).__name__} lets a sequence of a packed row see the one before it; train it without packing"
        )


@torch.no_grad()
def _logits(template: Template, model: Any, first_code: int) -> torch.Tensor:
    sequences = [template.padding(_LENGTH), template.padding(_LENGTH)]
    sequences[0].ids[:] = template.codes.ids[first_code]
    row = packed_row(sequences, template, min_length=0)
    del row["labels"]
    inputs = {key: torch.from_numpy(value) if isinstance(value, np.ndarray) else value for key, value in row.items()}
    logits: torch.Tensor = model(**to_device(inputs, next(model.parameters()).device)).logits
    return logits[0].float()
