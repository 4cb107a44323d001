"""Steps of an append that deal with what the dataset has already: its ids, and its audio under other ids."""

from collections.abc import Iterator

import numpy as np

from shardtts.building.jobs import Job, ShardWork, Task, Written
from shardtts.building.output.destination import Destination
from shardtts.building.plan.assign import TRAIN
from shardtts.building.plan.from_corpus import record_of
from shardtts.building.plan.from_dataset import slots_of
from shardtts.building.plan.rows import Rows
from shardtts.building.plan.sources import clip_of, source_fingerprint
from shardtts.building.transaction import Build
from shardtts.corpus.utterance import Utterance
from shardtts.errors import Error, UsageError
from shardtts.fields.base import AUDIO
from shardtts.format.index import Record, Reject
from shardtts.format.manifest import Manifest
from shardtts.format.table import Table
from shardtts.reading.records import index_of
from shardtts.reasons import Kind, Reason
from shardtts.recipes.graph import decoding_fingerprint, resolve_fields
from shardtts.recipes.recipe import Recipe

_COMPARED = ("text", "speaker", "language", "labels")


def mark_known_ids(build: Build, rows: Rows) -> None:
    """From the table alone."""
    table, starts = Table(build.store, build.draft.table), build.draft.shard_starts()

    def shards_of(ids: list[str]) -> dict[str, int]:
        found = table.rows_of(set(ids))
        positions = starts.searchsorted(found, side="right") - 1
        return dict(zip(table.strings("id", found), positions.tolist(), strict=True))

    for entry in rows.left_out():
        if entry.kind == Kind.EXCLUDED and shards_of([entry.id]):
            raise UsageError(f"--append removes nothing, and the dataset has the excluded id {entry.id!r}")
    rows.mark_known(shards_of)


def reject_known_that_differ(build: Build, recipe: Recipe, rows: Rows) -> None:
    """An id that the dataset has is skipped if it is the same utterance, and rejected otherwise.

    A file that was moved or touched must be decoded to tell, which the workers do.
    """
    slots, decoding = slots_of(build.draft), decoding_fingerprint(recipe.audio)
    count, differing = len(rows.all) - len(rows.new), 0

    def shards_to_decode() -> Iterator[ShardWork]:
        nonlocal differing
        for position, listed in rows.known_by_shard().items():
            packed = {record.id: record for record in index_of(build.store, slots[position].tar).records}
            tasks = []
            for utterance in listed:
                clip = clip_of(utterance, build.destination.spool)
                source = source_fingerprint(clip, decoding)
                if reason := _difference(utterance, packed[utterance.id], slots[position].split):
                    rows.reject(utterance.id, reason)
                    differing += 1
                elif source != packed[utterance.id].source:
                    tasks.append(Task(record_of(utterance, source), clip, {}))
            if tasks:
                yield ShardWork(slots[position], "", tasks)

    job = Job(build.store, resolve_fields(recipe, []), members=())
    for rejects in build.runner.map(job, shards_to_decode(), _compare_audio, "known clips", count):
        differing += len(rejects)
        for reject in rejects:
            rows.reject(reject.id, reject.reason)
    if count > differing:
        build.outcome.append(f"{count - differing:,} of the utterances are in the dataset already")


def _difference(utterance: Utterance, record: Record, split: str) -> Reason | None:
    differing = [part for part in _COMPARED if getattr(utterance, part) != getattr(record, part)]
    if utterance.split not in (None, TRAIN, split):
        differing.append("split")
    return _duplicate(" and ".join(differing)) if differing else None


def _compare_audio(job: Job, written: Written, destination: Destination) -> list[Reject]:
    """The clips that could not be decoded, and those whose samples are not the packed ones."""
    packed = {record.id: record for record in index_of(job.store, written.shard.slot.tar).records}
    rejects = []
    for part in written.parts:
        rejects += part.rejects
        for record in part.records:
            known = packed[record.id]
            # A mended index may not know the samples of a dataset that does not hold them.
            if record.num_samples != known.num_samples or known.audio not in ("", record.audio):
                rejects.append(Reject(record.id, _duplicate("audio")))
        part.path.unlink()
    return rejects


def _duplicate(what: str) -> Reason:
    return Reason.of(Kind.DUPLICATE_ID, f"the dataset has it with other {what}")


def check_repeated_audio(build: Build, before: Manifest) -> None:
    """New ids with the audio of earlier ones are named, or refused if they are many."""
    draft = build.draft
    of_audio = [name for name in (AUDIO, "mel") if name in draft.shard_fields]
    if not of_audio or draft.utterances == before.utterances:
        return
    table = Table(build.store, draft.table)
    earlier, added = np.split(table.load(f"{of_audio[0]}.checksum"), [before.utterances])
    earlier.sort()
    is_repeated = earlier[earlier.searchsorted(added).clip(max=len(earlier) - 1)] == added
    repeats = before.utterances + np.flatnonzero(is_repeated)
    if len(repeats) == 0:
        return
    problem = (
        f"{len(repeats):,} of the {len(added):,} new utterances, such as {table.strings('id', repeats[:1])[0]!r}, "
        "have the audio of an earlier one with another id"
    )
    if len(repeats) > build.options.max_rejected * len(added):
        raise Error(f"{problem}. Nothing was published; to keep them all the same, raise --max_rejected")
    build.outcome.append(problem)
