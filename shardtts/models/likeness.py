"""Comparing the vectors of `fields.builtin.voice`."""

import numpy as np
from numpy.typing import NDArray

NUM_PIECES = 4

Floats = NDArray[np.float32]


def voice_points(vectors: Floats, seconds: Floats, *, is_default_model: bool) -> tuple[Floats, Floats]:
    """A point for each clip, and the squared distance by which chance is expected to have moved it."""
    if not is_default_model:
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True) / 0.28**0.5, np.zeros_like(seconds)
    pieces = vectors.reshape(len(vectors), NUM_PIECES, -1)
    means = pieces.mean(axis=1)
    within = ((pieces - means[:, None]) * np.sqrt(seconds)[:, None, None]).reshape(-1, means.shape[1])
    scale = within.std(axis=0) + 1e-9
    correlation = (within / scale).T @ (within / scale) / len(within)
    whitening = np.linalg.inv(np.linalg.cholesky(correlation + 2 * np.eye(len(scale)))).T / scale[:, None]
    whitening /= np.sqrt(0.7 * len(scale) / 20)
    noise = np.square(within @ whitening).sum(axis=1).mean() / (NUM_PIECES - 1)
    return ((means - means.mean(axis=0)) @ whitening).astype(np.float32), (noise / seconds).astype(np.float32)
