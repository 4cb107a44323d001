"""Single tars and their indexes, made again by the workers that made them.

Members that are still whole are copied, and the others are computed. So where only an index is lost, no audio is
decoded and no field's code is needed.
"""

from collections.abc import Iterator, Set
from dataclasses import dataclass

from msgspec.structs import replace

from shardtts.audio.io.decode import Clip
from shardtts.building.draft import measured_fields, shard_members
from shardtts.building.jobs import Job, ShardWork, Slot, Task, Written
from shardtts.building.output.destination import Destination
from shardtts.building.output.rejects import listed_rejects
from shardtts.building.plan.recipes.matching import (
    Given,
    copying_graph,
    layer_graph,
    match_layer,
    other_settings,
    shards_graph,
    shards_mismatch,
)
from shardtts.building.plan.shards.from_dataset import Listed, add_stored, layer_plan, slots_of, stored_tasks
from shardtts.building.plan.sources import clip_of, remember_clip, remembered_clip, source_fingerprint
from shardtts.building.transaction import Build
from shardtts.building.worker.assemble import assemble
from shardtts.errors import DamageError, MissingFileError
from shardtts.fields.base import AUDIO
from shardtts.format import names
from shardtts.format.hashing import fingerprint
from shardtts.format.index import Member, Record
from shardtts.format.patches import HIDDEN
from shardtts.maintenance.recover import identifying_members, members_in_table, recover_records
from shardtts.reading.packed import Packed
from shardtts.reading.records import index_of, shard_records
from shardtts.reasons import Kind, Reason
from shardtts.recipes.graph import FieldGraph, decoding_fingerprint
from shardtts.recipes.vocabularies import with_stored_vocabularies

_GIVE_THE_CORPUS = "To make it again, give mend --corpus as it was packed, with the flags that describe it"
_UNLISTED = Reason.of(Kind.MISSING_INPUT, "the layer left it out")


@dataclass(frozen=True)
class Mending:
    """What is to be mended, and what there is to mend it from."""

    build: Build
    packed: Packed  # The damaged version as its shards and layers hold it, without the edits. Its tables are whole.
    damaged: Set[str]  # The names of files.
    listed: Listed  # The corpus, if one was given.
    given: Given


def remake_tars(mending: Mending, layer: str | None) -> dict[int, str]:
    """Make again each tar of a layer, or of the shards, that is damaged or whose index is.

    Returns the names of the new indexes, by the position of their shard.
    """
    build, damaged = mending.build, mending.damaged
    tars = [tar.path for tar in build.draft.tars(layer)]
    positions = {position for position, tar in enumerate(tars) if tar in damaged or names.index_name(tar) in damaged}
    slots = [slot for slot in slots_of(build.draft) if slot.position in positions]
    if not slots:
        return {}
    graph = graph_for(mending, layer, computes=not damaged.isdisjoint(tars))
    if layer is None:
        job = Job(build.store, graph, shard_members(build.draft), measured=measured_fields(build.draft))
    else:
        job = Job(build.store, graph, (layer,), layer)
    guard = _Guard(build.packed, mending.packed)

    def shards() -> Iterator[ShardWork]:
        for slot in slots:
            shard = _plan_shard(mending, job, slot) if layer is None else _plan_layer_tar(mending, job, slot, layer)
            guard.note(shard)
            yield shard

    try:
        index_names = build.runner.map(job, shards(), guard.assemble, "mend", sum(slot.size for slot in slots))
    except (DamageError, MissingFileError) as error:
        raise DamageError(f"{error}. {_GIVE_THE_CORPUS}") from None
    return {slot.position: name for slot, name in zip(slots, index_names, strict=True)}


def graph_for(mending: Mending, field: str | None, *, computes: bool) -> FieldGraph:
    """The graph for one field, or with None for those of the shards. Unless it `computes`, it needs no code."""
    store, draft, given = mending.build.store, mending.build.draft, mending.given
    if not computes:
        return copying_graph(draft, draft.shard_fields if field is None else [field])
    if field is not None:
        recipe = match_layer(store, draft, field, given).for_layer(store, draft, field)
        return layer_graph(store, draft, with_stored_vocabularies(recipe, draft, draft.vocabularies), field)
    if mismatch := shards_mismatch(store, draft, given):
        raise other_settings(mismatch)
    recipe = given.for_shards(store, draft)
    return shards_graph(store, draft, with_stored_vocabularies(recipe, draft, draft.vocabularies))


def _plan_shard(mending: Mending, job: Job, slot: Slot) -> ShardWork:
    draft = mending.build.draft
    if names.index_name(slot.tar) in mending.damaged:
        records = recover_records(mending.packed, slot, mending.listed)
    else:
        records = index_of(job.store, slot.tar).records
    decoding = decoding_fingerprint(job.graph.recipe.audio)
    tasks = {}
    for record in records:
        new_record, clip = replace(record, members={}), _find_clip(mending, record)
        if clip is not None:
            new_record.clip = remember_clip(clip)
            if source_fingerprint(clip, decoding) != record.source:
                new_record.source = ""  # The index must not vouch for a file that may not get decoded.
        tasks[record.id] = Task(new_record, clip if slot.tar in mending.damaged else None, {})
    add_stored(tasks, {name: draft.fields[name] for name in draft.shard_fields}, slot.tar, records)
    return ShardWork(slot, fingerprint("mended", slot.tar), list(tasks.values()))


