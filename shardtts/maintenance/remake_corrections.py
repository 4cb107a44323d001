"""The small tars that patches point into, and their indexes, made again.

Only the members that a patch still names are made. So a tar comes out otherwise if a later edit overrode some of it.
"""

from collections.abc import Iterator, Set
from contextlib import suppress

from msgspec.structs import replace

from shardtts.building.draft import with_patch
from shardtts.building.jobs import Job, Stored, Task
from shardtts.building.plan.recipes.matching import copying_graph
from shardtts.building.plan.shards.from_dataset import slots_of, stored_tasks
from shardtts.building.steps.sparse import PlanRows, make_members
from shardtts.errors import DamageError, MissingFileError
from shardtts.format import names
from shardtts.format.hashing import checksum
from shardtts.format.index import member_fingerprint, read_index
from shardtts.format.members import TEXT, Array
from shardtts.maintenance.recover import logged_edits, whole_members
from shardtts.maintenance.remake import Mending, graph_for, inputs_of
from shardtts.reading.packed import Packed
from shardtts.reading.records import shard_records
from shardtts.recipes.graph import FieldGraph


def remake_corrections(mending: Mending, member: str) -> None:
    """Make again the damaged tars of the patch of `text` or of a field. What they are made from must be whole."""
    build, damaged = mending.build, mending.damaged
    patch = build.draft.patches.get(member)
    if patch is None:
        return
    for tar in (file.path for file in patch.tars):
        if damaged.isdisjoint([tar, names.index_name(tar)]):
            continue
        rows = build.packed.patches[member].rows_in_tar(tar)
        if member == TEXT:
            graph, plan = copying_graph(build.draft, []), _plan_texts(mending, tar, rows)
        else:
            graph = graph_for(mending, member, computes=tar in damaged)
            plan = _plan_field(mending, graph, member, tar)
        job = Job(build.store, graph, (member,), layer=member)
        if rejects := make_members(build, job, rows, plan, names.shard_number(tar)).rejects:
            raise DamageError(f"{rejects[0].id!r} of {build.store.url(tar)} would be lost: {rejects[0].reason}")


def _plan_field(mending: Mending, graph: FieldGraph, name: str, tar: str) -> PlanRows:
    """The plan for a field's corrections, which copies the members that are still whole."""
    packed, slots = mending.build.packed, slots_of(mending.build.draft)
    patch = packed.patches[name]

    def plan(position: int, rows: Array) -> list[Task]:
        records = shard_records(packed, position)
        tasks = stored_tasks(packed, inputs_of(graph, name), slots[position], [records[row] for row in rows.tolist()])
        for task, member in zip(tasks, patch.members(patch.find(rows)[1]), strict=True):
            task.stored[member_fingerprint(graph.specs[name], task.record)] = Stored(tar, member)
        return tasks

    return plan


def _plan_texts(mending: Mending, tar: str, rows: Array) -> PlanRows:
    texts, edited = _find_texts(mending, tar, rows), mending.build.packed
    without_texts = Packed.of(edited.store, with_patch(edited.manifest, TEXT, None))

    def plan(position: int, some: Array) -> list[Task]:
        in_shard = shard_records(without_texts, position)
        records = [in_shard[row] for row in some.tolist()]
        return [Task(replace(record, text=texts[record.id], members={}), None, {}) for record in records]

    return plan


def _find_texts(mending: Mending, tar: str, rows: Array) -> dict[str, str]:
    """The corrected transcripts by id. The patch has each one's checksum, so it may be taken from anywhere."""
    packed = mending.build.packed
    wanted = dict(zip(packed.ids(rows), packed.column(f"{TEXT}.checksum", rows).tolist(), strict=True))
    texts: dict[str, str] = {}
    for utterance_id, text in _candidate_texts(mending, rows, wanted.keys()):
        if wanted.get(utterance_id) == checksum(text.encode()):
            texts[utterance_id] = text
            if len(texts) == len(wanted):
                return texts
    lost = sorted(wanted.keys() - texts.keys())
    raise DamageError(
        f"{packed.store.url(tar)} is damaged, and no other file has the corrected transcripts of {len(lost):,} "
        f"utterances, such as {lost[0]!r}. If `update` took them from the corpus, give mend --corpus as it was then, "
        "with the flags that describe it; or take the tar from a copy of the dataset"
    )


def _candidate_texts(mending: Mending, rows: Array, ids: Set[str]) -> Iterator[tuple[str, str]]:
    """Ids with transcripts from the tar, the indexes of all corrections, the log of edits and the corpus."""
    packed = mending.build.packed
    for utterance_id, whole in zip(packed.ids(rows), whole_members(packed, rows, [TEXT]), strict=True):
        if TEXT in whole:
            yield utterance_id, str(whole[TEXT], "utf-8")
    for patch in packed.manifest.patches.values():
        for tar in patch.tars:
            with suppress(DamageError, MissingFileError):
                records = read_index(packed.store, names.index_name(tar.path)).records
                yield from ((record.id, record.text) for record in records)
    for utterance_id, edits in logged_edits(packed, ids).items():
        yield from ((utterance_id, str(edit.values[TEXT])) for edit in edits if TEXT in edit.values)
    yield from ((utterance.id, utterance.text) for utterance in map(mending.listed, ids) if utterance)
