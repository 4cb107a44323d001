"""The demo's sentences as clips, spoken by several voices in turn."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from shardtts.audio.pcm import Pcm
from shardtts.demo.sentences import sentences
from shardtts.demo.speech import Synthesiser

_VOICES = {"alto": "en-us+f2", "bass": "en-us+m1", "mezzo": "en-us+f3", "soprano": "en-us+f4", "tenor": "en-us+m3"}
_LEAD_SECONDS = 0.1


class SpokenClip(NamedTuple):
    id: str
    text: str
    speaker: str
    pcm: Pcm
    sample_rate: int

    @property
    def seconds(self) -> float:
        return len(self.pcm) / self.sample_rate


def spoken_clips(espeak: Synthesiser, count: int, speakers: Sequence[str] = tuple(_VOICES)) -> Iterator[SpokenClip]:
    for number, text, speaker in zip(range(count), sentences(), itertools.cycle(speakers), strict=False):
        pcm = _with_lead(espeak.speak(text, _VOICES[speaker]), espeak.sample_rate)
        yield SpokenClip(f"{speaker}-{number:04d}", text, speaker, pcm, espeak.sample_rate)


def _with_lead(pcm: Pcm, sample_rate: int) -> Pcm:
    """Trade part of the pause with which eSpeak ends for silence at the start.

    eSpeak starts to speak at the first sample, and the report would rightly take many such clips for cut ones.
    """
    lead_samples = round(_LEAD_SECONDS * sample_rate)
    return np.pad(pcm[:-lead_samples], (lead_samples, 0))
