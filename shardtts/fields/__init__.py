"""Each field's inputs, settings and fingerprint, and the recipes that choose them."""

from shardtts.fields import alignment, prior, prosody, quantized, spectra, tokens, words

# Importing them registers the built-in fields.
__all__ = ["alignment", "prior", "prosody", "quantized", "spectra", "tokens", "words"]
