"""Telling the speakers of clips apart."""

from collections.abc import Sequence
from itertools import count

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shardtts.models.likeness import voice_points


def name_speakers(
    vectors: ArrayLike,
    seconds: ArrayLike,
    recordings: ArrayLike,
    earlier: Sequence[str | None],
    *,
    is_default_model: bool,
    num_speakers: int | None = None,
) -> list[str]:
    """A name for each clip."""
    if not len(earlier):
        return []
    weights = np.array(seconds, np.float32)
    points, noise = voice_points(np.asarray(vectors, np.float32), weights, is_default_model=is_default_model)
    groups = np.arange(len(points))
    own = np.square(points).sum(axis=1) - noise
    distances = own[:, None] + own - 2 * points @ points.T
    np.fill_diagonal(distances, np.inf)
    for _ in range(len(points) - (num_speakers or 1)):
        kept, gone = np.unravel_index(distances.argmin(), distances.shape)
        if num_speakers is None and distances[kept, gone] > 1:
            break
        distances[kept] = distances[:, kept] = np.average(distances[[kept, gone]], 0, weights[[kept, gone]])
        distances[gone] = distances[:, gone] = np.inf
        weights[kept] += weights[gone]
        groups[groups == gone] = kept
    names = {group: name for group, name in zip(groups, earlier, strict=True) if name is not None}
    unused = (name for number in count(1) if (name := f"speaker_{number}") not in earlier)
    for group in groups:
        if group not in names:
            names[group] = next(unused)
    return [name or names[group] for group, name in zip(groups, earlier, strict=True)]


def is_same_voice(
    vectors: ArrayLike, seconds: ArrayLike, recordings: ArrayLike, sample_vectors: ArrayLike, *, is_default_model: bool
) -> NDArray[np.bool_]:
    """Whether each clip has the voice of the sample."""
    clips, sample = np.asarray(vectors, np.float32), np.asarray(sample_vectors, np.float32)
    if not len(clips):
        return np.zeros(0, np.bool_)
    lengths = np.concatenate([np.asarray(seconds), np.full(len(sample), 4)])
    names = name_speakers(
        np.concatenate([clips, sample]), lengths, recordings, [None] * len(lengths), is_default_model=is_default_model
    )
    return np.isin(names[: len(clips)], names[len(clips) :])
