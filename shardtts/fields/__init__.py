"""Each field's inputs, settings and fingerprint, and the recipes that choose them."""

from shardtts.fields import (
    alignment,
    forced,
    heard,
    pretrained,
    prior,
    prosody,
    quantized,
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
    "spectra",
    "tokens",
    "units",
    "words",
]
