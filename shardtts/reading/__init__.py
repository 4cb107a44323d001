"""Utterances from a packed dataset: choosing, fetching, checking and decoding them."""
