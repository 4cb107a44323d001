"""What a purge erases. It is stored before anything changes, so that a purge that was killed can be finished."""

import msgspec
import numpy as np
from msgspec import Struct

from shardtts.building.output.destination import Destination
from shardtts.building.plan.shards.from_dataset import by_shard
from shardtts.errors import DamageError, MissingFileError
from shardtts.format import names
from shardtts.format.index import Record
from shardtts.format.members import Array
from shardtts.reading.packed import Packed
from shardtts.reading.records import shard_records
from shardtts.storage import Store

Take = tuple[str, str]  # An id, and the fingerprint of the samples that it stood for in some version.


class Doomed(Struct, frozen=True, omit_defaults=True):
    """An id need not have meant the same recording in every version, hence the two kinds of exceptions."""

    ids: frozenset[str]
    spared: frozenset[Take] = frozenset()  # Under one of the ids, a recording that the dataset keeps under another.
    aliases: frozenset[Take] = frozenset()  # Under an id that now means something else, or nothing.
    # Conditions can only be judged on the rows of a version. So with those, these go too:
    unjudged_edits: frozenset[str] = frozenset()  # the logged values of ids that no version has,
    unjudged_tars: bool = False  # and the tars of builds that were never committed, if they have other ids.

    def covers(self, record: Record) -> bool:
        take = (record.id, record.audio)
        return take in self.aliases or (record.id in self.ids and take not in self.spared)

    @property
    def all_ids(self) -> frozenset[str]:
        return self.ids.union(utterance_id for utterance_id, _ in self.aliases)

    def rows_in(self, packed: Packed) -> Array:
        """The rising rows of a version that the purge covers, with hidden ones."""
        rows = np.sort(packed.table.rows_of(self.all_ids))
        if not (self.spared or self.aliases):
            return rows
        covered = []
        for position, some in by_shard(packed, rows):
            records = shard_records(packed.unedited(), position)
            covered += [row for row in some.tolist() if self.covers(records[row])]
        return np.array(covered, np.int64)


def store_doomed(destination: Destination, doomed: Doomed) -> None:
    destination.write(names.PURGE, [msgspec.json.encode(doomed, order="sorted")])


def read_doomed(store: Store) -> Doomed | None:
    """What an unfinished purge is to erase, or None if there is no such purge."""
    try:
        return msgspec.json.decode(store.read(names.PURGE), type=Doomed)
    except MissingFileError:
        return None
    except msgspec.DecodeError:
        raise DamageError(f"{store.url(names.PURGE)} is damaged; delete it, and run that purge again") from None
