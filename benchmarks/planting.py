"""Real clips, and the defects that benchmarks.defects plants in them."""

import csv
import io
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np
import soundfile

from benchmarks.corpus import SAMPLE_RATE, TEST_DATA
from shardtts.audio.dsp.degrade import Room, in_room, room_of, with_noise, within_full_scale
from shardtts.audio.dsp.steps import resample
from shardtts.audio.pcm import Samples

RECORDINGS = TEST_DATA / "recordings"
_FRAME = SAMPLE_RATE // 100
_READINGS = (
    "moby_dick/chapter_001.mp3",
    "fleurs_du_mal_fr/fleursdumal_001_baudelaire_64kb.mp3",
    "prose_de/de.mp3",
    "sonnet/p001.mp3",
)


@dataclass(frozen=True)
class Speech:
    id: str
    speaker: str
    text: str
    audio: Samples


def _read(source: object) -> Samples:
    audio, rate = soundfile.read(source, dtype="float32", always_2d=True)
    return resample(audio.mean(axis=1), rate, SAMPLE_RATE)


def _levels(audio: Samples) -> Samples:
    """Of each 10 ms, in dB below the loudest."""
    levels = 10 * np.log10(audio[: len(audio) // _FRAME * _FRAME].reshape(-1, _FRAME).var(axis=1) + 1e-12)
    return np.asarray(levels - levels.max())


@cache
def librispeech() -> list[Speech]:
    folder = RECORDINGS / "librispeech_10_speakers"
    rows = csv.DictReader((folder / "transcripts.tsv").read_text("utf-8").splitlines(), delimiter="\t")
    return [
        Speech(row["id"], row["speaker"], row["text"], _read(folder / row["speaker"] / f"{row['id']}.flac"))
        for row in rows
    ]


@cache
def ljspeech() -> list[Speech]:
    folder = TEST_DATA / "corpora/ljspeech"
    rows = (line.split("|") for line in (folder / "metadata.csv").read_text("utf-8").splitlines())
    return [Speech(row[0], "lj", row[-1], _read(folder / f"wavs/{row[0]}.wav")) for row in rows]


@cache
def readings() -> list[Speech]:
    """Four long recordings, cut in pauses of 0.3 s or more into clips of 2 s or more. They have no transcripts."""
    clips = []
    for name in _READINGS:
        speaker, audio = name.partition("/")[0], _read(RECORDINGS / name)
        levels = _levels(audio)
        loud = np.flatnonzero(levels > np.quantile(levels, 0.9) - 25)
        start = max(0, loud[0] - 15)
        for place in np.flatnonzero(np.diff(loud) > 30):
            if loud[place] - start > 200:
                end = loud[place] + 15
                clips.append(Speech(f"{speaker}-{start}", speaker, "", audio[start * _FRAME : end * _FRAME]))
                start = loud[place + 1] - 15
    return clips


class Planting(NamedTuple):
    """What a defect may draw on."""

    random: np.random.Generator
    strangers: list[Speech]  # Of other speakers.

    def stranger(self, length: int) -> Samples:
        audio = self.strangers[self.random.integers(len(self.strangers))].audio
        return np.resize(np.roll(audio, self.random.integers(len(audio))), length) / audio.std()

    def noise(self, length: int, gain: Callable[[Samples], Samples]) -> Samples:
        spectrum = np.fft.rfft(self.random.standard_normal(length))
        return np.fft.irfft(spectrum * gain(np.fft.rfftfreq(length, 1 / SAMPLE_RATE)), length).astype(np.float32)


def hiss(audio: Samples, snr_db: float, planting: Planting) -> Samples:
    slope = planting.random.choice([0, 0.5])  # White or pink.
    return with_noise(audio, planting.noise(len(audio), lambda hz: np.maximum(hz, 100) ** -slope), snr_db)


def hum(audio: Samples, snr_db: float, planting: Planting) -> Samples:
    random = planting.random
    phase = 2 * np.pi * (random.choice([50, 60]) + random.uniform(-0.1, 0.1)) * np.arange(len(audio)) / SAMPLE_RATE
    tones = [random.uniform(0.2, 1) / number * np.sin(number * phase + random.uniform(0, 7)) for number in range(1, 8)]
    return with_noise(audio, np.sum(tones, axis=0, dtype=np.float32), snr_db)


def rumble(audio: Samples, snr_db: float, planting: Planting) -> Samples:
    corner_hz = planting.random.uniform(40, 120)
    return with_noise(audio, planting.noise(len(audio), lambda hz: (hz > 15) / (1 + (hz / corner_hz) ** 4)), snr_db)


def babble(audio: Samples, snr_db: float, planting: Planting) -> Samples:
    return with_noise(audio, np.sum([planting.stranger(len(audio)) for _ in range(6)], axis=0), snr_db)


def real_noise(audio: Samples, snr_db: float, planting: Planting) -> Samples:
    noise = _read(RECORDINGS / f"noise_and_rirs/noise{planting.random.choice([2, 4])}.wav")
    return with_noise(audio, np.resize(np.roll(noise, planting.random.integers(len(noise))), len(audio)), snr_db)


def synthetic_room(audio: Samples, seconds: float, planting: Planting) -> Samples:
    """Its tail falls by 60 dB in `seconds`, and has as much energy as the direct sound."""
    time = np.arange(round(seconds * SAMPLE_RATE)) / SAMPLE_RATE
    response = planting.random.standard_normal(len(time)) * 10 ** (-3 * time / seconds) * (time > 0.005)
    response /= np.linalg.norm(response)
    response[0] = 1
    return in_room(audio, Room(response.astype(np.float32), 0))


def real_room(audio: Samples, number: float, planting: Planting) -> Samples:
    response, rate = soundfile.read(RECORDINGS / f"noise_and_rirs/rir{number}.wav", dtype="float32")
    return in_room(audio, room_of(response, rate, SAMPLE_RATE))


def low_level(audio: Samples, db: float, planting: Planting) -> Samples:
    return audio * np.float32(10 ** (-db / 20))


def cut_start(audio: Samples, seconds: float, planting: Planting) -> Samples:
    """`seconds` of the speech are lost, whether that ends in a vowel, a consonant or a gap."""
    spectrum = np.fft.rfft(audio) * (np.fft.rfftfreq(len(audio), 1 / SAMPLE_RATE) > 200)
    is_loud = _levels(np.fft.irfft(spectrum)) > -25
    start = np.argmax(np.convolve(is_loud, np.ones(8), "valid") == 8)  # Rumble and clicks are not speech.
    return audio[start * _FRAME + round(seconds * SAMPLE_RATE) :]


def cut_end(audio: Samples, seconds: float, planting: Planting) -> Samples:
    return cut_start(audio[::-1], seconds, planting)[::-1]


def other_voice(audio: Samples, share: float, planting: Planting) -> Samples:
    """Someone else speaks the last `share` of the clip, as loudly, and ends as a clip of theirs does."""
    length = round(share * len(audio))
    nearest = sorted(planting.strangers, key=lambda each: abs(len(each.audio) - len(audio)))[:10]
    other = nearest[planting.random.integers(len(nearest))].audio  # So that the text's length does not give it away.
    if share < 1:
        other = other[-length:]
    return np.concatenate([audio[: len(audio) - length], other * (audio.std() / other.std())])


def clipping(audio: Samples, share: float, planting: Planting) -> Samples:
    ceiling = np.quantile(np.abs(audio), 1 - share)
    return np.asarray(audio.clip(-ceiling, ceiling))


def low_bandwidth(audio: Samples, hz: float, planting: Planting) -> Samples:
    return resample(resample(audio, SAMPLE_RATE, round(2 * hz)), round(2 * hz), SAMPLE_RATE)


def duplicate(audio: Samples, steps: float, planting: Planting) -> Samples:
    """Scaled; then also resampled; then also encoded as MP3 at a low bit rate, and delayed."""
    audio, rate = 0.7 * audio, SAMPLE_RATE if steps == 1 else 16000
    audio = resample(audio, SAMPLE_RATE, rate)
    if steps < 3:
        return resample(audio, rate, SAMPLE_RATE)
    file = io.BytesIO()
    soundfile.write(file, np.pad(audio, (1105, 0)), rate, format="MP3", compression_level=0.8, bitrate_mode="CONSTANT")
    return _read(io.BytesIO(file.getvalue()))


class Defect(NamedTuple):
    change: Callable[[Samples, float, Planting], Samples]
    amount: float
    is_minded: bool

    def planted_in(self, clip: Speech, planting: Planting) -> Speech:
        return replace(clip, audio=within_full_scale(self.change(clip.audio, self.amount, planting)))


# For each kind, the amounts that a listener would not mind and those that they would. The rule was fixed before
# anything was measured, and comes from no listening test.
_AMOUNTS: dict[Callable[[Samples, float, Planting], Samples], tuple[list[float], list[float]]] = {
    hiss: ([35], [20, 10]),
    hum: ([40], [25, 10]),
    rumble: ([25], [10, 0]),
    babble: ([30], [15, 5]),
    real_noise: ([35], [20, 10]),
    synthetic_room: ([0.2], [0.6, 1.2]),
    real_room: ([2], [1]),  # The second turned out to die away within 0.05 s, so it was moved.
    low_level: ([6], [18, 30]),
    cut_start: ([0.02], [0.12, 0.25]),
    cut_end: ([0.02], [0.12, 0.25]),
    other_voice: ([0.15], [0.5, 1]),
    clipping: ([0.001], [0.02, 0.1]),
    low_bandwidth: ([7000], [4000, 2500]),
    duplicate: ([], [1, 2, 3]),
}
DEFECTS = [
    Defect(change, amount, amount in minded)
    for change, (mild, minded) in _AMOUNTS.items()
    for amount in [*mild, *minded]
]
