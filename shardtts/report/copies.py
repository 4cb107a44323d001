"""Finds clips that hold one recording although their samples differ, without comparing every pair."""

import numpy as np

from shardtts.fields.base import AUDIO
from shardtts.format.members import TEXT, Array
from shardtts.reading.packed import Packed

_LEAST_LIKENESS = 0.85
_SORTS, _BITS, _NEIGHBOURS = 16, 32, 4
_ENCODER_PADDING_SECONDS = 0.25


def likely_copies(packed: Packed, most: int) -> Array:
    """At most so many rows that are worth reading: pairs with one transcript, like lengths and other samples.

    Those of one speaker come first, as many speakers may read the same sentence.
    """
    if not packed.suffix_of(AUDIO):
        return np.zeros(0, np.int64)
    rows = np.flatnonzero(packed.kept & (packed.column(f"{TEXT}.size") > 0))
    texts, lengths = packed.column(f"{TEXT}.checksum"), packed.table["num_samples"]
    rows = rows[is_repeated(texts[rows])]
    rows = rows[np.lexsort((lengths[rows], texts[rows]))]
    first, second = rows[:-1], rows[1:]
    sounds, speakers = packed.column(packed.identity_column(AUDIO)), packed.column("speaker")
    gaps = lengths[second].astype(np.int64) - lengths[first]
    is_near = gaps <= _ENCODER_PADDING_SECONDS * packed.manifest.sample_rate
    found = np.flatnonzero((texts[first] == texts[second]) & is_near & (sounds[first] != sounds[second]))
    found = found[np.lexsort((gaps[found], speakers[first[found]] != speakers[second[found]]))][: most // 2]
    return np.union1d(first[found], second[found])


def is_repeated(keys: Array) -> Array:
    ordered = np.sort(keys)  # Far quicker than sorting the rows, of which few repeat.
    repeated = np.unique(ordered[1:][ordered[1:] == ordered[:-1]])
    if len(repeated) == 0:
        return np.zeros(len(keys), bool)
    return np.asarray(repeated.take(repeated.searchsorted(keys), mode="clip") == keys)


def alike_pairs(signatures: Array) -> Array:
    """(2, pairs) of positions. Sorted by their sides of random planes, signatures that are alike become neighbours."""
    random, pairs = np.random.default_rng(0), [np.zeros((2, 0), np.int64)]
    for _ in range(_SORTS):
        planes = random.standard_normal((signatures.shape[1], _BITS), np.float32)
        order = np.argsort((signatures @ planes > 0) @ (1 << np.arange(_BITS)), kind="stable")
        ordered = signatures[order]
        for step in range(1, _NEIGHBOURS + 1):
            found = np.flatnonzero(np.einsum("ij,ij->i", ordered[:-step], ordered[step:]) > _LEAST_LIKENESS)
            pairs.append(np.stack([order[found], order[found + step]]))
    return np.unique(np.hstack(pairs), axis=1)


def joined(keys: Array, pairs: Array) -> Array:
    """`keys`, where all those that a chain of pairs of rows connects have become one."""
    if pairs.size == 0:
        return keys
    distinct, ends = np.unique(keys[pairs], return_inverse=True)
    ends, leaders = ends.reshape(pairs.shape), np.arange(len(distinct))
    while (leaders[ends[0]] != leaders[ends[1]]).any():
        lowest = leaders[ends].min(axis=0)
        for side in ends:
            np.minimum.at(leaders, side, lowest)
    places = np.minimum(distinct.searchsorted(keys), len(distinct) - 1)
    return np.where(distinct[places] == keys, distinct[leaders][places], keys)
