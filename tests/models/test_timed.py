"""Recognisers with times, on small random models. tests/segmenting has them with real weights."""

import numpy as np
import pytest

from shardtts.fields.builtin.heard import Heard
from shardtts.models.running import place, run_batch
from shardtts.segmenting.recognisers import CtcWords, SpokenLanguage, WhisperWords

CLIPS = [np.random.default_rng(length).normal(0, 0.1, length).astype(np.float32) for length in (16000, 30000, 24000)]


def outputs(field, device, inputs):
    model = place(lambda: field.load(device), device)
    together = [output.value for output in run_batch(model, inputs)]
    for one, batched in zip(inputs, together, strict=True):
        assert run_batch(model, [one])[0].value == pytest.approx(batched, abs=1e-3)
    return together


def text_of(utf8):
    return utf8.astype(np.uint8).tobytes().decode()


def test_a_ctc_model_times_the_letters_that_it_hears(recogniser, device):
    folder = str(recogniser("ctc"))
    plain = outputs(Heard(model=folder), device, CLIPS)
    for clip, heard, timed in zip(CLIPS, plain, outputs(CtcWords(model=folder), device, CLIPS), strict=True):
        utf8, starts, ends, _ = timed
        assert text_of(utf8).split() == text_of(heard).split()
        assert (starts[1:] >= ends[:-1] - 1e-9).all()
        assert 0.8 < ends[-1] * 16000 / len(clip) <= 1


def test_whisper_puts_its_words_only_where_there_is_speech(recogniser, device):
    folder, is_spoken = str(recogniser("whisper")), np.arange(50) >= 30
    plain = outputs(Heard(model=folder), device, [(clip, "en") for clip in CLIPS])
    timed = outputs(WhisperWords(model=folder), device, [(clip, "en", is_spoken) for clip in CLIPS])
    for heard, (utf8, starts, ends, probabilities) in zip(plain, timed, strict=True):
        assert text_of(utf8) == text_of(heard) != ""
        assert (starts[0], ends[-1]) == pytest.approx((0.6, 1.0))
        assert ((probabilities > 0) & (probabilities <= 1)).all()


def test_the_detected_language_is_one_of_the_models(recogniser, device):
    detected = outputs(SpokenLanguage(model=str(recogniser("whisper"))), device, CLIPS)
    assert set(map(text_of, detected)) <= {"en", "zh"}
