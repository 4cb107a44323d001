"""Long recordings whose truth is known exactly, because they are joined from clips."""

import csv
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr

from shardtts.corpus.textgrids import TextGrids

RATE = 22050
_RETAKEN, _SKIPPED = 4, 9  # Among the clips.
_ROOM_TONE = 3e-4


class Word(NamedTuple):
    text: str
    start: float
    end: float
    is_wanted: bool = True  # Not of an abandoned take.


class Turn(NamedTuple):
    speaker: str
    start: float
    end: float


class Tape:
    """Clips, with pauses of 0.3 to 0.8 s between them."""

    def __init__(self, seed: int = 0) -> None:
        self._random = np.random.default_rng(seed)
        self._pieces: list[np.ndarray] = []

    @property
    def seconds(self) -> float:
        return sum(map(len, self._pieces)) / RATE

    def add(self, audio: np.ndarray) -> float:
        """Where it starts."""
        self._pieces.append(self._random.normal(0, _ROOM_TONE, int(RATE * self._random.uniform(0.3, 0.8))))
        start = self.seconds
        self._pieces.append(audio)
        return start

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self.add(np.zeros(0))
        soundfile.write(path, np.concatenate(self._pieces), RATE)


def read_audio(path: Path, seconds: float | None = None) -> np.ndarray:
    audio, rate = soundfile.read(path, always_2d=True)
    return soxr.resample(audio[: seconds and int(seconds * rate)].mean(axis=1), rate, RATE)


def ljspeech_rows(data: Path) -> list[list[str]]:
    """Each is an id, the text as printed, and the text as spoken."""
    lines = (data / "corpora/ljspeech_full/metadata.csv").read_text(encoding="utf-8").splitlines()
    return [line.split("|") for line in lines]


def write_reading(data: Path, path: Path, clips: int = 32, preamble_seconds: float = 24.0) -> list[Word]:
    """LJSpeech's first clips after LibriVox's credits, with one begun twice and one skipped. The times are MFA's."""
    tape, words, grids = Tape(), [], TextGrids(str(data / "corpora/textgrid/ljspeech_mfa"))
    tape.add(read_audio(data / "recordings/moby_dick_preamble/mobydick_1.mp3", preamble_seconds))
    for number, (name, _, _) in enumerate(ljspeech_rows(data)[:clips]):
        audio, intervals = read_audio(data / f"corpora/ljspeech/wavs/{name}.wav"), grids.intervals(name, "words")
        starts = [0.0, *(interval.end_seconds for interval in intervals)]
        own = [Word(label, start, end) for start, (end, label) in zip(starts, intervals, strict=False) if label]
        if number == _RETAKEN:
            begun = own[: len(own) // 2]
            offset = tape.add(audio[: int(begun[-1].end * RATE)])
            words += [Word(word.text, offset + word.start, offset + word.end, is_wanted=False) for word in begun]
        if number != _SKIPPED:
            offset = tape.add(audio)
            words += [Word(word.text, offset + word.start, offset + word.end) for word in own]
    tape.save(path)
    return words


def whole_book(data: Path) -> str:
    """All 225,000 words of LJSpeech as printed, with the chapter that was read in the middle."""
    texts = [row[1] for row in ljspeech_rows(data) if "librivox" not in row[1].lower()]  # It has the credits too.
    return " ".join(texts[6000:] + texts[:6000])


def subtitles(data: Path, clips: int = 32) -> str:
    """Cues of seven words, at times that go by the clock and not by the speech."""
    words = " ".join(row[1] for row in ljspeech_rows(data)[:clips]).split()
    cues = []
    for number, first in enumerate(range(0, len(words), 7)):
        start, end = (f"00:{seconds // 60:02d}:{seconds % 60:02d},000" for seconds in (3 * number, 3 * number + 3))
        cues.append(f"{number + 1}\n{start} --> {end}\n<i>{' '.join(words[first : first + 7])}</i>\n")
    return "\n".join(cues)


def write_turns(data: Path, path: Path, speakers: int = 10, clips: int = 8) -> list[Turn]:
    """LibriSpeech's speakers in a random order, with their words in a text beside the recording."""
    folder = data / "recordings/librispeech_10_speakers"
    with open(folder / "transcripts.tsv", encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    names = sorted({row["speaker"] for row in rows})[:speakers]
    rows = [row for name in names for row in [row for row in rows if row["speaker"] == name][:clips]]
    rows = [rows[position] for position in np.random.default_rng(0).permutation(len(rows))]
    tape, turns = Tape(), []
    for row in rows:
        start = tape.add(read_audio(next((folder / row["speaker"]).glob(f"{row['id']}.*"))))
        turns.append(Turn(row["speaker"], start, tape.seconds))
    tape.save(path)
    path.with_suffix(".txt").write_text(" ".join(row["text"] for row in rows), encoding="utf-8")
    return turns
