"""The default speaker vectors, from the two convolutions with which Whisper's encoder begins.

Its transformer layers tell speakers apart less well, and cost many times as much.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import gelu

from shardtts.audio.pcm import Samples
from shardtts.errors import Rejected
from shardtts.models.files import Pretrained
from shardtts.models.likeness import NUM_PIECES
from shardtts.models.pretrained import load_companion, load_pretrained
from shardtts.models.running import Model
from shardtts.reasons import Kind

_RMS = 0.05
_NUM_BANDS = 70  # Of 80, so up to 5.4 kHz. What lies above depends on the bit rate.
_FLOOR = 10 ** (-45 / 10)  # Of the mean power. What lies below is the room's or the encoder's.


class VoiceStatistics(Model):
    """(NUM_PIECES * dims,): the mean of the frames in each quarter of a clip. Each clip runs alone."""

    def __init__(self, files: Pretrained) -> None:
        super().__init__()
        encoder = load_pretrained(files).encoder
        self.first, self.second = encoder.conv1, encoder.conv2
        self.extractor = load_companion(files, "AutoFeatureExtractor")

    def forward(self, clips: list[Samples]) -> list[Tensor]:
        return [self._statistics(clip) for clip in clips]

    def _statistics(self, clip: Samples) -> Tensor:
        min_samples = NUM_PIECES * self.extractor.n_fft
        if len(clip) < min_samples:
            raise Rejected.because(
                Kind.TOO_SHORT, f"{len(clip)} samples at the model's rate, and it needs {min_samples}"
            )
        frames = gelu(self.second(gelu(self.first(self._log_mel(clip)))))
        return torch.cat([piece.mean(dim=1) for piece in frames.float().tensor_split(NUM_PIECES, dim=1)])

    def _log_mel(self, clip: Samples) -> Tensor:
        """(bands, frames) on Whisper's scale, without the loudness, the highest bands and the faintest sounds."""
        audio = torch.from_numpy((clip - clip.mean()) * _RMS / np.sqrt(clip.var() + 1e-12)).double()
        n_fft, hop_samples = self.extractor.n_fft, self.extractor.hop_length
        spectrum = torch.stft(audio, n_fft, hop_samples, window=torch.hann_window(n_fft), return_complex=True)
        power = torch.from_numpy(self.extractor.mel_filters).double().T @ spectrum.abs().square()
        power[_NUM_BANDS:] = 0
        log_mel = torch.log10(power + _FLOOR * power.mean() + 1e-10)
        return (log_mel / 4 + 1).to(self.device, torch.float32)
