"""Single tars and their indexes, made again: whole members are copied, and the others are computed."""

import functools
from collections.abc import Iterator, Sequence, Set

import numpy as np
from msgspec.structs import replace

from shardtts.audio.io.decode import Clip
from shardtts.building.draft import shard_members
from shardtts.building.jobs import Job, ShardWork, Slot, Task, Written
from shardtts.building.output.destination import Destination
from shardtts.building.output.rejects import listed_rejects
from shardtts.building.plan.from_corpus import record_of
from shardtts.building.plan.from_dataset import add_stored, index_of, layer_plan, slots_of, stored_tasks
from shardtts.building.plan.matching import Given, layer_graph, match_layer, other_settings, shards_mismatch
from shardtts.building.plan.rows import Rows
from shardtts.building.plan.sources import clip_of, remember_clip, remembered_clip, source_fingerprint
from shardtts.building.transaction import Build
from shardtts.building.worker.assemble import assemble
from shardtts.building.worker.evaluate import audio_fingerprint
from shardtts.errors import DamageError, MissingFileError
from shardtts.fields.base import AUDIO
from shardtts.format import names
from shardtts.format.hashing import fingerprint
from shardtts.format.index import Member, Record
from shardtts.format.members import COMMON_SUFFIXES, META, TEXT, decode_array, decode_meta
from shardtts.reading.fetch import fetch_members
from shardtts.reading.packed import Packed
from shardtts.reasons import Kind, Reason
from shardtts.recipes.graph import FieldGraph, decoding_fingerprint, resolve_fields
from shardtts.recipes.vocabularies import with_stored_vocabularies

_ROWS_PER_READ = 32
_GIVE_THE_CORPUS = "give mend the corpus that it was packed from, with the flags that describe it"


def remake_shards(
    build: Build, packed: Packed, positions: Sequence[int], damaged: Set[str], rows: Rows | None, given: Given
) -> dict[int, str]:
    """The name of the new index at each position."""
    draft = build.draft
    slots = [slot for slot in slots_of(draft) if slot.position in positions]
    specs = {name: draft.fields[name] for name in draft.shard_fields}
    graph = FieldGraph(Given().for_shards(draft), specs, code={})
    if any(slot.tar in damaged for slot in slots):
        if mismatch := shards_mismatch(draft, given):
            raise other_settings(mismatch)
        recipe = with_stored_vocabularies(given.for_shards(draft), draft, draft.vocabularies)
        graph = resolve_fields(recipe, recipe.fields)
    decoding = decoding_fingerprint(graph.recipe.audio)

    def shards() -> Iterator[ShardWork]:
        for slot in slots:
            has_index = names.index_name(slot.tar) not in damaged
            records = index_of(build.store, slot.tar).records if has_index else _recover_records(packed, slot, rows)
            tasks = {}
            for record in records:
                clip = _find_clip(build, record, rows)
                # The index must not vouch for a file that was not decoded.
                is_as_packed = clip is None or source_fingerprint(clip, decoding) == record.source
                own = replace(record, members={}, source=record.source if is_as_packed else "")
                own.clip = remember_clip(clip) if clip else b""
                tasks[record.id] = Task(own, clip if slot.tar in damaged else None, {})
            add_stored(tasks, specs, slot.tar, records)
            yield ShardWork(slot, fingerprint("mended", slot.tar), list(tasks.values()))

    job = Job(build.store, graph, shard_members(draft))
    expected = {slot.tar: _checksums_that_must_stay(packed, slot) for slot in slots}
    return _run(build, job, slots, shards(), expected)


def remake_layer_tars(
    build: Build,
    packed: Packed,
    name: str,
    positions: Sequence[int],
    damaged: Set[str],
    rows: Rows | None,
    given: Given,
) -> dict[int, str]:
    draft, layer = build.draft, build.draft.layers[name]
    slots = [slot for slot in slots_of(draft) if slot.position in positions]
    graph = FieldGraph(Given().for_shards(draft), {name: draft.fields[name]}, code={})
    if any(layer.tars[position].path in damaged for position in positions):
        recipe = match_layer(build.store, draft, name, given).for_layer(draft, name)
        graph = layer_graph(build.store, draft, with_stored_vocabularies(recipe, draft, draft.vocabularies), name)
    job = Job(build.store, graph, (name,), layer=name)
    reasons = {entry.id: entry.reason for entry in listed_rejects(build.destination, layer.rejects)}
    unlisted = Reason.of(Kind.MISSING_INPUT, "the layer left it out")

    def shards() -> Iterator[ShardWork]:
        for slot in slots:
            tar, records = layer.tars[slot.position].path, index_of(build.store, slot.tar).records
            if names.index_name(tar) in damaged:
                members = _members_by_id(packed, slot, [name])
                made = [replace(record, members=members[record.id]) for record in records if members[record.id]]
            else:
                made = index_of(build.store, tar).records
            made_ids, tasks = {record.id for record in made}, {}
            # Its own members are added below, from the index or else from the table.
            inputs = FieldGraph(
                graph.recipe, {key: spec for key, spec in graph.specs.items() if key != name}, graph.code
            )
            for task in stored_tasks(build, inputs, slot, records, None):
                record = task.record
                clip = _find_clip(build, record, rows) if tar in damaged and AUDIO not in draft.fields else None
                reason = None if record.id in made_ids else reasons.get(record.id, unlisted)
                tasks[record.id] = Task(record, clip, task.stored, reason)
            add_stored(tasks, {name: graph.specs[name]}, tar, made)
            yield ShardWork(slot, layer_plan(job, slot, records), list(tasks.values()))

    return _run(build, job, slots, shards(), {})


