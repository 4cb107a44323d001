"""What a field is: its inputs, settings and axis."""

from shardtts.fields.builtin import (
    alignment,
    forced,
    heard,
    pretrained,
    prior,
    prosody,
    quantized,
    scores,
    spectra,
    tokens,
    units,
    words,
)

# Importing them registers the built-in fields.
__all__ = [
    "alignment",
    "forced",
    "heard",
    "pretrained",
    "prior",
    "prosody",
    "quantized",
    "scores",
    "spectra",
    "tokens",
    "units",
    "words",
]
