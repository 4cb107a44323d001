"""How many planted defects `score` and `report` find: python -m benchmarks.defects [--repeats 4] [--corpora ljspeech,]

The rules were set on `librispeech` alone. Each round spoils a fifth of a corpus, with defects of mixed kinds.
"""

import contextlib
import io
import tempfile
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import fire
import numpy as np
import soundfile

import shardtts
from benchmarks.corpus import SAMPLE_RATE
from benchmarks.planting import DEFECTS, Defect, Planting, Speech, duplicate, librispeech, ljspeech, readings
from shardtts.cli.inspecting import report
from shardtts.corpus.id_lists import read_ids

CORPORA = {"librispeech": librispeech, "ljspeech": ljspeech, "readings": readings}
SPOILT_SHARE = 0.2


@dataclass
class Outcome:
    found: dict[Defect, list[bool]] = field(default_factory=lambda: defaultdict(list))
    flagged: Counter[str] = field(default_factory=Counter)  # How often each clip was listed while it was untouched.
    untouched: int = 0


def listed_by_report(clips: list[Speech]) -> set[str]:
    with tempfile.TemporaryDirectory() as name:
        folder, corpus = Path(name), []
        for clip in clips:
            soundfile.write(path := folder / f"{clip.id}.wav", clip.audio, SAMPLE_RATE, "PCM_16")
            corpus.append(shardtts.Utterance(id=clip.id, audio=path, text=clip.text, speaker=clip.speaker))
        shardtts.pack_corpus(corpus, folder / "out", fields=["audio"], val=0, workers=0, progress=False)
        shardtts.score(folder / "out", workers=0, progress=False)
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            report(str(folder / "out"), str(folder / "report.html"))
        return set(read_ids(folder / "report.suspects.txt"))


def run_round(clips: list[Speech], defects: Sequence[Defect], random: np.random.Generator, outcome: Outcome) -> None:
    everyone = [clip for read in CORPORA.values() for clip in read()]
    corpus, ids_of_defects = list(clips), []
    for defect, place in zip(defects, random.permutation(len(clips)), strict=False):
        clip = clips[place]
        spoilt = defect.planted_in(clip, Planting(random, [each for each in everyone if each.speaker != clip.speaker]))
        if defect.change is duplicate:
            corpus.append(spoilt := replace(spoilt, id=f"{clip.id}-copy"))
        else:
            corpus[place] = spoilt
        ids_of_defects.append({clip.id, spoilt.id})
    listed = listed_by_report(corpus)
    for defect, ids in zip(defects, ids_of_defects, strict=True):
        outcome.found[defect].append(bool(ids & listed))
    untouched = {clip.id for clip in clips}.difference(*ids_of_defects)
    outcome.untouched += len(untouched)
    outcome.flagged.update(untouched & listed)


def measure(clips: list[Speech], repeats: int, seed: int) -> Outcome:
    random, outcome = np.random.default_rng(seed), Outcome()
    defects = [DEFECTS[number % len(DEFECTS)] for number in random.permutation(repeats * len(DEFECTS))]
    each_round = round(SPOILT_SHARE * len(clips))
    for start in range(0, len(defects), each_round):
        run_round(clips, defects[start : start + each_round], random, outcome)
    return outcome


def _share(count: int, total: int) -> str:
    return f"{count} of {total} ({count / total:.1%})"


def main(repeats: int = 4, corpora: Sequence[str] = tuple(CORPORA), seed: int = 0) -> None:
    for name in corpora:
        clips = CORPORA[name]()
        outcome = measure(clips, repeats, seed)
        print(f"{name}: {len(clips)} clips of {len({clip.speaker for clip in clips})} speakers")
        by_kind = defaultdict(list)
        for defect in DEFECTS:
            amount = f"{defect.amount:g}" if defect.is_minded else f"({defect.amount:g})"
            by_kind[defect.change.__name__].append(f"{amount:>8}: {sum(outcome.found[defect]):>2}/{repeats}")
        for kind, cells in by_kind.items():
            print(f"  {kind:<16}{''.join(cells)}")
        for is_minded, words in ((True, "that a listener would mind"), (False, "that are mild, in brackets")):
            found = [each for defect in DEFECTS if defect.is_minded == is_minded for each in outcome.found[defect]]
            print(f"  found {_share(sum(found), len(found))} {words}")
        commonest = ", ".join(clip_id for clip_id, _ in outcome.flagged.most_common(5))
        print(f"  flagged {_share(outcome.flagged.total(), outcome.untouched)} untouched, most often: {commonest}")
        print(f"  flagged {_share(len(listed_by_report(clips)), len(clips))} with nothing planted", flush=True)


if __name__ == "__main__":
    fire.Fire(main)
