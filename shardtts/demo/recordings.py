"""Long recordings of one reader beside their texts, with the kinds of flaw that real ones have."""

import itertools
from pathlib import Path

import numpy as np

from shardtts.audio.pcm import Samples, to_float, to_pcm
from shardtts.demo.sentences import sentences
from shardtts.demo.speech import Synthesiser
from shardtts.format.members import encode_audio

_VOICE = "en-us"
_SENTENCES_IN_A_CHAPTER = 12
_PAUSE_SECONDS = 0.5
_ANNOUNCEMENT = "Is this thing on? I think that we are recording now."
_ROOM_NOISE_LEVEL = 0.0002
_HISS_LEVEL = 0.007
# Which sentences of each chapter have a flaw, counted from 0.
_BEGUN_TWICE, _WITH_HISS = 2, 10


def write_recordings(folder: Path, espeak: Synthesiser, count: int) -> list[float]:
    """Read `count` sentences in chapters, and return the seconds of each recording."""
    book = list(itertools.islice(sentences(), count))
    seconds = []
    for number, start in enumerate(range(0, count, _SENTENCES_IN_A_CHAPTER), 1):
        chapter = book[start : start + _SENTENCES_IN_A_CHAPTER]
        samples = _read_aloud(chapter, espeak, np.random.default_rng(number))
        (folder / f"chapter{number}.wav").write_bytes(encode_audio("wav", to_pcm(samples), espeak.sample_rate))
        (folder / f"chapter{number}.txt").write_text("".join(f"{sentence}\n" for sentence in chapter))
        seconds.append(len(samples) / espeak.sample_rate)
    return seconds


def _read_aloud(chapter: list[str], espeak: Synthesiser, random: np.random.Generator) -> Samples:
    """The reader starts with words that the text lacks, begins one sentence twice, and has hiss on another."""

    def take(text: str, noise_level: float = _ROOM_NOISE_LEVEL) -> Samples:
        pause_samples = round(_PAUSE_SECONDS * espeak.sample_rate / 2)
        speech = np.pad(to_float(espeak.speak(text, _VOICE)), pause_samples)
        return speech + noise_level * random.standard_normal(len(speech), np.float32)

    takes = [take(_ANNOUNCEMENT)]
    for position, sentence in enumerate(chapter):
        if position == _BEGUN_TWICE:
            takes.append(take(" ".join(sentence.split()[:5])))
        takes.append(take(sentence, _HISS_LEVEL) if position == _WITH_HISS else take(sentence))
    return np.concatenate(takes)
