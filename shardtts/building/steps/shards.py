"""Steps that give the draft shards: new ones from a corpus, or its own written again."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from msgspec.structs import replace

from shardtts.building.draft import extend_numbering, measured_fields, shard_members
from shardtts.building.jobs import Job, ShardWork, Slot, Task
from shardtts.building.output.columns import publish_table
from shardtts.building.output.contents import ShardContents
from shardtts.building.output.patches import count_splits
from shardtts.building.output.rejects import RejectLimit, listed_rejects, stage_rejects
from shardtts.building.plan.recipes.matching import copying_graph
from shardtts.building.plan.rows import Rows
from shardtts.building.plan.shards.earlier import open_earlier_work
from shardtts.building.plan.shards.from_corpus import plan_from_corpus
from shardtts.building.plan.shards.from_dataset import first_free_numbers, slots_of, stored_tasks
from shardtts.building.transaction import Build
from shardtts.errors import DamageError, MissingFileError
from shardtts.format import names
from shardtts.format.hashing import fingerprint
from shardtts.format.index import Index, read_index
from shardtts.format.manifest import Manifest, TableFile
from shardtts.format.patches import SPEAKER
from shardtts.format.table import Table
from shardtts.reading.packed import Packed
from shardtts.reading.records import kept_records
from shardtts.recipes.graph import FieldGraph
from shardtts.storage.spill import Spill, open_spill


def number_speakers(build: Build, rows: Rows, given: Mapping[str, int] | None) -> None:
    """Give new speakers and languages their ids.

    Rows that will be rejected count too, or a bad clip could shift every later speaker's id.
    """
    draft = build.draft
    speakers = extend_numbering(given or draft.speakers, rows.new.distinct("speaker"))
    if given and (added := speakers.keys() - given.keys()):
        build.notify(f"{len(added):,} speakers are not in the speaker map and follow it, such as {min(added)!r}")
    languages = extend_numbering(draft.languages, rows.new.distinct("language"))
    build.draft = replace(draft, speakers=speakers, languages=languages)


def build_shards(build: Build, graph: FieldGraph, rows: Rows, slots: Sequence[Slot]) -> list[str]:
    """Write the tars that follow the draft's own. Returns the names of their indexes, for `add_shards`."""
    rows.forget_rejects()
    first_free = first_free_numbers(build.draft)
    slots = [slot._replace(number=first_free.get(slot.split, 0) + slot.number) for slot in slots]
    slots = _ordered_as_before(slots, build.base)
    job = Job(build.store, graph, shard_members(build.draft), measured=measured_fields(build.draft))
    plan = functools.partial(plan_from_corpus, build, job, rows, first_free, slots)
    index_names = build.runner.build_tars(job, slots, plan)
    return sorted(index_names, key=lambda name: (names.split_of(name), names.shard_number(name)))


def _ordered_as_before(slots: Sequence[Slot], base: Manifest | None) -> list[Slot]:
    """A shard that is packed again, as after its corpus has moved, must come out as it was for states to resume."""
    before = {(slot.split, slot.number): slot.ties_by_hash for slot in slots_of(base)} if base else {}
    return [slot._replace(ties_by_hash=before.get((slot.split, slot.number), True)) for slot in slots]


def add_shards(build: Build, rows: Rows, index_names: Sequence[str]) -> None:
    """Put finished tars after the draft's shards, so that no row moves. Fails if too many rows were rejected."""

    def indexes_noting_rejects() -> Iterator[Index]:
        for index in _read_indexes(build, index_names):
            for reject in index.rejects:
                rows.reject(reject.id, reject.reason)
            yield index

    earlier_shards = build.draft.shards
    with open_spill() as spill:
        contents = _gather(build, spill, indexes_noting_rejects(), follows=bool(earlier_shards))
        _record_rejects(build, rows)
        if contents.labels.turns_numbers_into_text():
            describe_shards(build, [*(names.index_name(shard.path) for shard in earlier_shards), *index_names])
        elif contents.tars:
            _record_shards(build, contents)


