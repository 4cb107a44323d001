import numpy as np
import pyloudnorm
import pytest

from shardtts.audio.dsp.quality import measure_quality

RATES = [8000, 16000, 22050, 48000]


def syllables(rate, seconds=4.0):
    """A gliding voice that sounds for 0.2 s in every 0.3 s."""
    time = np.arange(round(seconds * rate)) / rate
    phase = 2 * np.pi * np.cumsum(170 + 35 * np.sin(2 * np.pi * 0.9 * time)) / rate
    voice = sum(np.sin(number * phase) / number for number in range(1, 19))
    return (0.1 * voice * np.sin(np.pi * np.minimum(time % 0.3 / 0.2, 1)) ** 0.5).astype(np.float32)


@pytest.mark.parametrize("rate", RATES)
def test_every_measure_is_finite_whatever_the_clip(rate):
    noise = np.random.default_rng(0).uniform(-1, 1, rate).astype(np.float32)
    click = np.zeros(rate, np.float32)
    click[-1] = 1
    for audio in (noise[:0], noise[:1], noise[:3], noise[: rate // 10], noise, 0 * noise, 0 * noise + 1, click):
        quality = measure_quality(audio, rate)
        assert np.isfinite(quality).all()
        assert {type(value) for value in quality} == {float}


@pytest.mark.parametrize("rate", RATES)
def test_loudness_is_that_of_pyloudnorm(rate):
    audio = np.concatenate([syllables(rate), np.zeros(rate, np.float32), syllables(rate) / 20])
    expected = pyloudnorm.Meter(rate, "DeMan").integrated_loudness(audio.astype(np.float64))
    assert measure_quality(audio, rate).loudness_lufs == pytest.approx(expected, abs=0.05)
