"""A vector that stays the same when a recording is encoded, resampled, scaled or padded again."""

import math

import numpy as np

from shardtts.audio.pcm import Samples
from shardtts.format.members import Array

_BANDS = 128
SIGNATURE_SIZE = 2 * _BANDS
# Speech is strongest here, so every codec and telephone line keeps it.
_LOWEST_HZ, _WIDTH_HZ = 300, 1024
_RHYTHM_HZ = 32
_LEAST_SECONDS, _MOST_SECONDS = 4, 32
_LEAST_SOUND_SECONDS, _FAINTEST_SHARE = 0.5, 1e-3  # One syllable can be too much like another.


def signature_of(audio: Samples, sample_rate: int) -> Array:
    """(SIGNATURE_SIZE,) of length 1, or 0 for too little sound. The product of two is near 1 only for copies.

    One half is the fine ripple of the spectrum, which clips of one room can share. The other is that of the rhythm's
    spectrum, which two takes of one word can share. Only copies share both.
    """
    if sample_rate < 2 * (_LOWEST_HZ + _WIDTH_HZ) or len(audio) < _LEAST_SOUND_SECONDS * sample_rate:
        return np.zeros(SIGNATURE_SIZE, np.float32)
    audio = audio[: _MOST_SECONDS * sample_rate]
    seconds = 1 << math.ceil(math.log2(max(_LEAST_SECONDS, len(audio) / sample_rate)))
    band = np.fft.rfft(audio, seconds * sample_rate)[_LOWEST_HZ * seconds :][: _WIDTH_HZ * seconds]
    envelope = np.square(np.abs(np.fft.ifft(band)))
    if np.count_nonzero(envelope > _FAINTEST_SHARE * envelope.max()) < _LEAST_SOUND_SECONDS * _WIDTH_HZ:
        return np.zeros(SIGNATURE_SIZE, np.float32)
    rhythm = np.fft.rfft(envelope, 2 * len(envelope))[: 2 * _RHYTHM_HZ * seconds]
    return np.asarray(np.concatenate([_ripple(band), _ripple(rhythm)]) / math.sqrt(2))


def _ripple(spectrum: Array) -> Array:
    """How each band's level differs from the next one's, scaled to a length of 1."""
    powers = np.square(np.abs(spectrum), dtype=np.float64).reshape(_BANDS, -1).mean(axis=1)
    levels = np.log(powers + np.median(powers) / 2 + 1e-30)  # A codec's noise fills the valleys.
    steps = np.diff(levels, append=levels[-1])
    return np.asarray(steps / max(float(np.linalg.norm(steps)), 1e-9), np.float32)