def describe_shards(build: Build, index_names: Sequence[str]) -> None:
    """Make these finished tars the draft's shards."""
    with open_spill() as spill:
        _record_shards(build, _gather(build, spill, _read_indexes(build, index_names), follows=False))


def rewrite_shards(build: Build, revised: Manifest) -> None:
    """Make `revised` the draft, with new tars if its shards hold other fields. Members are copied, never computed.

    Utterances keep their shards and their order, so the layers still fit.
    """
    draft = build.draft
    if revised.shard_fields == draft.shard_fields:
        build.draft = revised
        return
    index_names = copy_shards(build, build.packed.unedited(), slots_of(draft), revised)
    build.draft = revised
    describe_shards(build, index_names)


def copy_shards(build: Build, packed: Packed, slots: Sequence[Slot], revised: Manifest) -> list[str]:
    """Write these shards as `packed` shows them, with the shard fields of `revised`. Returns their indexes' names."""
    graph = copying_graph(packed.manifest, revised.shard_fields)

    def plan_copies(slots: Sequence[Slot]) -> Iterator[str | ShardWork]:
        with open_earlier_work(build, slots, lambda name: False) as earlier:
            for slot in slots:
                tasks = stored_tasks(packed, graph, slot, kept_records(packed, slot.position))
                plan = _plan_of_copy(slot, tasks, revised.measured)
                yield earlier.finished(None, slot, plan) or ShardWork(slot, plan, tasks)

    job = Job(build.store, graph, shard_members(revised), measured=measured_fields(revised))
    return build.runner.build_tars(job, slots, plan_copies)


def _plan_of_copy(slot: Slot, tasks: Iterable[Task], measured: Iterable[str]) -> str:
    described = []
    for record, _, stored, _ in tasks:
        labels = sorted(record.labels.items())
        members = sorted((key, each.member.checksum) for key, each in stored.items())
        described.append([record.id, record.source, record.text, record.speaker, record.language, labels, members])
    return fingerprint(slot.tar, described, *measured)


def _read_indexes(build: Build, index_names: Iterable[str]) -> Iterator[Index]:
    return (read_index(build.store, name) for name in index_names)


def _gather(build: Build, spill: Spill, indexes: Iterable[Index], *, follows: bool) -> ShardContents:
    contents = ShardContents(spill, build.store, build.draft, shard_members(build.draft), follows=follows)
    for index in indexes:
        contents.add_shard(index, names.split_of(index.tar))
    return contents


def _record_rejects(build: Build, rows: Rows) -> None:
    """The draft's earlier rejects stay listed until a corpus decides about them anew."""
    earlier = (entry for entry in listed_rejects(build.destination, build.draft.rejects) if not rows.settles(entry))
    limit = RejectLimit(None, rows.total, build.options.max_rejected, rows.kept_out)
    staged = stage_rejects(build.destination, None, itertools.chain(earlier, limit.counting(rows.left_out())))
    limit.enforce(build.destination, staged, build.base)
    build.passed_limit.append(None)
    build.draft = replace(build.draft, rejects=staged.file, rejected=staged.tallies)


def _record_shards(build: Build, contents: ShardContents) -> None:
    for name in sorted(contents.unmeasured):
        build.notify(
            f"the statistics of {name} are left out, as a run with other settings for it replaced them; `pack` again"
        )
    build.draft = replace(
        build.draft,
        table=_unchanged_table(build, contents) or publish_table(build.destination, contents.columns(), None),
        shards=contents.shards,
        statistics=contents.statistics(),
        warnings=contents.warnings(),
    )
    build.draft = replace(build.draft, splits=count_splits(build.store, build.draft))


def _unchanged_table(build: Build, contents: ShardContents) -> TableFile | None:
    """The base's table, if the same tars would give it again. Loader states know the dataset by its name."""
    base, draft = build.base, build.draft
    if base is None or base.shards != contents.shards:
        return None
    if SPEAKER in base.patches.keys() - draft.patches.keys():
        return None  # A name that was given up and then used again has another id.
    if base.speakers.items() <= draft.speakers.items() and base.languages.items() <= draft.languages.items():
        with suppress(DamageError, MissingFileError):
            Table(build.store, base.table).check()
            return base.table
    return None
