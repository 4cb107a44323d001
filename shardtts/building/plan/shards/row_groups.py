"""Which rows of a Parquet row group are unpacked when a shard needs one of them."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from shardtts.building.jobs import ShardWork, Slot, Task
from shardtts.building.plan.rows import PLACES_IN_BLOCK, Rows
from shardtts.building.plan.shards.assign import TRAIN
from shardtts.storage.origins import ParquetCell, ParquetColumn


class SharedRowGroups:
    """A group can only be read from its start. So rows that a later shard of this run needs wait in the spool."""

    def __init__(self, rows: Rows, slots: Sequence[Slot], *, are_built_in_order: bool) -> None:
        self._rows = rows
        self._slots = slots if are_built_in_order else []
        self._lowest, self._highest = np.array([slot.hashes for slot in self._slots], np.uint64).reshape(-1, 2).T

    def with_wanted_rows(self, shard: ShardWork, position: int) -> ShardWork:
        """Tell each clip which rows of its group to unpack.

        A shard that is drawn by id is left as it is, since every shard then has rows of every group.
        """
        own = _cells_among(task.clip and task.clip.origin for task in shard.tasks)
        if shard.slot.bucket is None or not own:
            return shard
        by_group: dict[ParquetColumn, set[int]] = defaultdict(set)
        for cell in (*own, *_cells_among(self._origins_for_later(shard.slot, position))):
            by_group[cell.column].add(cell.row)
        wanted = {column: frozenset(rows) for column, rows in by_group.items()}

        def with_hint(task: Task) -> Task:
            if not (task.clip and isinstance(task.clip.origin, ParquetCell)):
                return task
            cell = task.clip.origin
            return task._replace(clip=replace(task.clip, origin=dataclasses.replace(cell, wanted=wanted[cell.column])))

        return shard._replace(tasks=list(map(with_hint, shard.tasks)))

    def _origins_for_later(self, slot: Slot, position: int) -> Iterator[object]:
        """The audio that later shards need from this slot's blocks.

        Only train leaves rows to another split. The other way round, most of the corpus would wait.
        """
        assert slot.hashes is not None
        # From the start of the slot's first block to the end of its last.
        lowest = slot.hashes[0] - slot.hashes[0] % PLACES_IN_BLOCK
        highest = slot.hashes[1] | (PLACES_IN_BLOCK - 1)
        for other in np.flatnonzero((self._lowest <= highest) & (lowest <= self._highest)).tolist():
            if other > position and slot.split in (TRAIN, self._slots[other].split):
                shared = max(lowest, int(self._lowest[other])), min(highest, int(self._highest[other]))
                yield from (row.audio for row in self._rows.in_slot(self._slots[other]._replace(hashes=shared)))


def _cells_among(origins: Iterable[object]) -> list[ParquetCell]:
    return [origin for origin in origins if isinstance(origin, ParquetCell)]
