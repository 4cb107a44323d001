"""New utterances become new shards of a dataset, with all of its fields. Nothing that is there changes."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from shardtts.audio.io.decode import decode
from shardtts.building.codebooks import with_codebook
from shardtts.building.executors.runner import Runner
from shardtts.building.jobs import Job
from shardtts.building.layers import FieldEntry, build_layer, with_layer
from shardtts.building.options import BuildResult, Notices, RunOptions
from shardtts.building.output.contents import shard_members
from shardtts.building.output.destination import open_destination
from shardtts.building.plan.assign import TRAIN, VAL, Assignment, Sharding, assign, clip_of
from shardtts.building.plan.intake import Intake, shard_jobs, source_fingerprint, take_in
from shardtts.building.plan.stored import read_shard_index
from shardtts.building.plan.suitability import suit_text
from shardtts.building.publishing import build_shards, graph_over, source_clips
from shardtts.building.worker.evaluate import audio_fingerprint
from shardtts.corpus.source import CorpusSource
from shardtts.corpus.utterance import DEFAULT_SPEAKER, Utterance, source_of
from shardtts.errors import Error, Rejected, UsageError
from shardtts.fields.base import AUDIO, FIELDS, is_built_in
from shardtts.fields.kinds import source_key
from shardtts.format import names
from shardtts.format.index import Record
from shardtts.format.manifest import FieldSpec, Manifest, read_manifest
from shardtts.format.rejects import LeftOut
from shardtts.format.table import Table
from shardtts.reading.packed import shard_starts_of
from shardtts.reasons import Kind, Reason
from shardtts.recipes.graph import decoding_fingerprint, resolve_fields
from shardtts.recipes.recipe import Recipe, RecipeSource, load_recipe
from shardtts.recipes.vocabularies import with_stored_vocabularies, with_vocabularies
from shardtts.storage import Store


def append_corpus(
    corpus: CorpusSource,
    store: Store,
    source: RecipeSource | None,
    fields: Sequence[str] | None,
    overrides: Mapping[str, Any] | None,
    sharding: Sharding,
    given_speakers: Mapping[str, int] | None,
    options: RunOptions,
) -> BuildResult:
    old = read_manifest(store)
    if new_fields := sorted(set(fields or ()) - old.fields.keys()):
        raise UsageError(f"the dataset has no {new_fields[0]}; add it with its tool, before or after --append")
    if given_speakers and not old.speakers.items() <= given_speakers.items():
        raise UsageError("with --append, the speaker map must keep every id of the dataset")
    in_shards = [name for name, spec in old.fields.items() if spec.suffix and name not in old.layers]
    recipe = load_recipe(source, fields=in_shards, overrides=overrides, dataset_tables=old.recipe)
    recipe = dataclasses.replace(recipe, fields=tuple(in_shards))
    _require_same_settings(old, recipe)
    notify = Notices(options)
    notify(*recipe.notices)
    if source is None and not overrides and "tokens" in in_shards:
        notify("the dataset's recipe and symbols are used; --tokens.symbols corpus would add any new symbols")
    intake = take_in(corpus, notify, has_train=TRAIN in old.splits)
    graph = suit_text(resolve_fields(recipe, in_shards), intake.utterances.values(), options.max_rejected, notify)

    with open_destination(store) as destination:
        runner = Runner(destination, options, notify)
        # A layer's inputs come first, as it has more than each of them.
        layers = sorted(old.layers, key=lambda name: len(old.fields[name].recipe_inputs))
        layer_recipes = {name: _layer_recipe(runner, old, recipe, name) for name in layers}
        intake = _without_known(intake, old, runner, recipe)
        if DEFAULT_SPEAKER in old.speakers and any(u.speaker == DEFAULT_SPEAKER for u in intake.utterances.values()):
            notify("the new utterances name no speaker, and join the dataset's unnamed one; --speaker sets them apart")
        recipe = with_vocabularies(graph, intake.rows, old)
        job = Job(store, resolve_fields(recipe, in_shards), shard_members(in_shards))
        jobs = shard_jobs(job, _after_the_last(store, old, intake, sharding), runner)
        if options.part:
            return runner.run_part(job, jobs)

        manifest = _with_rest_of(old, build_shards(runner, job, jobs, intake, given_speakers, old))
        _check_repeated_audio(runner, old, manifest)
        clips_of = source_clips(manifest, jobs)
        for name, own in layer_recipes.items():
            graph = with_codebook(runner, graph_over(manifest, own, name), manifest, clips_of)
            layer = build_layer(runner, graph, name, manifest, options.max_rejected, clips_of)
            manifest = with_layer(manifest, FieldEntry.of_graph(graph, name), layer)

        def unless_changed(latest: Manifest | None) -> Manifest:
            if latest != old:
                raise Error(f"{store.url()} changed meanwhile; run this again, and its work will be reused")
            return manifest

        destination.commit(unless_changed)

    new = manifest.shards[len(old.shards) :]
    notify(f"appended {sum(shard.utterances for shard in new):,} utterances in {len(new):,} shards")
    return runner.result(manifest.utterances, manifest.rejected)


def _require_same_settings(old: Manifest, recipe: Recipe) -> None:
    recipe = with_stored_vocabularies(recipe, old, old.vocabularies)
    packed = load_recipe(fields=[AUDIO], dataset_tables=old.recipe)
    if decoding_fingerprint(recipe.audio) != decoding_fingerprint(packed.audio) or recipe.stft != packed.stft:
        raise _other_settings("audio or stft")
    specs = resolve_fields(recipe, recipe.fields).specs
    for name in recipe.fields:
        _require_same(name, specs[name], old)


def _require_same(name: str, spec: FieldSpec, old: Manifest) -> None:
    if spec.fingerprint != old.fields[name].fingerprint:
        raise _other_settings(name)


def _other_settings(name: str) -> UsageError:
    return UsageError(
        f"--append would make {name} with other settings, weights or library versions than the dataset's; "
        "give the recipe and keys that it was packed with, or none"
    )


def _layer_recipe(runner: Runner, old: Manifest, recipe: Recipe, name: str) -> Recipe:
    """A layer keeps its own settings, unless it is the user's code, which only the user's recipe may name."""
    if name in FIELDS and is_built_in(FIELDS[name]) and source_key(name, old.recipe[name]) != "factory":
        recipe = load_recipe(fields=[name], dataset_tables=old.recipe)
    elif name not in recipe.configured:
        raise UsageError(f"the new utterances need the layer {name}; give the recipe that makes it, or `drop` it")
    _require_same(name, with_codebook(runner, graph_over(old, recipe, name), old, None).specs[name], old)
    return recipe


def _without_known(intake: Intake, old: Manifest, runner: Runner, recipe: Recipe) -> Intake:
    """An id that the dataset has is skipped if it is the same utterance, and rejected otherwise."""
    utterances, left_out, known = dict(intake.utterances), list(intake.left_out), 0
    spool, decoding = str(runner.destination.new_scratch_file()), decoding_fingerprint(recipe.audio)

    def has_same_audio(utterance: Utterance, record: Record) -> bool:
        if source_fingerprint(utterance, decoding) == record.source:
            return True
        try:
            pcm = decode(clip_of(utterance, spool), recipe.audio, recipe.limits.max_seconds, lambda message: None)
        except Rejected:
            return False
        return audio_fingerprint(np.ascontiguousarray(pcm), old.sample_rate) == record.audio

    excluded = {entry.id for entry in left_out if entry.kind == Kind.EXCLUDED}
    for shard in old.shards:
        for record in read_shard_index(runner, shard).records:
            if record.id in excluded:
                raise UsageError(f"--append removes nothing, and the dataset has the excluded id {record.id!r}")
            if (utterance := utterances.pop(record.id, None)) is None:
                continue
            parts = ("text", "speaker", "language", "labels")
            differing = [part for part in parts if getattr(utterance, part) != getattr(record, part)]
            differing += ["split"] * (utterance.split not in (None, TRAIN, shard.split))
            if differing or not has_same_audio(utterance, record):
                reason = Reason.of(
                    Kind.DUPLICATE_ID, f"the dataset has it with other {' and '.join(differing) or 'audio'}"
                )
                left_out.append(LeftOut(record.id, source_of(utterance), reason))
            else:
                known += 1
    if known:
        runner.notify(f"{known:,} of the utterances are in the dataset already")
    return Intake(utterances, left_out, known)


def _after_the_last(store: Store, old: Manifest, intake: Intake, sharding: Sharding) -> list[Assignment]:
    if not intake.utterances:
        return []
    if sharding.val is None and VAL not in old.splits:
        sharding = dataclasses.replace(sharding, val=0)
    first_free = {shard.split: names.shard_number(shard.path) + 1 for shard in old.shards}
    utterances = list(intake.utterances.values())
    if split_of := _splits_by_speaker(store, old):
        utterances = [dataclasses.replace(u, split=u.split or split_of.get(u.speaker)) for u in utterances]
        sharding = dataclasses.replace(sharding, val=0)
    assignments = assign(utterances, sharding, lambda notice: None)
    return [each._replace(number=first_free.get(each.split, 0) + each.number) for each in assignments]


def _splits_by_speaker(store: Store, old: Manifest) -> dict[str, str]:
    """Empty unless the dataset holds out whole speakers, who must then stay held out."""
    found: dict[int, str] = {}
    by_shard = np.split(Table(store, old.table)["speaker"], shard_starts_of(old)[1:-1])
    for shard, speakers in zip(old.shards, by_shard, strict=True):
        if any(found.setdefault(speaker, shard.split) != shard.split for speaker in np.unique(speakers).tolist()):
            return {}
    return {name: found[number] for name, number in old.speakers.items() if number in found and len(old.splits) > 1}


def _with_rest_of(old: Manifest, built: Manifest) -> Manifest:
    """With the derived fields, and all the settings that did not make the shards."""
    derived = {name: spec for name, spec in old.fields.items() if not spec.suffix}
    fields = dict(sorted((built.fields | derived).items()))
    learnt = {name: built.recipe[name] for name in built.vocabularies}
    return msgspec.structs.replace(built, fields=fields, recipe=old.recipe | learnt | {"fields": list(fields)})


def _check_repeated_audio(runner: Runner, old: Manifest, grown: Manifest) -> None:
    of_audio = [name for name in (AUDIO, "mel") if name in old.fields and name not in old.layers]
    if not of_audio:
        return
    table = Table(runner.destination.store, grown.table)
    earlier, added = np.split(table[f"{of_audio[0]}.checksum"], [old.utterances])
    if len(rows := old.utterances + np.flatnonzero(np.isin(added, earlier))) == 0:
        return
    problem = (
        f"{len(rows):,} of the {len(added):,} new utterances, such as {table.strings('id', rows[:1])[0]!r}, "
        "have the audio of an earlier one with another id"
    )
    if len(rows) > runner.options.max_rejected * len(added):
        raise Error(f"{problem}. Nothing was published; to keep them all the same, raise --max_rejected")
    runner.notify(problem)