Checksums = dict[str, dict[str, int]]  # By id, then by member.


def _run(
    build: Build, job: Job, slots: Sequence[Slot], shards: Iterator[ShardWork], expected: dict[str, Checksums]
) -> dict[int, str]:
    def noting_audio() -> Iterator[ShardWork]:
        for shard in shards:
            audio[shard.slot.tar] = {task.record.id: task.record.audio for task in shard.tasks}
            yield shard

    audio: dict[str, dict[str, str]] = {}
    finish = functools.partial(_assemble_if_faithful, expected, audio)
    try:
        index_names = build.runner.map(job, noting_audio(), finish, "mend", sum(slot.size for slot in slots))
    except (DamageError, MissingFileError) as error:
        raise DamageError(f"{error}. To make it again, {_GIVE_THE_CORPUS}") from None
    return {slot.position: name for slot, name in zip(slots, index_names, strict=True)}


def _assemble_if_faithful(
    expected: dict[str, Checksums],
    audio: dict[str, dict[str, str]],
    job: Job,
    written: Written,
    destination: Destination,
) -> str:
    """Unless an utterance would be lost, or would not be the one that was packed."""
    tar = written.shard.slot.tar
    left_out_before = {task.record.id for task in written.shard.tasks if task.rejected}
    for part in written.parts:
        for reject in part.rejects:
            if reject.id not in left_out_before:
                raise DamageError(f"{reject.id!r} of {job.store.url(tar)} would be lost: {reject.reason}")
        for record in part.records:
            checksums = expected.get(tar, {}).get(record.id, {})
            is_same = all(record.members[member].checksum == checksum for member, checksum in checksums.items())
            if not is_same or audio[tar][record.id] not in ("", record.audio):
                raise DamageError(
                    f"the source of {record.id!r} has changed since it was packed into {job.store.url(tar)}"
                )
    return assemble(job, written, destination)


def _find_clip(build: Build, record: Record, rows: Rows | None) -> Clip | None:
    listed = rows.get(record.id) if rows else None
    spool = build.destination.spool
    return clip_of(listed, spool) if listed else remembered_clip(record.clip, spool)


def _checksums_that_must_stay(packed: Packed, slot: Slot) -> Checksums:
    names_of_members = [name for name in (META, TEXT, AUDIO) if packed.suffix_of(name)]
    found = _members_by_id(packed, slot, names_of_members)
    return {key: {name: member.checksum for name, member in members.items()} for key, members in found.items()}


def _members_by_id(packed: Packed, slot: Slot, member_names: Sequence[str]) -> dict[str, dict[str, Member]]:
    """As the table has them. Their warnings were only in the index."""
    rows = np.arange(*packed.shard_starts[slot.position : slot.position + 2])
    found: dict[str, dict[str, Member]] = {utterance_id: {} for utterance_id in packed.ids(rows)}
    for name in member_names:
        columns = packed.member_columns(name)
        if name not in COMMON_SUFFIXES:
            columns.append(packed.table_of(name)[f"{name}.length"])
        for members, offset, *rest in zip(found.values(), *(column[rows].tolist() for column in columns), strict=True):
            if offset:
                members[name] = Member(offset, *rest)
    return found


def _recover_records(packed: Packed, slot: Slot, listed: Rows | None) -> list[Record]:
    """In place of a lost index: from the table and the tar, or from the corpus where the tar is damaged too."""
    members = _members_by_id(packed, slot, packed.members_of(None))
    rows = np.arange(*packed.shard_starts[slot.position : slot.position + 2])
    wanted = [name for name in (META, TEXT, AUDIO) if packed.suffix_of(name)]
    records = []
    for some in np.split(rows, range(_ROWS_PER_READ, len(rows), _ROWS_PER_READ)):
        try:
            fetched = fetch_members(packed, some, wanted).members
        except MissingFileError:
            fetched = [{} for _ in some]
        for utterance_id, found in zip(packed.ids(some), fetched, strict=True):
            if META in found and TEXT in found:
                meta = decode_meta(found[META])
                text = str(found[TEXT], "utf-8")
                record = Record(utterance_id, text, meta["speaker"], meta["language"], meta["labels"], source="")
                record.num_samples = meta["num_samples"]
            elif utterance := listed.get(utterance_id) if listed else None:
                record = record_of(utterance, source="")
            else:
                raise DamageError(f"{packed.store.url(slot.tar)} and its index both lack {utterance_id!r}")
            if AUDIO in found:
                samples = np.ascontiguousarray(decode_array(str(packed.suffix_of(AUDIO)), found[AUDIO]))
                record.audio = audio_fingerprint(samples, packed.manifest.sample_rate)
                record.num_samples = len(samples)
            record.members = members[utterance_id]
            records.append(record)
    return records