def _plan_layer_tar(mending: Mending, job: Job, slot: Slot, layer: str) -> ShardWork:
    """The work for one tar of a layer. What the layer left out stays out, for the same reason."""
    build, edited = mending.build, mending.build.packed
    tar, members = build.draft.tars(layer)[slot.position].path, members_in_table(mending.packed, slot, layer)
    overridden, hidden = _ids_in_patch(edited, slot, layer), _ids_in_patch(edited, slot, HIDDEN)
    rejects = listed_rejects(build.destination, build.draft.layers[layer].rejects)
    reasons = {entry.id: entry.reason for entry in rejects if entry.id in members and entry.id not in overridden}
    # A layer knows nothing of the utterances that had been removed when it was made.
    absent = {key for key in overridden | hidden if not members[key] and key not in reasons}
    planned = [task for task in _as_when_made(mending, job, slot, overridden) if task.record.id not in absent]
    records = [task.record for task in planned]
    if names.index_name(tar) in mending.damaged:
        held = [replace(record, members=members[record.id]) for record in records]
    else:
        held = index_of(job.store, tar).records  # It has the warnings too.

    takes_audio = any(AUDIO in field.inputs() for field in job.graph.code.values())
    needs_clips = takes_audio and AUDIO not in build.draft.fields and tar in mending.damaged
    tasks = {}
    for record, _, stored, _ in planned:
        clip = _find_clip(mending, record) if needs_clips else None
        reason = None if members[record.id] else reasons.get(record.id, _UNLISTED)
        tasks[record.id] = Task(record, clip, stored, reason)
    add_stored(tasks, {layer: job.graph.specs[layer]}, tar, held)
    plan = fingerprint("mended", tar) if overridden or hidden else layer_plan(job, slot, records)
    return ShardWork(slot, plan, list(tasks.values()))


def _as_when_made(mending: Mending, job: Job, slot: Slot, overridden: Set[str]) -> list[Task]:
    """The records and inputs of a layer's values.

    A value that no patch overrides is that of the utterance as edited. One that is overridden was made from earlier
    values, which are most likely the shard's own.
    """

    def tasks_in(packed: Packed) -> list[Task]:
        records = list(shard_records(packed, slot.position).values())
        return stored_tasks(packed, inputs_of(job.graph, str(job.layer)), slot, records)

    as_edited = tasks_in(mending.build.packed)
    if not overridden:
        return as_edited
    pairs = zip(tasks_in(mending.packed), as_edited, strict=True)
    return [unedited if unedited.record.id in overridden else edited for unedited, edited in pairs]


def inputs_of(graph: FieldGraph, field: str) -> FieldGraph:
    """The graph without the field's spec, so that `stored_tasks` offers its inputs and none of its own members."""
    return FieldGraph(graph.recipe, {name: spec for name, spec in graph.specs.items() if name != field}, graph.code)


def _ids_in_patch(edited: Packed, slot: Slot, name: str) -> set[str]:
    if name not in edited.patches:
        return set()
    rows = edited.rows_in_shard(slot.position)
    return set(edited.ids(rows[edited.patches[name].find(rows)[0]]))


def _find_clip(mending: Mending, record: Record) -> Clip | None:
    """The record's audio where the corpus has it now, or else where it was when it was packed."""
    utterance, spool = mending.listed(record.id), mending.build.destination.spool
    return clip_of(utterance, spool) if utterance else remembered_clip(record.clip, spool)


class _Guard:
    """Publishes a tar only if it loses nothing that a reader can get, and each utterance is the one that was packed."""

    def __init__(self, edited: Packed, packed: Packed) -> None:
        self._edited = edited
        self._packed = packed
        self._audio: dict[str, dict[str, str]] = {}  # Fingerprints of samples, by shard and then by id.

    def note(self, shard: ShardWork) -> None:
        """Keep the fingerprints of a shard's samples. Call it before the work, as decoding replaces them."""
        self._audio[shard.slot.tar] = {task.record.id: task.record.audio for task in shard.tasks}

    def assemble(self, job: Job, written: Written, destination: Destination) -> str:
        slot = written.shard.slot
        url = job.store.url(self._packed.manifest.tars(job.layer)[slot.position].path)
        audio, members = self._audio.pop(slot.tar), members_in_table(self._packed, slot, job.layer)
        overridden: set[str] = set()
        unread: set[str] = set()  # The ids whose value in this tar no reader gets.
        if job.layer:
            overridden = _ids_in_patch(self._edited, slot, job.layer)
            # An edit that brings an utterance back makes its missing layers.
            unread = overridden | _ids_in_patch(self._edited, slot, HIDDEN)
        for part in written.parts:
            part.rejects = [reject for reject in part.rejects if not (members[reject.id] and reject.id in unread)]
            for reject in part.rejects:
                if members[reject.id]:
                    raise DamageError(f"{reject.id!r} of {url} would be lost: {reject.reason}")
            for record in part.records:
                if record.id in overridden:  # What it was made from is a guess, which no later build may rely on.
                    record.members[str(job.layer)].fingerprint = ""
                elif change := self._change_in(record, audio[record.id], members[record.id]):
                    raise DamageError(f"the source of {record.id!r} {change} since it was packed into {url}")
        return assemble(job, written, destination)

    def _change_in(self, record: Record, packed_audio: str, packed_members: dict[str, Member]) -> str | None:
        differing = {
            name for name, member in packed_members.items() if record.members[name].checksum != member.checksum
        }
        if packed_audio not in ("", record.audio) or differing.intersection(identifying_members(self._packed)):
            return "has changed"
        # Where neither the dataset nor its index knows the samples, only equal values show that they are the same.
        are_samples_known = bool(packed_audio) or AUDIO in self._packed.manifest.fields
        return "may have changed" if differing and not are_samples_known else None
