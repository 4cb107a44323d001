"""Short-time magnitude spectra, computed in blocks that stay in the CPU's cache."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from shardtts.audio.pcm import Samples
from shardtts.errors import require

_BLOCK_SAMPLES = 64 * 1024


@dataclass(frozen=True)
class Stft:
    """The frame grid that all frame-level fields share. The window is a periodic Hann."""

    n_fft: int = 1024
    window_samples: int = 1024
    hop_samples: int = 256
    centered: bool = False
    padding: Literal["reflect", "zeros"] = "reflect"
    epsilon: float = 0.0
    preemphasis: float = 0.0
    # Trainers built on librosa compute in float64, and a logarithm magnifies float32's rounding in nearly empty bins.
    precision: Literal["float32", "float64"] = "float32"

    def __post_init__(self) -> None:
        require(self.n_fft >= 2, "n_fft", self.n_fft, "at least 2")
        within_fft = f"from 1 to n_fft ({self.n_fft})"
        require(0 < self.window_samples <= self.n_fft, "window_samples", self.window_samples, within_fft)
        require(0 < self.hop_samples <= self.n_fft, "hop_samples", self.hop_samples, within_fft)
        require(self.epsilon >= 0, "epsilon", self.epsilon, "0 or more")
        require(0 <= self.preemphasis <= 1, "preemphasis", self.preemphasis, "from 0 to 1")

    @property
    def bins(self) -> int:
        return self.n_fft // 2 + 1

    @property
    def pad_samples(self) -> int:
        """Added at each end."""
        return (self.n_fft if self.centered else self.n_fft - self.hop_samples) // 2

    @property
    def min_samples(self) -> int:
        """The shortest signal that can be padded and fills a frame."""
        return max(self.pad_samples + 1, self.n_fft - 2 * self.pad_samples)

    def num_frames(self, num_samples: int) -> int:
        return (num_samples + 2 * self.pad_samples - self.n_fft) // self.hop_samples + 1


def magnitude_blocks(audio: Samples, stft: Stft) -> Iterator[tuple[slice, Samples]]:
    """For each block, which frames it is and their (frames, bins) magnitudes. The next block overwrites them."""
    frames = _frames(audio, stft)
    window = _window(stft)
    block_frames = max(1, _BLOCK_SAMPLES // stft.n_fft)
    windowed = np.empty((block_frames, stft.n_fft), stft.precision)
    spectra: NDArray[Any] = np.empty((block_frames, stft.bins), np.result_type(stft.precision, np.complex64))
    magnitudes = np.empty((block_frames, stft.bins), stft.precision)
    for start in range(0, len(frames), block_frames):
        count = min(block_frames, len(frames) - start)
        np.multiply(frames[start : start + count], window, out=windowed[:count])
        # NumPy stays in float32 only when it has a scale to apply. The window undoes that scale.
        np.fft.rfft(windowed[:count], norm="forward", out=spectra[:count])
        block = np.abs(spectra[:count], out=magnitudes[:count])
        if stft.epsilon:
            block *= block
            block += stft.epsilon
            np.sqrt(block, out=block)
        yield slice(start, start + count), block


def linear_spectrogram(audio: Samples, stft: Stft) -> Samples:
    """(samples,) -> (bins, frames) magnitudes."""
    result = np.empty((stft.bins, stft.num_frames(len(audio))), stft.precision)
    for frames, block in magnitude_blocks(audio, stft):
        result[:, frames] = block.T
    return result


def padded_signal(audio: Samples, stft: Stft) -> Samples:
    """What the frames are cut from."""
    assert len(audio) >= stft.min_samples
    pad, audio = stft.pad_samples, audio.astype(stft.precision, copy=False)
    if stft.preemphasis:
        audio = np.concatenate((audio[:1], audio[1:] - stft.preemphasis * audio[:-1]))
    if stft.padding == "reflect":
        return np.concatenate((audio[pad:0:-1], audio, audio[-2 : -pad - 2 : -1]))
    return np.pad(audio, pad)


def _frames(audio: Samples, stft: Stft) -> Samples:
    """A (frames, n_fft) view."""
    padded = padded_signal(audio, stft)
    shape = (stft.num_frames(len(audio)), stft.n_fft)
    return as_strided(padded, shape, (stft.hop_samples * padded.itemsize, padded.itemsize), writeable=False)


@functools.cache
def _window(stft: Stft) -> Samples:
    hann = 0.5 - 0.5 * np.cos(2 * np.pi * np.arange(stft.window_samples) / stft.window_samples)
    left = (stft.n_fft - stft.window_samples) // 2
    return (np.pad(hann, (left, stft.n_fft - stft.window_samples - left)) * stft.n_fft).astype(stft.precision)
