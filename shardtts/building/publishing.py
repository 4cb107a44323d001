"""Shards and their layers are built, and described in a manifest that is not committed yet."""

from collections.abc import Mapping

import msgspec

from shardtts.audio.io.decode import Clip
from shardtts.building.executors.runner import Runner
from shardtts.building.jobs import Job, ShardJob
from shardtts.building.layers import FieldEntry
from shardtts.building.output.contents import ShardContents, extend_numbering
from shardtts.building.output.rejects import commonest_first, earlier_rejects, record_rejects
from shardtts.building.plan.intake import Intake
from shardtts.building.plan.stored import ClipsOf, read_shard_index
from shardtts.fields.base import AUDIO
from shardtts.format import names
from shardtts.format.manifest import Manifest, Shard, Split
from shardtts.recipes.graph import FieldGraph, resolve_fields
from shardtts.recipes.recipe import Recipe


def build_shards(
    runner: Runner,
    job: Job,
    jobs: list[ShardJob],
    intake: Intake,
    given_speakers: Mapping[str, int] | None,
    appended_to: Manifest | None = None,
) -> Manifest:
    """A manifest without layers. It has the shards of `appended_to` first, so that no row moves."""
    destination, previous, contents = runner.destination, runner.destination.previous, ShardContents(job.members)
    for old in appended_to.shards if appended_to else ():
        contents.add_shard(read_shard_index(runner, old), old.split)
    contents.rejects.clear()
    for shard, index in zip(jobs, runner.run(job, jobs), strict=True):
        contents.add_shard(index, shard.split)

    left_out = intake.with_rejects(contents.rejects)
    earlier = earlier_rejects(destination, intake.utterances, left_out) if appended_to else []
    rejected = record_rejects(destination, None, left_out, intake.total, runner.options.max_rejected, earlier)

    listed = intake.utterances.values()  # Rejected ones too, or a bad clip could shift every later speaker's id.
    speakers = extend_numbering(
        given_speakers or (previous.speakers if previous else {}), (utterance.speaker for utterance in listed)
    )
    languages = extend_numbering(previous.languages if previous else {}, (utterance.language for utterance in listed))
    if given_speakers and (added := speakers.keys() - given_speakers.keys()):
        runner.notify(f"{len(added):,} speakers are not in the speaker map and follow it, such as {min(added)!r}")

    recipe = job.graph.recipe
    entries = [FieldEntry.of_graph(job.graph, name) for name in recipe.fields]
    return Manifest(
        sample_rate=recipe.audio.sample_rate,
        splits=Split.totals(contents.shards),
        fields={
            entry.name: entry.spec if entry.name in job.members else msgspec.structs.replace(entry.spec, suffix=None)
            for entry in entries
        },
        recipe=dict(sorted(recipe.to_tables().items())),
        vocabularies={entry.name: entry.vocabulary for entry in entries if entry.vocabulary},
        speakers=speakers,
        languages=languages,
        statistics=contents.statistics(),
        rejected=rejected,
        warnings=commonest_first(contents.warnings),
        table=contents.publish(destination, speakers, languages),
        shards=contents.shards,
        layers={},
    )


def graph_over(manifest: Manifest, recipe: Recipe, name: str) -> FieldGraph:
    """One field, from the others as they are stored."""
    stored = {other: spec for other, spec in manifest.fields.items() if spec.suffix and other != name}
    return resolve_fields(recipe, [name], stored)


def source_clips(manifest: Manifest, jobs: list[ShardJob]) -> ClipsOf | None:
    """For layers of shards that were just built, if those hold no audio."""
    by_place = {(job.split, job.number): job for job in jobs}

    def clips_of(shard: Shard) -> dict[str, Clip | None]:
        job = by_place.get((shard.split, names.shard_number(shard.path)))
        return {task.record.id: task.clip for task in job.tasks()} if job else {}

    return None if AUDIO in manifest.fields else clips_of
