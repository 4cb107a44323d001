"""Steps of an append and of `update` that deal with what the dataset has already: its ids, and its audio."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from shardtts.building.jobs import Finish, Job, ShardWork, Task, Written
from shardtts.building.output.destination import Destination
from shardtts.building.plan.edits.decisions import value_under
from shardtts.building.plan.imported_codes import CodesImport
from shardtts.building.plan.rows import Rows
from shardtts.building.plan.shards.assign import TRAIN
from shardtts.building.plan.shards.from_corpus import record_of
from shardtts.building.plan.shards.from_dataset import slots_of
from shardtts.building.plan.sources import clip_of, remember_clip, source_fingerprint
from shardtts.building.transaction import Build
from shardtts.corpus.utterance import Utterance
from shardtts.errors import Error, UsageError
from shardtts.fields.base import AUDIO
from shardtts.fields.builtin.imported import CODES
from shardtts.format import names
from shardtts.format.edit_log import same_label
from shardtts.format.index import Record, Reject
from shardtts.format.manifest import Manifest
from shardtts.format.members import TEXT, Label
from shardtts.format.patches import HIDDEN, LABEL_PREFIX, LANGUAGE, SPEAKER
from shardtts.reading.packed import LABELS
from shardtts.reading.records import index_of, shard_records
from shardtts.reasons import Kind, Reason
from shardtts.recipes.graph import decoding_fingerprint, resolve_fields
from shardtts.recipes.recipe import Recipe


class KnownRow(NamedTuple):
    """An id as a corpus lists it and as the dataset has it, both with the edits."""

    utterance: Utterance
    record: Record
    row: int
    split: str

    def new_values(self) -> dict[str, Label | None]:
        """The corpus's values that differ from the dataset's, under the keys of the log of edits."""
        labels = sorted(self.utterance.labels.keys() | self.record.labels.keys())
        keys = (TEXT, SPEAKER, LANGUAGE, *(LABEL_PREFIX + name for name in labels))
        listed = {key: value_under(key, self.utterance) for key in keys}
        return {key: value for key, value in listed.items() if not same_label(value, value_under(key, self.record))}


def mark_known_ids(build: Build, rows: Rows) -> None:
    """Note which of the rows the dataset has. Only its table is read."""
    packed = build.packed

    def shards_of(ids: list[str]) -> dict[str, int]:
        found = packed.rows_of(set(ids))
        return dict(zip(packed.ids(found), packed.shards_of(found).tolist(), strict=True))

    rows.mark_known(shards_of)


def require_no_known_excluded(build: Build, rows: Rows) -> None:
    for entry in rows.left_out():
        if entry.kind == Kind.EXCLUDED and len(build.packed.rows_of([entry.id])):
            raise UsageError(
                f"--append removes nothing, and the dataset has the excluded id {entry.id!r}; "
                "take it out with `shardtts remove`, or leave it out of --exclude"
            )


def find_other_audio(
    build: Build, recipe: Recipe, rows: Rows, may_be_same: Callable[[KnownRow], bool], *, follow_moves: bool = False
) -> list[Reject]:
    """Among the known rows that `may_be_same`, those that cannot be decoded or whose samples are not the packed ones.

    A file that was moved or touched must be decoded to tell, which the workers do. With `follow_moves` the dataset
    then notes it as it is now, and it is not decoded again.
    """
    packed, slots, decoding = build.packed, slots_of(build.draft), decoding_fingerprint(recipe.audio)

    def shards_to_decode() -> Iterator[ShardWork]:
        for position, listed in rows.known_by_shard().items():
            found = {record.id: (record, row) for row, record in shard_records(packed, position).items()}
            known_rows = (KnownRow(each, *found[each.id], slots[position].split) for each in listed)
            tasks = []
            for known in filter(may_be_same, known_rows):
                clip = clip_of(known.utterance, build.destination.spool)
                source = source_fingerprint(clip, decoding)
                if source != known.record.source:
                    record = record_of(known.utterance, source)
                    record.clip = remember_clip(clip)
                    tasks.append(Task(record, clip, {}))
            if tasks:
                yield ShardWork(slots[position], "", tasks)

    job = Job(build.store, resolve_fields(recipe, []), members=())
    finish: Finish[list[Reject]] = _compare_audio_and_follow if follow_moves else _compare_audio
    by_shard = build.runner.map(job, shards_to_decode(), finish, "known clips", len(rows.all) - len(rows.new))
    return [reject for rejects in by_shard for reject in rejects]


def reject_known_that_differ(build: Build, recipe: Recipe, rows: Rows) -> None:
    """An id that the dataset has is skipped if it is the same utterance, and rejected otherwise."""
    same = len(rows.all) - len(rows.new)

    def reject(utterance_id: str, reason: Reason) -> None:
        nonlocal same
        rows.reject(utterance_id, reason)
        same -= 1

    def is_described_alike(known: KnownRow) -> bool:
        differing = [LABELS if key.startswith(LABEL_PREFIX) else key for key in known.new_values()]
        if known.utterance.split not in (None, TRAIN, known.split):
            differing.append("split")
        if differing:
            reject(known.utterance.id, _duplicate(" and ".join(dict.fromkeys(differing))))
        return not differing

    for other in find_other_audio(build, recipe, rows, is_described_alike):
        reject(other.id, other.reason)
    if same:
        build.outcome.append(f"{same:,} of the utterances are in the dataset already")


def _compare_audio(job: Job, written: Written, destination: Destination) -> list[Reject]:
    packed = {record.id: record for record in index_of(job.store, written.shard.slot.tar).records}
    rejects = []
    for part in written.parts:
        rejects += part.rejects
        for record in part.records:
            known = packed[record.id]
            if record.codes not in (0, known.codes):
                rejects.append(Reject(record.id, _duplicate("codes")))
            # A mended index may not know the samples of a dataset that does not hold them.
            elif record.num_samples != known.num_samples or known.audio not in ("", record.audio):
                rejects.append(Reject(record.id, _duplicate("audio")))
        part.path.unlink()
    return rejects


def _compare_audio_and_follow(job: Job, written: Written, destination: Destination) -> list[Reject]:
    rejects = _compare_audio(job, written, destination)
    moved = {record.id: record for part in written.parts for record in part.records}
    for reject in rejects:
        moved.pop(reject.id, None)
    if moved:
        index = index_of(job.store, written.shard.slot.tar)
        for record in index.records:
            if now := moved.get(record.id):
                record.source, record.clip = now.source, now.clip
        destination.write(names.index_name(index.tar), [index.to_bytes()])
    return rejects


def _duplicate(what: str) -> Reason:
    return Reason.of(Kind.DUPLICATE_ID, f"the dataset has it with other {what}")


def check_repeated_audio(build: Build, before: Manifest) -> None:
    """New ids with the audio of earlier ones are named, or refused if they are many. Removed ones count too."""
    draft, packed = build.draft, build.packed
    telling = (AUDIO, "mel", CODES) if CodesImport.of_manifest(draft) else (AUDIO, "mel")
    of_audio = [name for name in telling if name in draft.shard_fields]
    if not of_audio or draft.num_rows == before.num_rows:
        return
    earlier, added = np.split(packed.table.load(packed.identity_column(of_audio[0])), [before.num_rows])
    if HIDDEN in draft.patches:
        earlier = earlier[(packed.kept | packed.removed)[: before.num_rows]]
    if len(earlier) == 0:
        return
    earlier.sort()
    is_repeated = earlier[earlier.searchsorted(added).clip(max=len(earlier) - 1)] == added
    repeats = before.num_rows + np.flatnonzero(is_repeated)
    if len(repeats) == 0:
        return
    problem = (
        f"{len(repeats):,} of the {len(added):,} new utterances, such as {packed.ids(repeats[:1])[0]!r}, "
        "have the audio of an earlier one with another id"
    )
    if len(repeats) > build.options.max_rejected * len(added):
        raise Error(f"{problem}. Nothing was published; to keep them all the same, raise --max_rejected")
    build.outcome.append(problem)
