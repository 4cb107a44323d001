"""What can be wrong with a clip's sound, as numbers."""

from typing import NamedTuple

import numpy as np

from shardtts.audio.pcm import FULL_SCALE, Samples

_FRAME_SECONDS = 0.025
_SILENT_BELOW_LOUDEST_DB, _ALWAYS_SILENT_DB = 35, -60
_CEILING_QUANTILE, _NEAR_CEILING = 0.9995, 0.97
_EMPTY_BELOW_STRONGEST_DB = 70
_ROUNDING_POWER = 1 / 12 / FULL_SCALE**2  # The noise of 16-bit samples.
_NOTHING = 1e-12


class Measures(NamedTuple):
    """In a clip without any sound, all but the silence are NaN."""

    loudness_db: float  # RMS of the frames that are not silent, where 0 is full scale.
    clipped_share: float
    silence_seconds: float  # The longest stretch.
    bandwidth_hz: float


def measure(audio: Samples, sample_rate: int) -> Measures:
    width = min(len(audio), 1 << round(np.log2(_FRAME_SECONDS * sample_rate)))
    frames = audio[: len(audio) // width * width].reshape(-1, width)
    frames = frames - frames.mean(axis=1, keepdims=True)  # An offset is not sound.
    power = np.square(frames).mean(axis=1)
    levels = 10 * np.log10(power + _NOTHING)
    sounding = levels > max(levels.max() - _SILENT_BELOW_LOUDEST_DB, _ALWAYS_SILENT_DB)
    if not sounding.any():
        return Measures(np.nan, np.nan, len(audio) / sample_rate, np.nan)
    silent_frames = np.diff(np.flatnonzero(sounding), prepend=-1, append=len(frames)).max() - 1
    return Measures(
        float(10 * np.log10(power[sounding].mean())),
        _clipped_share(audio),
        float(silent_frames * width / sample_rate),
        _bandwidth_hz(frames[sounding], sample_rate),
    )


def _clipped_share(audio: Samples) -> float:
    """Samples crowd at a clipped clip's ceiling even after it was turned down or resampled; speech thins out there."""
    sizes = np.abs(audio)
    ceiling = np.quantile(sizes, _CEILING_QUANTILE)
    return float(np.mean(sizes > _NEAR_CEILING * ceiling))


def _bandwidth_hz(frames: Samples, sample_rate: int) -> float:
    window = np.hanning(frames.shape[1] + 2)[1:-1].astype(np.float32)
    power = np.square(np.abs(np.fft.rfft(frames * window))).mean(axis=0) / np.square(window).sum()
    floor = max(power.max() * 10 ** (-_EMPTY_BELOW_STRONGEST_DB / 10), 10 * _ROUNDING_POWER)
    return float(np.flatnonzero(power > floor).max(initial=0) * sample_rate / frames.shape[1])
