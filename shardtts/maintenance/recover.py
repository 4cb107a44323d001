"""What a lost index said, as far as the table, the tar and the corpus can tell."""

from collections.abc import Sequence

import numpy as np

from shardtts.building.jobs import Slot
from shardtts.building.plan.from_corpus import record_of
from shardtts.building.plan.from_dataset import Listed
from shardtts.building.worker.evaluate import audio_fingerprint
from shardtts.errors import DamageError, MissingFileError
from shardtts.fields.base import AUDIO
from shardtts.format.index import Member, Record
from shardtts.format.members import COMMON_SUFFIXES, META, TEXT, Array, decode_array, decode_meta
from shardtts.reading.fetch import Members, fetch_members
from shardtts.reading.packed import Packed

_ROWS_PER_READ = 32


def members_in_table(packed: Packed, slot: Slot, layer: str | None) -> dict[str, dict[str, Member]]:
    """By id and then by name, for a shard or for its layer's tar. Their warnings were only in the index."""
    rows = packed.rows_in_shard(slot.position)
    ids = packed.ids(rows)
    found: dict[str, dict[str, Member]] = {utterance_id: {} for utterance_id in ids}
    for name in packed.members_of(layer):
        columns = packed.member_columns(name, rows)
        if name not in COMMON_SUFFIXES:
            columns.append(packed.column(f"{name}.length", rows))
        for utterance_id, *values in zip(ids, *(column.tolist() for column in columns), strict=True):
            member = Member(*values)
            if member.offset:  # A layer can leave an utterance out.
                found[utterance_id][name] = member
    return found


def identifying_members(packed: Packed) -> list[str]:
    """Those that say what an utterance is. All other fields are made from them."""
    return [name for name in (META, TEXT, AUDIO) if packed.suffix_of(name)]


def recover_records(packed: Packed, slot: Slot, listed: Listed) -> list[Record]:
    """A shard's, in tar order. Each comes from the tar, or from the corpus where the tar is damaged too."""
    members, rows = members_in_table(packed, slot, None), packed.rows_in_shard(slot.position)
    records = []
    for start in range(0, len(rows), _ROWS_PER_READ):
        some = rows[start : start + _ROWS_PER_READ]
        for utterance_id, whole in zip(packed.ids(some), _whole_members(packed, some), strict=True):
            record = _described_by(utterance_id, whole, listed)
            if record is None:
                raise DamageError(f"{packed.store.url(slot.tar)} and its index both lack {utterance_id!r}")
            if AUDIO in whole:
                samples = np.ascontiguousarray(decode_array(str(packed.suffix_of(AUDIO)), whole[AUDIO]))
                record.audio = audio_fingerprint(samples, packed.manifest.sample_rate)
                record.num_samples = len(samples)
            record.members = members[utterance_id]
            records.append(record)
    return sorted(records, key=lambda record: record.members[META].offset)


def _whole_members(packed: Packed, rows: Array) -> Sequence[Members]:
    try:
        return fetch_members(packed, rows, identifying_members(packed)).members
    except MissingFileError:
        return [{} for _ in rows]


def _described_by(utterance_id: str, whole: Members, listed: Listed) -> Record | None:
    if META in whole and TEXT in whole:
        meta, text = decode_meta(whole[META]), str(whole[TEXT], "utf-8")
        return Record(
            utterance_id, text, meta["speaker"], meta["language"], meta["labels"], "", num_samples=meta["num_samples"]
        )
    utterance = listed(utterance_id)
    return record_of(utterance, source="") if utterance else None
