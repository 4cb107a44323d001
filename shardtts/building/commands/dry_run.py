"""What packing would find and make, from the listing, the audio's headers and a trial on a few clips."""

import statistics
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shardtts.audio.io.decode import declared_seconds
from shardtts.building.commands.pack import pack_corpus
from shardtts.building.plan.assign import clip_of, sample_of
from shardtts.building.plan.intake import take_in
from shardtts.building.plan.suitability import asks_for_tokens, suit_text
from shardtts.corpus.source import CorpusSource
from shardtts.corpus.utterance import Utterance, source_of
from shardtts.errors import Rejected
from shardtts.format.manifest import read_manifest
from shardtts.format.rejects import LeftOut
from shardtts.progress import format_bytes, format_duration
from shardtts.reasons import Kind
from shardtts.recipes.graph import resolve_fields
from shardtts.recipes.recipe import Recipe, RecipeSource, load_recipe
from shardtts.storage import open_store

_HEADERS_TO_READ, _CLIPS_TO_PACK = 20_000, 24


@dataclass(frozen=True)
class Forecast:
    notices: list[str]
    utterances: list[Utterance]
    bad_rows: list[LeftOut]
    headers_read: int
    bad_headers: list[LeftOut]
    mean_seconds: float  # Of the good clips.
    bytes_per_second: float
    trial_rejects: dict[str, int]

    @property
    def good_clips(self) -> float:
        return len(self.utterances) * (1 - len(self.bad_headers) / max(self.headers_read, 1))

    @property
    def share_rejected(self) -> float:
        wanted = len(self.utterances) + sum(row.kind != Kind.EXCLUDED for row in self.bad_rows)
        return 1 - self.good_clips / max(wanted, 1)

    def __str__(self) -> str:
        speakers = {utterance.speaker for utterance in self.utterances}
        languages = Counter(utterance.language for utterance in self.utterances)
        seconds = self.good_clips * self.mean_seconds
        lines = [
            *self.notices,
            f"{len(self.utterances):,} utterances, {len(speakers):,} speakers, "
            f"languages: {', '.join(language for language, _ in languages.most_common(8))}",
            f"{format_duration(seconds)} of audio, by the headers of {self.headers_read:,} of them",
        ]
        problems: dict[str, list[LeftOut]] = {}
        for problem in (*self.bad_rows, *self.bad_headers):
            problems.setdefault(problem.kind, []).append(problem)
        for kind, found in sorted(problems.items(), key=lambda item: -len(item[1])):
            lines.append(f"  {len(found):,} x {kind}, such as {found[0].source}: {found[0].reason}")
        lines += [f"  {count:,} x {kind} in a trial of a few clips" for kind, count in self.trial_rejects.items()]
        size = f"about {format_bytes(round(seconds * self.bytes_per_second))}" if seconds else "nothing"
        return "\n".join([*lines, f"pack would write {size}; this was a dry run"])


def forecast(
    corpus: CorpusSource,
    recipe: RecipeSource,
    fields: Sequence[str] | None,
    overrides: Mapping[str, Any] | None,
    device: str,
    max_rejected: float,
) -> Forecast:
    loaded = load_recipe(recipe, fields=fields, overrides=overrides)
    graph, notices = resolve_fields(loaded, loaded.fields), list(loaded.notices)
    intake = take_in(corpus, notices.append)
    utterances = list(intake.utterances.values())
    insist = asks_for_tokens(recipe, fields, overrides)
    fields = suit_text(graph, utterances, max_rejected, notices.append, insist=insist).recipe.fields
    sample = sample_of(utterances, _HEADERS_TO_READ)
    good, bad, seconds = [], [], []
    with tempfile.TemporaryDirectory() as spool:
        for utterance in sample:
            try:
                seconds.append(_checked_seconds(utterance, loaded, spool))
                good.append(utterance)
            except Rejected as rejected:
                bad.append(LeftOut(utterance.id, source_of(utterance), rejected.reason))
    bytes_per_second, rejects = 0.0, {}
    with tempfile.TemporaryDirectory() as out:
        if trial := good[:_CLIPS_TO_PACK]:
            options: dict[str, Any] = {"fields": fields, "overrides": overrides, "device": device}
            rejects = pack_corpus(trial, out, recipe, val=0, workers=0, max_rejected=1, **options).rejected
            tar_bytes = sum((Path(out) / shard.path).stat().st_size for shard in read_manifest(open_store(out)).shards)
            bytes_per_second = tar_bytes / sum(seconds[:_CLIPS_TO_PACK])
    mean_seconds = statistics.fmean(seconds or [0])
    return Forecast(notices, utterances, intake.left_out, len(sample), bad, mean_seconds, bytes_per_second, rejects)


def _checked_seconds(utterance: Utterance, recipe: Recipe, spool: str) -> float:
    seconds, limits = declared_seconds(clip_of(utterance, spool)), recipe.limits
    if seconds < limits.min_seconds:
        raise Rejected.because(Kind.TOO_SHORT, f"{seconds:.3f} s, and limits.min_seconds is {limits.min_seconds:g}")
    if seconds > limits.max_seconds:
        raise Rejected.because(Kind.TOO_LONG, f"{seconds:.1f} s, and limits.max_seconds is {limits.max_seconds:g}")
    return seconds
