"""The `mel` and `linear` fields."""

from typing import Literal

import numpy as np

from shardtts.audio.mel import Filterbank, MelScale, mel_spectrogram
from shardtts.audio.pcm import Samples
from shardtts.audio.stft import Stft, linear_spectrogram
from shardtts.errors import require
from shardtts.fields.base import Derivable, Field, register_field
from shardtts.format.members import Array

FloatType = Literal["float32", "float16"]


@register_field("mel")
class Mel(Field):
    """(bands, frames): the natural log of mel-weighted magnitudes."""

    bands: int = 80
    fmin: float = 0.0
    fmax: float | None = None  # None: half the sample rate.
    scale: MelScale = "slaney"
    area_normalized: bool = True
    floor: float = 1e-5
    dtype: FloatType = "float32"

    def check(self, sample_rate: int, stft: Stft) -> None:
        fmax = self._filterbank(sample_rate, stft).fmax
        require(0 < self.bands <= stft.bins, "mel.bands", self.bands, f"from 1 to the {stft.bins} bins of the FFT")
        require(fmax <= sample_rate / 2, "mel.fmax", fmax, f"at most half the sample rate, {sample_rate / 2:g}")
        require(0 <= self.fmin < fmax, "mel.fmin", self.fmin, f"from 0 to below fmax, {fmax:g}")
        require(self.floor > 0, "mel.floor", self.floor, "above 0")

    def compute(self, audio: Samples, sample_rate: int, stft: Stft) -> Array:
        mel = mel_spectrogram(audio, stft, self._filterbank(sample_rate, stft))
        np.log(np.maximum(mel, np.float32(self.floor), out=mel), out=mel)
        return mel.astype(self.dtype, copy=False)

    def _filterbank(self, sample_rate: int, stft: Stft) -> Filterbank:
        fmax = sample_rate / 2 if self.fmax is None else self.fmax
        return Filterbank(sample_rate, stft.n_fft, self.bands, self.fmin, fmax, self.scale, self.area_normalized)


@register_field("linear")
class Linear(Derivable):
    """(bins, frames) magnitudes."""

    dtype: FloatType = "float32"
    store: bool = False  # It is six times the size of the mel.

    def compute(self, audio: Samples, stft: Stft) -> Array:
        return linear_spectrogram(audio, stft).astype(self.dtype, copy=False)
