"""Each field's inputs, settings and fingerprint, and the recipes that choose them."""

from shardtts.fields import prior, quantized, spectra, tokens

__all__ = ["prior", "quantized", "spectra", "tokens"]  # Importing them registers the built-in fields.
