import numpy as np
import pytest

from shardtts.audio.dsp.stft import Stft
from shardtts.fields.builtin.voice import DefaultVoice, voice_field
from shardtts.models.running import place, run_batch
from shardtts.reasons import Kind
from tests.corpora import RATE, voice
from tests.devices import as_on_a_gpu


@pytest.fixture(params=["default", "named"])
def outputs_of(request, model, recogniser, device):
    if request.param == "default":
        field = DefaultVoice(model=str(recogniser("whisper")))
    else:
        field = voice_field(str(model("xvector")))
    field.check(RATE, Stft())
    loaded = place(lambda: field.load(device), device)
    return lambda *clips: run_batch(loaded, [next(field.steps(np.float32(clip), RATE, print)) for clip in clips])


def test_a_vector_is_the_same_in_a_batch_as_alone_and_at_any_loudness(outputs_of):
    clips = [voice(seconds, seed) for seed, seconds in enumerate([1.0, 3.3, 2.1])]
    for clip, (vector, _) in zip(clips, outputs_of(*clips), strict=True):
        assert (vector.ndim, vector.dtype) == (1, np.float32)
        for alone in (clip, clip / 2):
            np.testing.assert_allclose(outputs_of(alone)[0].value, vector, atol=1e-3 * np.abs(vector).max())


@as_on_a_gpu
def test_a_device_gives_the_vectors_of_the_cpu(recogniser, device):
    field = DefaultVoice(model=str(recogniser("whisper")))
    clips = [np.float32(voice(seconds, rate=16000)) for seconds in (1.0, 1.01, 2.345)]
    found, expected = (run_batch(place(lambda: field.load("cpu"), each), clips) for each in (device, "cpu"))
    for (vector, _), (on_cpu, _) in zip(found, expected, strict=True):
        np.testing.assert_allclose(vector, on_cpu, atol=1e-5 * np.abs(on_cpu).max())


def test_silence_has_a_vector_and_a_tiny_clip_costs_only_itself(outputs_of):
    silence, tiny = outputs_of(np.zeros(RATE), voice(0.05))
    assert np.isfinite(silence.value).all()
    assert tiny.reason.kind == Kind.TOO_SHORT
