"""The dataset is its own cache: every finished tar in it, published or not, can supply members."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from shardtts.building.jobs import Stored
from shardtts.building.output.destination import content_files
from shardtts.errors import DamageError
from shardtts.format import names
from shardtts.format.hashing import hash_text
from shardtts.format.index import Record, read_index
from shardtts.reasons import Kind, Reason
from shardtts.storage import Store

_INDEXES_IN_MEMORY = 16


@dataclass
class EarlierWork:
    """All that is known of one id."""

    decoded: dict[str, Record] = field(default_factory=dict)  # By the source's fingerprint.
    stored: dict[str, Stored] = field(default_factory=dict)
    rejected: dict[str, Reason] = field(default_factory=dict)


class _Span(NamedTuple):
    """A shard is a range of id hashes, so only the few indexes that overlap it can know its utterances."""

    index_name: str
    lowest: int
    highest: int


class Cache:
    def __init__(self, store: Store, retry_rejected: bool, owns: Callable[[int], bool]) -> None:
        """`owns` says which shard numbers matter. With a thousand parts, none could read every index."""
        self._read = functools.lru_cache(_INDEXES_IN_MEMORY)(functools.partial(read_index, store))
        self._finished: dict[str, str] = {}
        self._spans: list[_Span] = []
        self.layers: set[str] = set()
        sizes = content_files(store)
        for name in sorted(name for name in sizes if name.endswith(".idx") and owns(names.shard_number(name))):
            try:
                index = self._read(name)
            except DamageError:
                continue  # Its shard is simply built again.
            ids = [record.id for record in index.records] + [reject.id for reject in index.rejects]
            hashes = list(map(hash_text, ids))
            if hashes and name == names.index_name(index.tar) and sizes.get(index.tar, 0) == index.tar_bytes:
                if not any(retry_rejected or reject.reason.kind == Kind.OUT_OF_MEMORY for reject in index.rejects):
                    self._finished[index.plan] = name
                self._spans.append(_Span(name, min(hashes), max(hashes)))
                self.layers.update(name.split("/")[1:-1])

    def finished(self, plan: str) -> str | None:
        """The name of the index of a whole tar that was built to this plan."""
        return self._finished.get(plan)

    def earlier_work(self, ids: Iterable[str]) -> dict[str, EarlierWork]:
        found = {utterance_id: EarlierWork() for utterance_id in ids}
        hashes = [hash_text(utterance_id) for utterance_id in found]
        lowest, highest = min(hashes), max(hashes)
        for span in self._spans:
            if span.lowest <= highest and lowest <= span.highest:
                index = self._read(span.index_name)
                for record in index.records:
                    if work := found.get(record.id):
                        work.decoded[record.source] = record
                        fields = [member for member in record.members.values() if member.fingerprint]
                        work.stored |= {member.fingerprint: Stored(index.tar, member) for member in fields}
                for reject in index.rejects:
                    if reject.fingerprint and (work := found.get(reject.id)):
                        work.rejected[reject.fingerprint] = reject.reason
        return found
