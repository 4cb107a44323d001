"""The `mel` and `linear` fields."""

from shardtts.audio.compression import Compression, Log
from shardtts.audio.mel import Filterbank, MelScale, mel_spectrogram
from shardtts.audio.pcm import Samples
from shardtts.audio.stft import Stft, linear_spectrogram
from shardtts.errors import require
from shardtts.fields.base import Derivable, Field, register_field
from shardtts.format.members import Array


@register_field("mel")
class Mel(Compression, Field):
    """(bands, frames): mel-weighted magnitudes, compressed."""

    bands: int = 80
    fmin: float = 0.0
    fmax: float | None = None  # None: half the sample rate.
    scale: MelScale = "slaney"
    area_normalized: bool = True

    def check(self, sample_rate: int, stft: Stft) -> None:
        fmax = self._filterbank(sample_rate, stft).fmax
        require(0 < self.bands <= stft.bins, "mel.bands", self.bands, f"from 1 to the {stft.bins} bins of the FFT")
        require(fmax <= sample_rate / 2, "mel.fmax", fmax, f"at most half the sample rate, {sample_rate / 2:g}")
        require(0 <= self.fmin < fmax, "mel.fmin", self.fmin, f"from 0 to below fmax, {fmax:g}")

    def compute(self, audio: Samples, sample_rate: int, stft: Stft) -> Array:
        return self.compress(mel_spectrogram(audio, stft, self._filterbank(sample_rate, stft)))

    def _filterbank(self, sample_rate: int, stft: Stft) -> Filterbank:
        fmax = sample_rate / 2 if self.fmax is None else self.fmax
        return Filterbank(sample_rate, stft.n_fft, self.bands, self.fmin, fmax, self.scale, self.area_normalized)


@register_field("linear")
class Linear(Compression, Derivable):
    """(bins, frames): magnitudes, compressed if the recipe says so."""

    log: Log = "none"
    store: bool = False  # It is six times the size of the mel.

    def compute(self, audio: Samples, stft: Stft) -> Array:
        return self.compress(linear_spectrogram(audio, stft))
