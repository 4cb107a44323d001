"""A corpus in LJSpeech's layout and with its durations, grown from a few clips."""

import itertools
import os
from pathlib import Path

import numpy as np
import soundfile

from shardtts.corpus.combine import read_rows
from shardtts.corpus.utterance import Utterance
from shardtts.demo.corpus import write_demo_corpus

SAMPLE_RATE = 22050
TEST_DATA = Path(os.environ.get("SHARDTTS_TEST_DATA", Path(__file__).parents[2] / "shared"))
CHARACTERS_PER_SECOND = 15


def ljspeech_durations() -> np.ndarray:
    if (path := TEST_DATA / "corpora/durations/ljspeech.txt").is_file():
        return np.loadtxt(path)
    return 1.1 + 9 * np.random.default_rng(0).beta(2.2, 1.4, 13_100)  # Its range and mean.


def grow_corpus(folder: Path, hours: float) -> str:
    """Write the corpus into `folder` and return a description of it."""
    real = (TEST_DATA / "corpora").is_dir()
    if real:
        seeds = TEST_DATA / "corpora/ljspeech"
    else:
        write_demo_corpus(seeds := folder / "seeds", 40)
    utterances = [row for row in read_rows(seeds) if isinstance(row, Utterance)]
    speech = np.concatenate([soundfile.read(utterance.audio, dtype="int16")[0] for utterance in utterances])
    text = " ".join(utterance.text for utterance in utterances).replace('"', "")

    (folder / "wavs").mkdir(parents=True)
    choose = np.random.default_rng(0)
    rows, total = [], 0.0
    for number, seconds in enumerate(itertools.cycle(ljspeech_durations())):
        samples, characters = round(seconds * SAMPLE_RATE), round(seconds * CHARACTERS_PER_SECOND)
        start, text_start = choose.integers(len(speech) - samples), choose.integers(len(text) - characters)
        soundfile.write(folder / f"wavs/clip-{number:06d}.wav", speech[start : start + samples], SAMPLE_RATE)
        transcript = text[text_start : text_start + characters].strip()
        rows.append(f"clip-{number:06d}|{transcript}|{transcript}\n")
        if (total := total + seconds) >= hours * 3600:
            break
    (folder / "metadata.csv").write_text("".join(rows), encoding="utf-8")
    return f"{len(rows):,} utterances, {total / 3600:.1f} h, grown from {'LJSpeech' if real else 'eSpeak'} clips"
