"""`shardtts segment` against the truth: python -m benchmarks.segment [CASE ...] [--data ../shared] [--folder DIR]

The cases are book, misreadings, subtitles, no_text, turns, real and ten_hours. With --folder, the recordings and what
was heard in them are kept, so that a second run measures only the cutting.
"""

import json
import random
import shutil
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import fire
import numpy as np
import soundfile
from rapidfuzz.distance import Levenshtein

import shardtts
from benchmarks import recordings
from benchmarks.measure import Measurement, run_module
from benchmarks.recordings import RATE, Turn, Word
from shardtts.fields.builtin.heard import heard_text
from shardtts.segmenting.options import DEFAULT_WHISPER
from shardtts.text.spoken import spoken_words

CUT_TOLERANCE = 0.06
_UNKNOWN = "<unk>"  # MFA's label for a word that its dictionary lacks.


def rows_of(corpus: Path, name: str = "metadata.jsonl") -> list[dict]:
    return [json.loads(line) for line in (corpus / name).read_text(encoding="utf-8").splitlines()]


def words_in(clip: dict, words: list[Word]) -> list[Word]:
    return [word for word in words if 0 <= (word.start + word.end) / 2 - clip["offset"] < clip["duration"]]


def share_kept(clips: list[dict], words: list[Word]) -> float:
    kept = sum(word.end - word.start for clip in clips for word in words_in(clip, words) if word.is_wanted)
    return kept / sum(word.end - word.start for word in words if word.is_wanted)


def cuts_inside_words(clips: list[dict], words: list[Word]) -> list[tuple[float, Word]]:
    cuts = {cut for clip in clips for cut in (clip["offset"], clip["offset"] + clip["duration"])}
    return [
        (cut, word) for cut in cuts for word in words if word.start + CUT_TOLERANCE < cut < word.end - CUT_TOLERANCE
    ]


def wrong_clips(clips: list[dict], words: list[Word]) -> list[dict]:
    """Those whose text is not what was said, or that hold an abandoned take."""
    return [clip for clip in clips if _errors(clip["text"], own := words_in(clip, words)) or not _all_wanted(own)]


def share_of_right_speaker(clips: list[dict], turns: list[Turn]) -> float:
    """Each name stands for one speaker and each speaker has one name, the pairs with the most time first."""
    shared: Counter[tuple[str, str]] = Counter()
    for clip in clips:
        for turn in turns:
            seconds = min(turn.end, clip["offset"] + clip["duration"]) - max(turn.start, clip["offset"])
            shared[clip["speaker"], turn.speaker] += max(0.0, seconds)
    paired: dict[str, str] = {}
    for (name, speaker), _ in shared.most_common():
        if name not in paired and speaker not in paired.values():
            paired[name] = speaker
    return sum(shared[pair] for pair in paired.items()) / shared.total()


def _all_wanted(words: list[Word]) -> bool:
    return all(word.is_wanted for word in words)


def _errors(text: str, words: list[Word]) -> int:
    said = [part for word in words for part in ([_UNKNOWN] if word.text == _UNKNOWN else spoken_words(word.text, "en"))]
    edits = Levenshtein.editops(said, spoken_words(text.replace("i.e.", "ie"), "en"))  # One word for MFA.
    return sum(edit.tag != "replace" or said[edit.src_pos] != _UNKNOWN for edit in edits)


def _segment(folder: Path, *flags: object) -> tuple[list[dict], Measurement]:
    measured = run_module("shardtts", "segment", folder / "in", folder / "out", *flags)
    return rows_of(folder / "out"), measured


def _reading(data: Path, folder: Path) -> list[Word]:
    """The file is written once, so that a second run finds it unchanged."""
    path = folder / "in/reading.wav"
    return recordings.write_reading(data, folder / "again.wav" if path.exists() else path)


def _report_reading(title: str, clips: list[dict], words: list[Word]) -> None:
    wrong, cuts = wrong_clips(clips, words), cuts_inside_words(clips, words)
    print(f"{title}: {len(clips)} clips, {share_kept(clips, words):.1%} of the speech kept,", end=" ")
    print(f"{len(cuts)} cuts inside a word, {len(wrong)} clips with another text", *cuts, sep="\n  ")
    for clip in wrong:
        print(f"  {clip['text']}\n    {' '.join(word.text for word in words_in(clip, words))}")


def book(data: Path, folder: Path) -> None:
    words = _reading(data, folder)
    (folder / "book.txt").write_text(recordings.whole_book(data), encoding="utf-8")
    _report_reading("book", _segment(folder, "--text", folder / "book.txt")[0], words)


def subtitles(data: Path, folder: Path) -> None:
    words = _reading(data, folder)
    (folder / "cues.srt").write_text(recordings.subtitles(data), encoding="utf-8")
    _report_reading("subtitles", _segment(folder, "--text", folder / "cues.srt")[0], words)


