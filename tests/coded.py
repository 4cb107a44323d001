"""Datasets with random codes, for which no codec has to run."""

import numpy as np
import torch

from tests.corpora import make_corpus, pack


def random_codes(codebooks, classes):
    """About 12 frames in a second. Many have the first code of the frame before, and both ends of the range occur."""

    def codes_of(num_samples):
        random = np.random.default_rng(num_samples)
        codes = random.integers(classes, size=(codebooks, num_samples // 1800))
        codes[0] = random.choice([0, 1, classes - 1], codes.shape[1])
        return torch.from_numpy(codes)

    return lambda batch: [codes_of(count) for count in batch["num_samples"].tolist()]


def make_coded(folder, codebooks, classes, count=12, tokens=None):
    """A dataset of `count` utterances with `codes`, and with `tokens` by that table or else of characters."""
    tokens = tokens or {"phonemizer": "none"}
    overrides = {
        **{f"tokens.{key}": value for key, value in tokens.items()},
        "codes.factory": "tests.coded:random_codes",
        "codes.needs": ["num_samples"],
        "codes.classes": classes,
        "codes.arguments": {"codebooks": codebooks, "classes": classes},
    }
    pack(
        make_corpus(folder / "corpus", count), folder / "out", fields=["audio", "tokens", "codes"], overrides=overrides
    )
    return folder / "out"
