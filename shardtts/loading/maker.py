"""Planned rows become a batch, in two stages: one waits for storage, the other keeps a CPU busy."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from shardtts.epoch.plan import Key
from shardtts.format.members import Array
from shardtts.reading.decode import Item, decode_items, for_users
from shardtts.reading.fetch import Fetched, fetch_members, stored_bytes
from shardtts.reading.mixing import Sources
from shardtts.storage import Store


class Order(NamedTuple):
    """One batch of the plan."""

    rows: Array
    key: Key
    start: int  # Its first row's position in the plan.


class Made(NamedTuple):
    batch: Any
    counts: Counter[str]  # Under the names of `Stats`.
    skipped: list[str]  # Why, for each utterance.


@dataclass(frozen=True)
class BatchMaker:
    sources: Sources
    collate: Callable[[list[Item]], Any]
    is_users_collate: bool
    skip_damaged: bool

    def __getitem__(self, order: Order) -> Made:
        """Both stages. It has this name for torch's worker processes."""
        return self.finish(order, self.fetch(order, [packed.store for packed in self.sources.packs]))

    def stored_bytes(self, order: Order) -> int:
        packs, requests = self.sources.packs, self.sources.requests
        return sum(
            stored_bytes(packs[n], rows, requests[n].members) for n, _, rows in self.sources.by_dataset(order.rows)
        )

    def fetch(self, order: Order, stores: Sequence[Store]) -> list[Fetched]:
        packs, requests = self.sources.packs, self.sources.requests
        return [
            fetch_members(packs[number], rows, requests[number].members, stores[number])
            for number, _, rows in self.sources.by_dataset(order.rows)
        ]

    def finish(self, order: Order, fetched: list[Fetched]) -> Made:
        sources = self.sources
        counts: Counter[str] = Counter()
        skipped: list[str] = []
        by_position: dict[int, Item] = {}
        for (number, positions, rows), found in zip(sources.by_dataset(order.rows), fetched, strict=True):
            members = found.members if self.skip_damaged else found.whole()
            whole = [place for place in range(len(rows)) if place not in found.damage]
            counts.update(found.counts)
            skipped += map(str, found.damage.values())
            items = decode_items(
                sources.packs[number], rows[whole], sources.requests[number], [members[p] for p in whole]
            )
            for position, item in zip(positions[whole].tolist(), items, strict=True):
                item["seed"] = (*order.key, order.start + position)
                by_position[position] = item if len(sources.packs) == 1 else self._in_common_terms(item, number)
        items = [by_position[position] for position in sorted(by_position)]
        lengths = np.array([item["num_samples"] for item in items], np.int64)
        counts.update(
            utterances=len(items), samples=int(lengths.sum()), padded_samples=len(items) * int(lengths.max(initial=0))
        )
        return Made(self.collate(list(map(for_users, items)) if self.is_users_collate else items), counts, skipped)

    def _in_common_terms(self, item: Item, number: int) -> Item:
        speaker: str = item["speaker"]
        speaker = self.sources.speaker_renames[number].get(speaker, speaker)
        ids = {"speaker_id": self.sources.speakers[speaker], "language_id": self.sources.languages[item["language"]]}
        return {**item, **ids, "speaker": speaker, "dataset": number}