def misreadings(data: Path, folder: Path) -> None:
    """A book that differs from the reading in one word of forty, as if the reader had erred there."""
    words = _reading(data, folder)
    printed = " ".join(row[1] for row in recordings.ljspeech_rows(data)[:32]).split()
    common = sorted({word for word in recordings.whole_book(data).split() if word.isalpha() and word.islower()})

    def nearest(word: str) -> str:
        return min((other for other in common if other != word), key=lambda other: Levenshtein.distance(word, other))

    changes = {
        "another word": lambda word, chance: chance.choice(printed),
        "a word that is spelt most alike": lambda word, chance: nearest(word),
        "a word more": lambda word, chance: f"{chance.choice(printed)} {word}",
        "a word less": lambda word, chance: "",
    }
    for title, change in changes.items():
        planted = missed = 0
        for first in range(3, 40, 10):
            chance, changed = random.Random(first), list(printed)
            places = [place for place in range(first, len(printed), 40) if printed[place].isalpha()]
            for place in places:
                changed[place] = change(printed[place], chance)
            (folder / "changed.txt").write_text(" ".join(changed), encoding="utf-8")
            shardtts.segment(folder / "in", folder / "out", text=folder / "changed.txt", workers=0)
            planted += len(places)
            missed += len(wrong_clips(rows_of(folder / "out"), words))
        print(f"misreadings, {title}: {missed} clips with another text, for {planted} planted")


def no_text(data: Path, folder: Path) -> None:
    words = _reading(data, folder)
    clips = [clip for clip in _segment(folder)[0] if words_in(clip, words)]  # The credits have no truth.
    errors = sum(_errors(clip["text"], words_in(clip, words)) for clip in clips)
    rate = errors / sum(len(words_in(clip, words)) for clip in clips)
    print(f"no text: {share_kept(clips, words):.1%} kept, {len(cuts_inside_words(clips, words))} cuts inside a word,")
    overrides = {"heard.model": DEFAULT_WHISPER}
    corpus = shardtts.Corpus(data / "corpora/ljspeech", language="en")
    shardtts.pack_corpus(corpus, folder / "true", fields=["heard"], overrides=overrides, max_rejected=1)
    pairs = [
        (spoken_words(item["text"], "en"), spoken_words(heard_text(item["heard"]), "en"))
        for item in shardtts.Dataset(folder / "true")
    ]
    true_rate = sum(Levenshtein.distance(*pair) for pair in pairs) / sum(len(said) for said, _ in pairs)
    print(f"  {rate:.1%} word errors; the same Whisper has {true_rate:.1%} on the true clips")


def turns(data: Path, folder: Path) -> None:
    path = folder / "in/turns.wav"
    truth = recordings.write_turns(data, folder / "again.wav" if path.exists() else path)
    clips = _segment(folder)[0]
    kept = sum(clip["duration"] for clip in clips) / sum(turn.end - turn.start for turn in truth)
    speakers = len({clip["speaker"] for clip in clips})
    print(f"turns: {share_of_right_speaker(clips, truth):.1%} to the right one of {speakers} speakers; {kept:.0%} kept")


def real(data: Path, folder: Path) -> None:
    source = data / "recordings"
    cases = {
        "moby_dick": [],
        "moby_dick_preamble": [],
        "sonnet": ["--text", source / "sonnet/p001.srt"],
        "fleurs_du_mal_fr": ["--text", source / "fleurs_du_mal_fr/whole_book.txt"],
        "prose_de": [],
        "spontaneous_take": [],
        "ami_meeting": [],
    }
    for name, flags in cases.items():
        measured = run_module("shardtts", "segment", source / name, folder / name, *flags)
        clips, dropped = rows_of(folder / name), defaultdict(float)
        for row in rows_of(folder / name, "dropped.jsonl"):
            dropped[row["reason"]] += row["duration"]
        kept = sum(clip["duration"] for clip in clips)
        total, speakers = kept + sum(dropped.values()), len({clip["speaker"] for clip in clips})
        reasons = ", ".join(f"{reason} {seconds:.0f} s" for reason, seconds in dropped.items())
        print(f"{name}: {len(clips)} clips of {speakers} speakers, {kept:.0f} of {total:.0f} s,", end=" ")
        print(f"{total / measured.seconds:.1f}x real time; {reasons}")


def ten_hours(data: Path, folder: Path, speech_seconds: float = 30) -> None:
    """One file of each length. Each ten minutes start with that much of the reading, and room tone fills the rest."""
    _reading(data, folder)
    speech = soundfile.read(folder / "in/reading.wav", start=25 * RATE, frames=int(speech_seconds * RATE))[0]
    tone = np.random.default_rng(0).normal(0, 3e-4, 600 * RATE - len(speech))
    (folder / "book.txt").write_text(recordings.whole_book(data), encoding="utf-8")
    for hours in (0.5, 10):
        path = folder / f"{hours}/in/long.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        with soundfile.SoundFile(path, "w", RATE, 1) as file:
            for _ in range(round(6 * hours)):
                file.write(np.concatenate([speech, tone]))
        clips, measured = _segment(folder / str(hours), "--text", folder / "book.txt")
        print(f"{hours} h: {len(clips)} clips in {measured.seconds:.0f} s;", end=" ")
        print(f"coordinator {measured.main_megabytes:.0f} MB, largest worker {measured.worker_megabytes:.0f} MB")
        shutil.rmtree(folder / str(hours))


_CASES = (book, misreadings, subtitles, no_text, turns, real, ten_hours)
_OWN_FOLDER = (turns, real)  # The others share one reading.


def main(*cases: str, data: str = "../shared", folder: str | None = None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for case in _CASES:
            if case.__name__ in cases or not cases:
                case(
                    Path(data).resolve(),
                    Path(folder or scratch) / (case.__name__ if case in _OWN_FOLDER else "reading"),
                )


if __name__ == "__main__":
    fire.Fire(main)
