"""The ids of a purge. They are stored before anything changes, so that a purge that was killed can be finished."""

import msgspec
from msgspec import Struct

from shardtts.building.output.destination import Destination
from shardtts.errors import DamageError, MissingFileError
from shardtts.format import names
from shardtts.storage import Store


class Doomed(Struct, frozen=True):
    ids: frozenset[str]
    aliases: frozenset[str] = frozenset()  # Other ids that the same recordings had before the current version.

    @property
    def all(self) -> frozenset[str]:
        return self.ids | self.aliases


def store_doomed(destination: Destination, doomed: Doomed) -> None:
    destination.write(names.PURGE, [msgspec.json.encode(doomed, order="sorted")])


def read_doomed(store: Store) -> Doomed | None:
    """None if no purge is unfinished."""
    try:
        return msgspec.json.decode(store.read(names.PURGE), type=Doomed)
    except MissingFileError:
        return None
    except msgspec.DecodeError:
        raise DamageError(f"{store.url(names.PURGE)} is damaged; delete it, and run that purge again") from None
