"""The fields that `score` adds. Each stores several scores in one member, so the audio is read once for them."""

import math
from typing import ClassVar

import numpy as np

from shardtts.audio.dsp.quality import Quality, measure_quality
from shardtts.audio.pcm import Samples
from shardtts.fields.base import Field, register_field
from shardtts.format.members import Array
from shardtts.text.spoken import language_of, spoken_words

SIGNAL, RATE = "score_signal", "score_rate"

_SPEECH_SECONDS = Quality._fields.index("speech_seconds")


@register_field(SIGNAL)
class SignalScores(Field):
    """(scores,) float32."""

    gives_way: ClassVar[bool] = True
    scores: ClassVar[tuple[str, ...]] = Quality._fields

    def environment(self) -> tuple[str, ...]:
        return self.scores

    def compute(self, audio: Samples, sample_rate: int) -> Array:
        return np.array(measure_quality(audio, sample_rate), np.float32)


@register_field(RATE)
class SpeakingRate(Field):
    """(1,) float32: letters a second of speech. NaN without a transcript, or without sound."""

    gives_way: ClassVar[bool] = True
    scores: ClassVar[tuple[str, ...]] = ("speaking_rate",)

    def environment(self) -> int:
        return _SPEECH_SECONDS

    def compute(self, score_signal: Array, text: str, language: str) -> Array:
        letters = sum(map(len, spoken_words(text, language_of(text, language))))
        seconds = score_signal[_SPEECH_SECONDS]
        return np.array([letters / seconds if letters and seconds else math.nan], np.float32)
