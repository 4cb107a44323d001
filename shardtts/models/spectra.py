"""Magnitude spectra with torch, so that they can be taken on a GPU."""

import torch
from torch import Tensor

from shardtts.audio.dsp.mel import Filterbank
from shardtts.audio.dsp.stft import Stft, padded_signal
from shardtts.audio.pcm import Samples
from shardtts.models.running import Model


class Spectra(Model):
    """(bands, frames), or (bins, frames) without a filterbank."""

    def forward(self, clips: list[tuple[Samples, Stft, Filterbank | None]]) -> list[Tensor]:
        _, stft, filterbank = clips[0]
        dtype = getattr(torch, stft.precision)
        signals = [self.moved(padded_signal(audio, stft)) for audio, _, _ in self.filled(clips)]
        window = torch.hann_window(stft.window_samples, dtype=dtype, device=self.device)
        batch = torch.nn.utils.rnn.pad_sequence(signals, batch_first=True)
        longest = batch.shape[-1]
        batch = torch.nn.functional.pad(batch, (0, self.rounded(longest) - longest))
        spectra = torch.stft(
            batch, stft.n_fft, stft.hop_samples, stft.window_samples, window, center=False, return_complex=True
        )
        values = (spectra.real.square() + spectra.imag.square() + stft.epsilon).sqrt()
        if filterbank:
            values = self.moved(filterbank.weights()).to(dtype) @ values
        num_frames = [stft.num_frames(len(audio)) for audio, _, _ in clips]
        added_frames = (batch.shape[-1] - stft.n_fft) // stft.hop_samples - (longest - stft.n_fft) // stft.hop_samples
        assert values.shape[-1] == max(num_frames) + added_frames
        return [row[:, :count] for row, count in zip(values[: len(clips)], num_frames, strict=True)]
