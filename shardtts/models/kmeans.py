"""Fitting a codebook of semantic units."""

import numpy as np

from shardtts.extras import optional_import
from shardtts.format.members import Array

_FRAMES_PER_STEP = 10_000  # As HuBERT's units were fitted.


def fit_codebook(frames: Array, clusters: int, seed: int) -> Array:
    """(frames, dims) -> (clusters, dims) float32."""
    from threadpoolctl import threadpool_limits

    kmeans = optional_import("sklearn.cluster").MiniBatchKMeans(
        clusters, batch_size=_FRAMES_PER_STEP, max_no_improvement=100, n_init=3, compute_labels=False, random_state=seed
    )
    with threadpool_limits(1):  # Sums then round the same way on any number of cores.
        return np.asarray(kmeans.fit(frames).cluster_centers_, np.float32)
