"""A dataset's utterances as the rows of a corpus: as edited, without the removed ones, a shard at a time."""

import dataclasses
import functools
import warnings
from collections.abc import Callable, Iterator

import numpy as np

from shardtts.building.jobs import Slot, Task
from shardtts.building.plan.recipes.matching import packed_recipe
from shardtts.building.plan.repacking.dataset_corpus import DatasetCorpus
from shardtts.building.plan.shards.assign import TRAIN
from shardtts.building.plan.shards.from_dataset import slots_of, stored_tasks
from shardtts.building.plan.shards.offers import Offer
from shardtts.corpus.codes import CheckedCodes, CodesSearch
from shardtts.corpus.layouts.detection import find_parts
from shardtts.corpus.rows import Found, Reading
from shardtts.corpus.utterance import DEFAULT_SPEAKER, UNKNOWN_LANGUAGE, Row, Utterance
from shardtts.errors import CorpusError, UsageError
from shardtts.fields.base import AUDIO
from shardtts.fields.builtin.imported import CODES
from shardtts.format import names
from shardtts.format.index import Record, member_fingerprint, read_index_summary
from shardtts.format.members import Array
from shardtts.reading.choosing import rows_meeting
from shardtts.reading.fetch import fetch_members
from shardtts.reading.packed import Packed
from shardtts.reading.records import shard_records
from shardtts.reasons import Reason
from shardtts.recipes.graph import FieldGraph
from shardtts.storage.origins import PackedAudio, shown


def find_parts_or_dataset(reading: Reading) -> list[Found]:
    dataset = reading.corpus
    if not isinstance(dataset, DatasetCorpus):
        return find_parts(reading)
    place = f"version {dataset.manifest.version.number} of {dataset.url}"
    return [Found("dataset", place, shown(dataset.location), functools.partial(_read, dataset), is_whole=True)]


def _read(dataset: DatasetCorpus, reading: Reading) -> Iterator[Row]:
    packed, manifest = dataset.packed, dataset.manifest
    _require_what_is_wanted(dataset, reading.codes)
    _tell_of_idle_flags(dataset, reading.notify)
    is_chosen = _choose(dataset, reading.notify)
    graph = FieldGraph(packed_recipe(manifest), manifest.fields, code={})
    for slot in sorted(slots_of(manifest), key=lambda slot: slot.split != TRAIN):  # So --limit takes train first.
        if is_chosen[packed.rows_in_shard(slot.position)].any():
            records = {row: record for row, record in shard_records(packed, slot.position).items() if is_chosen[row]}
            utterances = _utterances(dataset, slot, stored_tasks(packed, graph, slot, list(records.values())), reading)
            if reading.codes.column and CODES in manifest.shard_fields:
                utterances = _with_codes(packed, np.array(list(records)), utterances)
            yield from utterances


def _require_what_is_wanted(dataset: DatasetCorpus, wanted: CodesSearch) -> None:
    if wanted.needs_audio and not dataset.has_audio:
        raise UsageError(
            f"{dataset.url} holds no audio, only {', '.join(dataset.manifest.stored_fields)}. It can be packed with "
            "its own recipe, or another that sets codes.column, if --fields has codes and nothing that needs audio"
        )


def _with_codes(packed: Packed, rows: Array, utterances: Iterator[Utterance]) -> Iterator[Utterance]:
    for utterance, members in zip(utterances, fetch_members(packed, rows, [CODES]).whole(), strict=True):
        yield dataclasses.replace(utterance, codes=CheckedCodes(members[CODES]))


def _choose(dataset: DatasetCorpus, notify: Callable[[str], None]) -> Array:
    """A mask of the dataset's rows that are kept and meet its conditions."""
    if dataset.filters is None:
        return dataset.packed.kept
    try:
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
            is_chosen: Array = dataset.packed.kept & rows_meeting(dataset.packed, dataset.filters)
    except UsageError as error:
        raise UsageError(f"in {dataset.url}: {error}") from None
    for warning in caught:
        notify(str(warning.message))
    of_all = f"of the {dataset.manifest.utterances:,} utterances of {dataset.url}"
    if not is_chosen.any():
        raise CorpusError(f"none {of_all} meets the conditions")
    notify(f"{is_chosen.sum():,} {of_all} meet the conditions")
    return is_chosen


def _tell_of_idle_flags(dataset: DatasetCorpus, notify: Callable[[str], None]) -> None:
    """Point out --speaker and --language, each of which is a letter away from the condition that was meant."""
    for flag in ("speaker", "language"):
        if getattr(dataset, flag) is not None:
            notify(f"--{flag} is for utterances that name none; to choose among those of {dataset.url}, give --{flag}s")


def _utterances(dataset: DatasetCorpus, slot: Slot, tasks: list[Task], reading: Reading) -> Iterator[Utterance]:
    source, sample_rate = dataset.packed.store.url(slot.tar), dataset.manifest.sample_rate
    audios = _packed_audios(dataset, slot, tasks) if dataset.has_audio else [None] * len(tasks)
    for task, audio in zip(tasks, audios, strict=True):
        record = task.record
        yield Utterance(
            id=record.id,
            audio=audio,
            # The codes are held against it, which tells those of another frame rate.
            seconds=None if reading.codes.needs_audio else record.num_samples / sample_rate,
            text=record.text,
            speaker=reading.speaker if record.speaker == DEFAULT_SPEAKER else record.speaker,
            language=reading.language if record.language == UNKNOWN_LANGUAGE else record.language,
            split=slot.split,
            labels=record.labels,
            source=source,
        )


def _packed_audios(dataset: DatasetCorpus, slot: Slot, tasks: list[Task]) -> Iterator[PackedAudio]:
    manifest, steps = dataset.manifest, dataset.audio.steps_fingerprint
    decoding = dataset.audio.decoding if manifest.has_own_files else ""
    rejects_in = functools.cache(functools.partial(_layer_rejects, dataset, slot))
    for task in tasks:
        record = task.record
        tar, audio, _ = task.stored[member_fingerprint(manifest.fields[AUDIO], record)]
        in_layers = {name: member_fingerprint(manifest.fields[name], record) for name in manifest.layers}
        left_out = {key: rejects_in(name).get(record.id) for name, key in in_layers.items() if key not in task.stored}
        samples = Record("", "", "", "", {}, "", record.audio, record.num_samples, record.audio_warnings)
        yield PackedAudio(
            dataset=dataset.location,
            tar=tar,
            offset=audio.offset,
            size=audio.size,
            checksum=audio.checksum,
            sample_rate=manifest.sample_rate,
            num_samples=record.num_samples,
            steps=steps,
            offer=Offer(samples, task.stored, left_out).to_bytes(),
            decoding=decoding,
        )


def _layer_rejects(dataset: DatasetCorpus, slot: Slot, layer: str) -> dict[str, Reason]:
    tar = dataset.manifest.layers[layer].tars[slot.position].path
    return {
        reject.id: reject.reason for reject in read_index_summary(dataset.packed.store, names.index_name(tar)).rejects
    }
