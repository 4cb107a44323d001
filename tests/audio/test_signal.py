"""Signal code against independent implementations."""

import librosa
import numpy as np
import pytest
import scipy.stats
import torch

from shardtts.audio.dsp.mel import Filterbank, mel_spectrogram
from shardtts.audio.dsp.prior import alignment_prior
from shardtts.audio.dsp.quantize import linear_classes, mulaw_classes, quantize_16_bit
from shardtts.audio.dsp.stft import Stft, linear_spectrogram
from shardtts.audio.pcm import to_float, to_pcm
from tests.corpora import voice

EVERY_SAMPLE = np.arange(-32768, 32768).astype(np.int16)
GRIDS = [
    Stft(epsilon=1e-6),
    Stft(centered=True),
    Stft(2048, 1102, 275, centered=True, padding="zeros"),
    Stft(2048, 2048, 640),
    Stft(800, 601, 199),
    Stft(64, 64, 64),
    Stft(512, 400, 160, precision="float64"),
    Stft(400, 400, 160, precision="float64"),
    Stft(2, 2, 1),
]


def torch_magnitudes(audio, stft):
    mode = "reflect" if stft.padding == "reflect" else "constant"
    pad = stft.n_fft // 2 if stft.centered else (stft.n_fft - stft.hop_samples) // 2
    padded = torch.nn.functional.pad(torch.from_numpy(audio).double()[None], (pad, pad), mode)[0]
    window = torch.hann_window(stft.window_samples, dtype=torch.float64)
    spectra = torch.stft(padded, stft.n_fft, stft.hop_samples, len(window), window, center=False, return_complex=True)
    return (spectra.abs() ** 2 + stft.epsilon).sqrt().numpy()


@pytest.mark.parametrize("stft", GRIDS)
def test_linear_spectrogram_equals_torch_at_any_length(stft):
    audio = to_float(voice(2))
    for length in (
        stft.min_samples,
        7 * stft.hop_samples,
        64 * stft.hop_samples,
        66 * stft.hop_samples - 1,
        len(audio),
    ):
        expected = torch_magnitudes(audio[:length], stft)
        assert expected.shape == (stft.bins, stft.num_frames(length))
        np.testing.assert_allclose(linear_spectrogram(audio[:length], stft), expected, atol=1e-4)


@pytest.mark.parametrize("stft", GRIDS[:5])
@pytest.mark.parametrize(
    ("bands", "fmin", "fmax", "htk"), [(80, 0, 11025, False), (100, 80, 7600, True), (7, 0, 900, False)]
)
def test_mel_equals_librosa(stft, bands, fmin, fmax, htk):
    audio = to_float(voice(1))
    norm = None if htk else "slaney"
    weights = librosa.filters.mel(sr=22050, n_fft=stft.n_fft, n_mels=bands, fmin=fmin, fmax=fmax, htk=htk, norm=norm)
    filterbank = Filterbank(22050, stft.n_fft, bands, fmin, fmax, "htk" if htk else "slaney", not htk)
    expected = weights @ torch_magnitudes(audio, stft)
    np.testing.assert_allclose(mel_spectrogram(audio, stft, filterbank), expected, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("scale", [1.0, 3.0, 0.05, 1.5, 500.0])
@pytest.mark.parametrize(("frames", "tokens"), [(1, 1), (3, 9), (140, 41)])
def test_priors_equal_scipy(frames, tokens, scale):
    shapes = {
        "nemo": (frames, tokens, tokens - 1),
        "coqui": (frames, tokens, tokens),
        "innnky": (tokens, frames, frames),
    }
    for variant, (rows, columns, trials) in shapes.items():
        row = np.arange(1, rows + 1)[:, None]
        expected = scipy.stats.betabinom.pmf(np.arange(columns), trials, scale * row, scale * (rows + 1 - row))
        np.testing.assert_allclose(alignment_prior(frames, tokens, variant, scale), expected, atol=1e-6)


def test_every_16_bit_sample_survives_float():
    assert np.array_equal(to_pcm(to_float(EVERY_SAMPLE)), EVERY_SAMPLE)


@pytest.mark.parametrize("bits", [1, 2, 8, 9, 15, 16, 24, 32])
def test_quantisers_at_any_depth(bits):
    audio, last = EVERY_SAMPLE / 32768, 2**bits - 1
    expected = np.floor((librosa.mu_compress(audio, mu=last, quantize=False) + 1) * last / 2 + 0.5)
    assert np.array_equal(quantize_16_bit(to_float(EVERY_SAMPLE), mulaw_classes, bits), expected)
    linear = quantize_16_bit(to_float(EVERY_SAMPLE), linear_classes, bits)
    assert linear.tolist() == [(sample + 32768) * last // 65536 for sample in EVERY_SAMPLE.tolist()]


def test_samples_beyond_full_scale_do_not_wrap_around():
    assert mulaw_classes(np.array([-1.2, 0, 1.2]), 8).tolist() == [0, 128, 255]
    assert linear_classes(np.array([-1.2, 0, 1.2]), 8).tolist() == [0, 127, 255]
    assert to_pcm(np.array([-1.2, 1, 1.2], np.float32)).tolist() == [-32768, 32767, 32767]
