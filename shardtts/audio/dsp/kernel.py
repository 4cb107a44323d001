"""Window, FFT, magnitude and filterbank in one compiled pass, on eight frames at a time.

Each frame has a lane, so the FFT is the textbook one and its data stay in the first-level cache. No operation is
reordered or fused, so every CPU gives the same bits.
"""

import functools
from typing import Any

import numpy as np

from shardtts.audio.dsp.lanes import LANES, gather, gather_several, load, sqrt, store
from shardtts.audio.pcm import Samples
from shardtts.compiling import compiled
from shardtts.format.members import Array

_CACHE_LINE_BYTES = 64


def filtered_magnitudes(
    signal: Samples, window: Samples, hop: int, epsilon: float, spans: Array, weights: Samples
) -> Samples:
    """(rows, frames). Row r weighs the bins `range(*spans[r])` by the next of `weights`.

    The window's size is a power of 2, and at least `LANES`.
    """
    size, dtype = len(window), window.dtype
    count = (len(signal) - size) // hop + 1
    if count < LANES:
        longer = np.pad(signal, (0, LANES * hop))
        return filtered_magnitudes(longer, window, hop, epsilon, spans, weights)[:, :count]
    result = np.empty((len(spans), count), dtype)
    work, magnitudes = _aligned(size * LANES, dtype), _aligned((size // 2 + 1) * LANES, dtype)
    constants = np.array([0, 0.5, epsilon], dtype)
    _run(signal, window, hop, *_tables(size, dtype), constants, spans, weights, work, magnitudes, result.ravel())
    return result


def _aligned(count: int, dtype: np.dtype[Any]) -> Samples:
    room = np.empty(count + _CACHE_LINE_BYTES, dtype)
    return room[-room.ctypes.data % _CACHE_LINE_BYTES // dtype.itemsize :][:count]


@functools.cache
def _tables(size: int, dtype: np.dtype[Any]) -> tuple[Array, Samples]:
    """The bit-reversed order of half the size, and exp(-2 pi i k / size) as pairs."""
    order = np.zeros(1, np.int64)
    while len(order) < size // 2:
        order = np.concatenate([2 * order, 2 * order + 1])
    return order, np.exp(-2j * np.pi * np.arange(size // 2 + 1) / size).view(np.float64).astype(dtype)


@compiled
def _run(
    signal: Samples,
    window: Samples,
    hop: int,
    order: Array,
    roots: Samples,
    constants: Samples,
    spans: Array,
    weights: Samples,
    work: Samples,
    magnitudes: Samples,
    result: Samples,
) -> None:
    points, count = len(order), len(result) // len(spans)
    zero, half, epsilon = gather(constants, 0, 0), gather(constants, 1, 0), gather(constants, 2, 0)
    for block in range(0, count, LANES):
        first = min(block, count - LANES)  # The last block overlaps the one before.

        # Even and odd samples are the real and imaginary parts of a signal of half the size.
        for start in range(0, 2 * points, LANES):
            samples = gather_several(signal, first * hop + start, hop)
            for even in range(0, LANES, 2):
                real = samples[even] * gather(window, start + even, 0)
                imaginary = samples[even + 1] * gather(window, start + even + 1, 0)
                _put(work, order[(start + even) // 2], (real, imaginary))

        _transform(work, points, roots)

        # Points k and -k give the spectra of the even and of the odd samples, and those give two bins.
        for k in range(points // 2 + 1):
            (a_re, a_im), (b_re, b_im) = _get(work, k), _get(work, -k & (points - 1))
            even_re, even_im = (a_re + b_re) * half, (a_im - b_im) * half
            odd_re, odd_im = _times(((a_im + b_im) * half, (b_re - a_re) * half), _root(roots, k))
            store(magnitudes, k * LANES, _magnitude(even_re + odd_re, even_im + odd_im, epsilon))
            store(magnitudes, (points - k) * LANES, _magnitude(even_re - odd_re, even_im - odd_im, epsilon))

        position = 0
        for row in range(len(spans)):
            total = zero
            for k in range(spans[row, 0], spans[row, 1]):
                total = total + load(magnitudes, k * LANES) * gather(weights, position, 0)
                position += 1
            store(result, row * count + first, total)


@compiled
def _transform(work: Samples, points: int, roots: Samples) -> None:
    """The FFT, in place, of points in bit-reversed order. Two stages at a time halve the loads and stores."""
    width, stride = 1, points // 2
    if points & 0xAAAAAAAA:  # The number of stages is odd.
        for low in range(0, points, 2):
            a, b = _butterfly(_get(work, low), _get(work, low + 1))
            _put(work, low, a)
            _put(work, low + 1, b)
        width, stride = 2, points // 4
    while width < points:
        for group in range(0, points, 4 * width):
            for k in range(width):
                at, inner, outer = group + k, _root(roots, 2 * k * stride), _root(roots, k * stride)
                a, b = _butterfly(_get(work, at), _times(_get(work, at + width), inner))
                c, d = _butterfly(_get(work, at + 2 * width), _times(_get(work, at + 3 * width), inner))
                a, c = _butterfly(a, _times(c, outer))
                d_re, d_im = _times(d, outer)  # And by -i, below.
                _put(work, at, a)
                _put(work, at + width, (b[0] + d_im, b[1] - d_re))
                _put(work, at + 2 * width, c)
                _put(work, at + 3 * width, (b[0] - d_im, b[1] + d_re))
        width, stride = 4 * width, stride // 4


# A complex value is a pair of lanes.


@compiled
def _get(work: Samples, point: int) -> Any:
    return load(work, 2 * point * LANES), load(work, (2 * point + 1) * LANES)


@compiled
def _put(work: Samples, point: int, value: Any) -> None:
    store(work, 2 * point * LANES, value[0])
    store(work, (2 * point + 1) * LANES, value[1])


@compiled
def _root(roots: Samples, k: int) -> Any:
    return gather(roots, 2 * k, 0), gather(roots, 2 * k + 1, 0)


@compiled
def _times(a: Any, b: Any) -> Any:
    return a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]


@compiled
def _butterfly(a: Any, b: Any) -> Any:
    return (a[0] + b[0], a[1] + b[1]), (a[0] - b[0], a[1] - b[1])


@compiled
def _magnitude(real: Any, imaginary: Any, epsilon: Any) -> Any:
    return sqrt(real * real + imaginary * imaginary + epsilon)
