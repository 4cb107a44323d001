"""A corpus becomes a published dataset."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec

from shardtts.build.assign import Assignment, Sharding, assign
from shardtts.build.contents import MemberColumns, UtteranceColumns, extend_numbering, publish_table
from shardtts.build.destination import open_destination
from shardtts.build.intake import Intake, shard_jobs, take_in
from shardtts.build.jobs import Job
from shardtts.build.layers import FieldEntry, keep_layers
from shardtts.build.leftovers import leftovers_notice, losses_notice
from shardtts.build.options import DEFAULT_MAX_REJECTED, DEFAULT_SHARD_HOURS, BuildResult, RunOptions
from shardtts.corpus.source import CorpusSource
from shardtts.build.rejects import add_to_tally, commonest_first, record_rejects
from shardtts.build.runner import Runner
from shardtts.errors import UsageError, unknown_name
from shardtts.fields.base import AUDIO
from shardtts.fields.graph import decoding_fingerprint, fields_to_store, resolve_fields
from shardtts.fields.learning import with_vocabularies
from shardtts.fields.recipe import DEFAULT_RECIPE, Recipe, RecipeSource, load_recipe
from shardtts.format import names
from shardtts.format.index import by_length
from shardtts.format.manifest import Manifest, Shard, Split
from shardtts.format.members import COMMON_SUFFIXES
from shardtts.storage import Location, open_store


def pack_corpus(
    corpus: CorpusSource,
    out: Location,
    recipe: RecipeSource = DEFAULT_RECIPE,
    *,
    fields: Sequence[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    val: float | None = None,
    val_by: str = "id",
    shard_hours: float = DEFAULT_SHARD_HOURS,
    speaker_map: Mapping[str, int] | Location | None = None,
    workers: int | None = None,
    device: str = "auto",
    max_rejected: float = DEFAULT_MAX_REJECTED,
    retry_rejected: bool = False,
    progress: bool = False,
) -> BuildResult:
    """Pack a corpus into shards at `out`, reusing whatever is there. `shardtts pack --help` explains the arguments.

    `corpus` may also be an iterable of `Utterance`. `overrides` sets recipe keys, as in `{"mel.bands": 100}`.
    """
    options = RunOptions(workers, device, max_rejected, retry_rejected, progress)
    given_speakers = None if speaker_map is None else _read_speaker_map(speaker_map)
    sharding = Sharding(val, val_by, shard_hours)
    loaded = load_recipe(recipe, fields=fields, overrides=overrides)
    # Small members first, so that reading everything but the audio is one range.
    stored = sorted(fields_to_store(loaded), key=lambda name: (name == AUDIO, name))
    graph, store, notices = resolve_fields(loaded, loaded.fields), open_store(out), list(loaded.notices)
    decoding_fingerprint(loaded.audio)  # A step's missing library shows before any work.
    intake = take_in(corpus, notices.append)
    _check_balance(loaded, intake)
    assignments = assign(list(intake.utterances.values()), sharding, notices.append)
    with open_destination(store) as destination:
        graph = resolve_fields(with_vocabularies(graph, intake.rows, destination.previous), loaded.fields)
        job = Job(store, graph, (*COMMON_SUFFIXES, *stored))
        runner = Runner(destination, options)
        manifest = _build_shards(runner, job, intake, assignments, given_speakers, max_rejected)
        if given_speakers and (added := manifest.speakers.keys() - given_speakers.keys()):
            notices.append(f"{len(added):,} speakers are not in the speaker map and follow it, such as {min(added)!r}")
        with destination.committing() as previous:
            manifest = keep_layers(runner, job.graph, previous, manifest, notices.append)
            notices += losses_notice(job.store, previous, manifest) if previous else []
            destination.write(names.MANIFEST, manifest.to_bytes())  # Last: all that it names exists, whole.
    return BuildResult(
        utterances=manifest.utterances,
        rejected={kind: tally.count for kind, tally in manifest.rejected.items()},
        computed=dict(runner.computed),
        notices=notices + leftovers_notice(job.store, manifest),
    )


def _read_speaker_map(source: Mapping[str, int] | Location) -> dict[str, int]:
    try:
        content = (
            dict(source) if isinstance(source, Mapping) else json.loads(Path(source).read_text(encoding="utf-8-sig"))
        )
        speakers = msgspec.convert(content, dict[str, Annotated[int, msgspec.Meta(ge=0, lt=2**31)]])
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise UsageError(f"cannot read the speaker map, a JSON object from names to ids: {error}") from None
    if len(set(speakers.values())) < len(speakers):
        raise UsageError("the speaker map gives two speakers one id")
    return speakers


def _check_balance(recipe: Recipe, intake: Intake) -> None:
    for by in set(recipe.loader.balance) - (built_in := {"speaker", "language", "length"}):
        labels = {name for utterance in intake.utterances.values() for name in utterance.labels}
        if by not in labels:
            raise unknown_name("value of loader.balance", by, built_in | labels)


def _build_shards(
    runner: Runner,
    job: Job,
    intake: Intake,
    assignments: list[Assignment],
    given_speakers: dict[str, int] | None,
    max_rejected: float,
) -> Manifest:
    members, utterances = MemberColumns(job.members), UtteranceColumns()
    shards = []
    indexes = runner.run(job, shard_jobs(job, assignments, runner))
    for assignment, index in zip(assignments, indexes, strict=True):
        rows = by_length(index.records)
        members.add(index, rows)
        utterances.add(rows)
        if rows:
            shards.append(Shard(**msgspec.structs.asdict(members.tars[-1]), split=assignment.split))
        for record in rows:
            for warning in record.audio_warnings:
                add_to_tally(members.warnings, warning, record.id)

    destination, previous = runner.destination, runner.destination.previous
    total = len(intake.utterances) + len(intake.left_out)
    rejected = record_rejects(destination, None, intake.with_rejects(members.rejects), total, max_rejected)
    listed = intake.utterances.values()  # Rejected ones too, or a bad clip could shift every later speaker's id.
    speakers = extend_numbering(
        given_speakers or (previous.speakers if previous else {}), (utterance.speaker for utterance in listed)
    )
    languages = extend_numbering(previous.languages if previous else {}, (utterance.language for utterance in listed))
    recipe = job.graph.recipe
    entries = [FieldEntry.of_graph(job.graph, name) for name in recipe.fields]
    return Manifest(
        sample_rate=recipe.audio.sample_rate,
        splits=Split.totals(shards),
        fields={
            entry.name: entry.spec if entry.name in job.members else msgspec.structs.replace(entry.spec, suffix=None)
            for entry in entries
        },
        recipe=dict(sorted(recipe.to_tables().items())),
        vocabularies={entry.name: entry.vocabulary for entry in entries if entry.vocabulary},
        speakers=speakers,
        languages=languages,
        statistics=members.statistics(),
        rejected=rejected,
        warnings=commonest_first(members.warnings),
        table=publish_table(destination, members.columns() | utterances.columns(speakers, languages), None),
        shards=shards,
        layers={},
    )
