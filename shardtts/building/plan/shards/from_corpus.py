"""The work for shards whose utterances come from a corpus."""

from collections.abc import Iterator, Sequence

from shardtts.building.jobs import Job, ShardWork, Slot, Task
from shardtts.building.plan.rows import Rows
from shardtts.building.plan.shards.earlier import ALL_HASHES, EarlierWork, Hashes, open_earlier_work
from shardtts.building.plan.shards.offers import decoded_already, offered_with
from shardtts.building.plan.shards.row_groups import SharedRowGroups
from shardtts.building.plan.sources import clip_of, remember_clip, source_fingerprint
from shardtts.building.transaction import Build
from shardtts.corpus.utterance import Utterance
from shardtts.fields.settings import as_table
from shardtts.format import names
from shardtts.format.hashing import checksum, fingerprint
from shardtts.format.index import Record
from shardtts.recipes.graph import decoding_fingerprint

_PLAN_VERSION = 1  # Raising it makes every stored shard unfinished.


def plan_from_corpus(
    build: Build, job: Job, rows: Rows, first_free: dict[str, int], all_slots: Sequence[Slot], slots: Sequence[Slot]
) -> Iterator[str | ShardWork]:
    """For each of `slots`, the index of its finished tar or else the work that it needs.

    Indexes that are numbered below their split's `first_free` hold other utterances, and are not read.
    """

    def is_useful(name: str) -> bool:
        is_of_the_job = names.layer_of(name) in (None, *job.graph.specs)
        return is_of_the_job and names.is_numbered_from(name, first_free)

    by_number = {(slot.split, slot.number): slot for slot in all_slots}

    def blocks_of(name: str, hashes_of_ids: Hashes) -> Hashes:
        """The hashes that an earlier tar's blocks may have.

        If two of its ids are in the shard of its number now, it was cut much as that is, so it lies within that shard's
        range and the ranges on either side.
        """
        slot = by_number.get((names.split_of(name), names.shard_number(name)))
        if not (slot and slot.hashes and all(rows.is_in_slot(slot, each) for each in hashes_of_ids)):
            return ALL_HASHES
        lowest, highest = slot.hashes
        return max(2 * lowest - highest, ALL_HASHES[0]), min(2 * highest - lowest, ALL_HASHES[1])

    has_blocks = any(slot.bucket is not None for slot in slots)
    with open_earlier_work(build, slots, is_useful, blocks_of if has_blocks else None) as earlier:
        # Dask's workers take shards in any order, and may have no folder in common.
        row_groups = SharedRowGroups(rows, slots, are_built_in_order=build.options.cluster is None)
        for position, slot in enumerate(slots):
            planned = _plan_shard(job, slot, list(rows.in_slot(slot)), earlier, build.destination.spool)
            yield planned if isinstance(planned, str) else row_groups.with_wanted_rows(planned, position)


def _plan_shard(job: Job, slot: Slot, utterances: list[Utterance], earlier: EarlierWork, spool: str) -> str | ShardWork:
    recipe = job.graph.recipe
    decoding = decoding_fingerprint(recipe.audio)
    clips = [clip_of(utterance, spool) for utterance in utterances]
    sources = [source_fingerprint(clip, decoding) for clip in clips]
    described = sorted(
        (u.id, source, u.text, u.speaker, u.language, sorted(u.labels.items()))
        for u, source in zip(utterances, sources, strict=True)
    )
    plan = fingerprint(
        [_PLAN_VERSION, job.layer, [*job.members, *job.measured], slot.split, slot.number],
        sorted((name, spec.fingerprint) for name, spec in job.graph.specs.items()),
        [as_table(recipe.limits), as_table(recipe.stft), recipe.audio.max_decoded_bytes],  # They decide the rejects.
        described,
    )
    if finished := earlier.finished(job.layer, slot, plan):
        return finished

    known = earlier.of_ids(utterance.id for utterance in utterances)
    tasks = []
    for utterance, clip, source in zip(utterances, clips, sources, strict=True):
        record = record_of(utterance, source)
        record.clip = remember_clip(clip)
        offer = offered_with(utterance)
        if decoded := known[utterance.id].decoded.get(source) or decoded_already(utterance, offer, recipe.audio):
            record.audio, record.num_samples = decoded.audio, decoded.num_samples
            record.audio_warnings = decoded.audio_warnings
        tasks.append(Task(record, clip, offer.stored | known[utterance.id].stored))
    return ShardWork(slot, plan, tasks)


def record_of(utterance: Utterance, source: str) -> Record:
    labels = dict(sorted(utterance.labels.items()))
    codes = checksum(utterance.codes) if utterance.codes else 0
    return Record(utterance.id, utterance.text, utterance.speaker, utterance.language, labels, source, codes=codes)
