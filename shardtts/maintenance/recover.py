"""What a lost index said, as far as the table, the tar, the corpus and the log of edits can tell."""

from collections.abc import Mapping, Sequence, Set
from contextlib import suppress

from shardtts.building.jobs import Slot
from shardtts.building.plan.imported_codes import CodesImport
from shardtts.building.plan.shards.from_corpus import record_of
from shardtts.building.plan.shards.from_dataset import Listed
from shardtts.errors import DamageError, MissingFileError
from shardtts.fields.base import AUDIO
from shardtts.fields.builtin.imported import CODES
from shardtts.format.edit_log import LoggedEdit, read_log
from shardtts.format.hashing import checksum
from shardtts.format.index import DECODED, Member, Record, audio_fingerprint
from shardtts.format.manifest import Manifest
from shardtts.format.members import COMMON_SUFFIXES, META, TEXT, Array, Label, decode_array, decode_meta, encode_meta
from shardtts.format.patches import LABEL_PREFIX, LANGUAGE, SPEAKER
from shardtts.reading.fetch import Members, fetch_members
from shardtts.reading.packed import Packed

_ROWS_PER_READ = 32


def members_in_table(packed: Packed, slot: Slot, layer: str | None) -> dict[str, dict[str, Member]]:
    """The members of a shard or of its layer's tar, by id and then by name. Only the index had their warnings."""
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
    """The members that say what an utterance is. All other fields are made from them."""
    imported = [CODES] if CodesImport.of_manifest(packed.manifest) else []
    return [name for name in (META, TEXT, AUDIO, *imported) if packed.suffix_of(name)]


def recover_records(packed: Packed, slot: Slot, listed: Listed) -> list[Record]:
    """A shard's records in tar order. Each comes from the tar, or from the corpus where the tar is damaged too."""
    members, rows = members_in_table(packed, slot, None), packed.rows_in_shard(slot.position)
    identifying = identifying_members(packed)
    records, from_corpus = [], []
    for start in range(0, len(rows), _ROWS_PER_READ):
        some = rows[start : start + _ROWS_PER_READ]
        lengths = packed.column("num_samples", some).tolist()
        found = whole_members(packed, some, identifying)
        for row, utterance_id, num_samples, whole in zip(some, packed.ids(some), lengths, found, strict=True):
            record = _described_by(utterance_id, whole)
            if record is None:
                utterance = listed(utterance_id)
                if utterance is None:
                    raise DamageError(f"{packed.store.url(slot.tar)} and its index both lack {utterance_id!r}")
                record = record_of(utterance, source="")
                from_corpus.append(record)
            if packed.manifest.has_own_files:  # Today's decoder may not give the samples that the fields rest on.
                record.audio = f"{packed.table[DECODED][row]:016x}"
            elif AUDIO in whole:
                samples = decode_array(str(packed.suffix_of(AUDIO)), whole[AUDIO])
                record.audio = audio_fingerprint(samples, packed.manifest.sample_rate)
            record.num_samples, record.members = num_samples, members[utterance_id]
            if CODES in identifying:
                record.codes = record.members[CODES].checksum
            records.append(record)
    logged = logged_edits(packed, {record.id for record in from_corpus})
    for record in from_corpus:
        _give_packed_values(packed.manifest, record, logged.get(record.id, []))
    return sorted(records, key=lambda record: record.members[META].offset)


def logged_edits(packed: Packed, ids: Set[str]) -> dict[str, list[LoggedEdit]]:
    """These ids' edits, the oldest first. The log may be damaged too, so hold what it says against a checksum."""
    found: dict[str, list[LoggedEdit]] = {}
    with suppress(DamageError, MissingFileError):
        for edit in read_log(packed.store, packed.manifest.edits.log if ids else ()):
            if edit.id in ids:
                found.setdefault(edit.id, []).append(edit)
    return found


def _give_packed_values(manifest: Manifest, record: Record, edits: Sequence[LoggedEdit]) -> None:
    """Give a record from the corpus the values that its shard has.

    The shard has the edits up to some `pack` or `merge`, and the checksums of its members say up to which.
    """
    renamed = manifest.edits.renamed_speakers
    states = [{TEXT: record.text, SPEAKER: record.speaker, LANGUAGE: record.language} | _keyed(record.labels)]
    for edit in edits:
        states.append(states[-1] | edit.values)
    for state in states:
        if checksum(str(state[TEXT]).encode()) == record.members[TEXT].checksum:
            record.text = str(state[TEXT])
        labels = {
            key.removeprefix(LABEL_PREFIX): label
            for key, label in sorted(state.items())
            if key.startswith(LABEL_PREFIX) and label is not None
        }
        name_then, language = str(state[SPEAKER]), str(state[LANGUAGE])
        name_now = renamed.get(name_then, name_then)
        for speaker in {name_then, name_now, *(old for old, new in renamed.items() if new == name_now)}:
            meta = encode_meta(record.id, speaker, language, manifest.sample_rate, record.num_samples, labels)
            if checksum(meta) == record.members[META].checksum:
                record.speaker, record.language, record.labels = speaker, language, labels


def _keyed(labels: Mapping[str, Label]) -> dict[str, Label | None]:
    """Labels under their keys in the log of edits."""
    return {LABEL_PREFIX + name: label for name, label in labels.items()}


def whole_members(packed: Packed, rows: Array, members: Sequence[str]) -> Sequence[Members]:
    """For each row, those of the members that can still be read."""
    try:
        return fetch_members(packed, rows, members).members
    except MissingFileError:
        return [{} for _ in rows]


def _described_by(utterance_id: str, whole: Members) -> Record | None:
    if META not in whole or TEXT not in whole:
        return None
    meta, text = decode_meta(whole[META]), str(whole[TEXT], "utf-8")
    return Record(utterance_id, text, meta["speaker"], meta["language"], meta["labels"], source="")
