"""The `mel` and `linear` fields."""

import dataclasses
from typing import TYPE_CHECKING, ClassVar

from shardtts.audio.dsp.compression import Compression, Log
from shardtts.audio.dsp.mel import Filterbank, MelScale, mel_spectrogram
from shardtts.audio.dsp.stft import Stft, linear_spectrogram
from shardtts.audio.pcm import Samples
from shardtts.errors import require
from shardtts.fields.base import Derivable, register_field
from shardtts.fields.batched import Batched, ModelBatching, Steps
from shardtts.format.manifest import Axis
from shardtts.format.members import Array

if TYPE_CHECKING:
    from shardtts.models.running import Model


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Spectrogram(Compression, Batched, Derivable):
    axis = Axis.FRAMES

    not_fingerprinted: ClassVar[tuple[str, ...]] = ("store", "on_device")

    on_device: bool = False  # With torch, where models run. The values differ only by rounding.

    def batching(self) -> ModelBatching | None:
        return ModelBatching() if self.on_device else None

    def load(self, device: str) -> "Model":
        from shardtts.models.spectra import Spectra

        return Spectra()


@register_field("mel")
class Mel(_Spectrogram):
    """(bands, frames): mel-weighted magnitudes, compressed."""

    statistics_over = "all"
    must_be_listed = True  # Its default settings need not be the trainer's.
    added_later: ClassVar[tuple[str, ...]] = ("store",)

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

    def batching(self) -> ModelBatching | None:
        return super().batching() if self.store else None  # Readers derive it on the CPU.

    def compute(self, audio: Samples, sample_rate: int, stft: Stft) -> Array:
        return self.compress(mel_spectrogram(audio, stft, self._filterbank(sample_rate, stft)))

    def steps(self, audio: Samples, sample_rate: int, stft: Stft) -> Steps:
        return self.compress((yield audio, stft, self._filterbank(sample_rate, stft)))

    def _filterbank(self, sample_rate: int, stft: Stft) -> Filterbank:
        fmax = sample_rate / 2 if self.fmax is None else self.fmax
        return Filterbank(sample_rate, stft.n_fft, self.bands, self.fmin, fmax, self.scale, self.area_normalized)


@register_field("linear")
class Linear(_Spectrogram):
    """(bins, frames): magnitudes, compressed if the recipe says so."""

    log: Log = "none"
    store: bool = False  # It is six times the size of the mel.

    def compute(self, audio: Samples, stft: Stft) -> Array:
        return self.compress(linear_spectrogram(audio, stft))

    def steps(self, audio: Samples, stft: Stft) -> Steps:
        return self.compress((yield audio, stft, None))
