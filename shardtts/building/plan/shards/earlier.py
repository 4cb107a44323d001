"""The dataset is its own cache: every finished tar in it, published or not, can supply members."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import msgspec
import numpy as np

from shardtts.building.jobs import Slot, Stored
from shardtts.building.output.destination import content_files
from shardtts.building.transaction import Build
from shardtts.errors import DamageError, MissingFileError
from shardtts.format import names
from shardtts.format.hashing import hash_text
from shardtts.format.index import AnyIndex, Record, Reject, read_hash_ranges, read_index, read_index_summary
from shardtts.reasons import Kind, Reason
from shardtts.storage import Store
from shardtts.storage.spill import Spill, as_key, open_spill

IsUseful = Callable[[str], bool]  # Of an index's name: whether it may hold something that the job can reuse.
Hashes = tuple[int, int]  # The lowest and the highest.
BlocksOf = Callable[[str, Hashes], Hashes]  # From an index's name and its ids' hashes, those that its blocks may have.

ALL_HASHES = (0, 2**64 - 1)


@dataclass
class Known:
    """All that earlier work knows of one id."""

    decoded: dict[str, Record] = field(default_factory=dict)  # By the source's fingerprint.
    stored: dict[str, Stored] = field(default_factory=dict)  # By the member's.
    rejected: dict[str, Reason] = field(default_factory=dict)  # By what the member's would have been.


class EarlierWork:
    """Finds what finished tars hold for a job. No index is read before it is needed, or searched more than once."""

    def __init__(
        self, spill: Spill, build: Build, slots: Sequence[Slot], is_useful: IsUseful, blocks_of: BlocksOf | None
    ) -> None:
        self._spill = spill
        self._store = build.store
        self._retry_rejected = build.options.retry_rejected
        self._is_part = build.options.part is not None
        self._slots = slots
        self._blocks_of = blocks_of
        self._shards = build.draft.shards if any(slot.tar for slot in slots) else []
        self._sizes = content_files(build.store)
        index_names = sorted(name for name in self._sizes if name.endswith(".idx"))
        self._to_search = [name for name in index_names if name in build.runner.written or is_useful(name)]
        self._tars: list[str] | None = None  # Of the indexes that were searched.
        published = build.base.file_sizes() if build.base else {}
        self._by_slot: dict[tuple[str | None, str, int], list[str]] = {}
        for name in sorted(index_names, key=lambda name: names.tar_of(name) not in published):  # The likeliest first.
            place = (names.layer_of(name), names.split_of(name), names.shard_number(name))
            self._by_slot.setdefault(place, []).append(name)

    def finished(self, layer: str | None, slot: Slot, plan: str) -> str | None:
        """The name of the index of a whole tar that was built to this plan, unless its rejects deserve another try."""
        for name in self._by_slot.get((layer, slot.split, slot.number), ()):
            index = self._if_whole(read_index_summary, name)
            if index and index.plan == plan and not any(map(self._deserves_retry, index.rejects)):
                return name
        return None

    def of_ids(self, ids: Iterable[str]) -> dict[str, Known]:
        if self._tars is None:
            self._tars = self._search_indexes()
        if not self._tars:
            return dict.fromkeys(ids, Known())
        found = {utterance_id: Known() for utterance_id in ids}
        query = "SELECT tar, is_reject, data FROM entries WHERE key = ? ORDER BY rowid"
        for utterance_id, known in found.items():
            for tar, is_reject, data in self._spill.execute(query, (as_key(hash_text(utterance_id)),)):
                entry = _REJECT.decode(data) if is_reject else _RECORD.decode(data)
                if entry.id == utterance_id:  # Hashes can collide.
                    _learn(known, self._tars[tar], entry)
        return found

    def _deserves_retry(self, reject: Reject) -> bool:
        return self._retry_rejected or reject.reason.kind in (Kind.OUT_OF_MEMORY, Kind.NOT_MADE_AGAIN)

    def _if_whole(self, read: Callable[[Store, str], AnyIndex], name: str) -> AnyIndex | None:
        """The index, or None unless both it and its tar are whole. Its shard is then simply built again."""
        with suppress(DamageError, MissingFileError):
            index = read(self._store, name)
            if name == names.index_name(index.tar) and self._sizes.get(index.tar, 0) == index.tar_bytes:
                return index
        return None

    def _search_indexes(self) -> list[str]:
        """Copy what they hold into the spill, by id. Returns their tars."""
        self._spill.execute("CREATE TABLE entries (key INTEGER, tar INTEGER, is_reject INTEGER, data BLOB)")
        tars: list[str] = []
        encode = msgspec.msgpack.Encoder().encode
        index_names = self._overlapping() if self._is_part else self._to_search
        for index in filter(None, (self._if_whole(read_index, name) for name in index_names)):
            records = [msgspec.structs.replace(record, text="", labels={}, clip=b"") for record in index.records]
            entries: list[Record | Reject] = [*records, *(reject for reject in index.rejects if reject.fingerprint)]
            self._spill.executemany(
                "INSERT INTO entries VALUES (?, ?, ?, ?)",
                ((as_key(hash_text(each.id)), len(tars), isinstance(each, Reject), encode(each)) for each in entries),
            )
            tars.append(index.tar)
        self._spill.execute("CREATE INDEX entries_by_key ON entries (key)")
        return tars

    def _overlapping(self) -> Iterator[str]:
        """The indexes that may hold ids of this part's slots.

        A thousand parts could not each read every index, but each can read the few bytes that give its hashes.
        """
        own_numbers = {slot.number for slot in self._slots}
        shards = {(shard.split, names.shard_number(shard.path)): names.index_name(shard.path) for shard in self._shards}
        wanted = [name for name in (*self._to_search, *shards.values()) if name in self._sizes]
        ranges = read_hash_ranges(self._store, {name: self._sizes[name] for name in wanted})
        own = [slot.hashes or ranges.get(names.index_name(slot.tar)) for slot in self._slots]
        lowest, highest = np.array([hashes for hashes in own if hashes], np.uint64).reshape(-1, 2).T
        for name in self._to_search:
            number, hashes = names.shard_number(name), ranges.get(name)
            hashes_of_its_shard = ranges.get(shards.get((names.split_of(name), number), ""))
            if number in own_numbers:  # An index of format 1 does not give its hashes.
                yield name
            elif hashes and hashes != hashes_of_its_shard:  # With the same hashes, it belongs to that other shard.
                first, last = self._blocks_of(name, hashes) if self._blocks_of else hashes
                if np.any((lowest <= last) & (first <= highest)):
                    yield name


_RECORD, _REJECT = msgspec.msgpack.Decoder(Record), msgspec.msgpack.Decoder(Reject)


def _learn(known: Known, tar: str, entry: Record | Reject) -> None:
    if isinstance(entry, Reject):
        known.rejected[entry.fingerprint] = entry.reason
        return
    known.decoded[entry.source] = entry
    for member in entry.members.values():
        if member.fingerprint:
            known.stored[member.fingerprint] = Stored(tar, member)


@contextmanager
def open_earlier_work(
    build: Build, slots: Sequence[Slot], is_useful: IsUseful, blocks_of: BlocksOf | None = None
) -> Iterator[EarlierWork]:
    with open_spill() as spill:
        yield EarlierWork(spill, build, slots, is_useful, blocks_of)
