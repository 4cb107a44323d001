"""Mel filterbanks."""

import functools
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from shardtts.audio.dsp.stft import Filters, Stft, filtered_spectrogram
from shardtts.audio.pcm import Samples

MelScale = Literal["slaney", "htk"]

# Slaney's scale is linear up to 1000 Hz, which is 15 mels, and logarithmic above.
_KNEE_HZ, _KNEE_MEL, _LOG_STEP = 1000.0, 15.0, np.log(6.4) / 27


@dataclass(frozen=True)
class Filterbank:
    sample_rate: int
    n_fft: int
    bands: int
    fmin: float
    fmax: float
    scale: MelScale
    area_normalized: bool

    def weights(self) -> Samples:
        """(bands, bins) triangles."""
        mels = np.linspace(_to_mel(self.fmin, self.scale), _to_mel(self.fmax, self.scale), self.bands + 2)
        edges = _to_hz(mels, self.scale)[:, None]
        low, peak, high = edges[:-2], edges[1:-1], edges[2:]
        hz = np.fft.rfftfreq(self.n_fft, 1 / self.sample_rate)
        triangles = np.maximum(0, np.minimum((hz - low) / (peak - low), (high - hz) / (high - peak)))
        return np.asarray(triangles * 2 / (high - low) if self.area_normalized else triangles, np.float32)


def mel_spectrogram(audio: Samples, stft: Stft, filterbank: Filterbank) -> Samples:
    """(samples,) -> (bands, frames) magnitudes, before any logarithm."""
    return filtered_spectrogram(audio, stft, _filters(filterbank))


@functools.cache
def _filters(filterbank: Filterbank) -> Filters:
    return Filters.of_matrix(filterbank.weights())


def _to_mel(hz: float, scale: MelScale) -> float:
    if scale == "htk":
        return float(2595 * np.log10(1 + hz / 700))
    return hz * _KNEE_MEL / _KNEE_HZ if hz < _KNEE_HZ else float(_KNEE_MEL + np.log(hz / _KNEE_HZ) / _LOG_STEP)


def _to_hz(mels: NDArray[np.float64], scale: MelScale) -> NDArray[np.float64]:
    if scale == "htk":
        return 700 * (10 ** (mels / 2595) - 1)
    return np.where(mels < _KNEE_MEL, mels * _KNEE_HZ / _KNEE_MEL, _KNEE_HZ * np.exp(_LOG_STEP * (mels - _KNEE_MEL)))
