"""An opened dataset: its manifest and tables, and the questions that they answer without touching a tar."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shardtts.audio.dsp.stft import Stft
from shardtts.errors import UsageError, unknown_name
from shardtts.fields.base import FIELDS, Derivable
from shardtts.fields.settings import LoaderDefaults, Settings, parse_settings
from shardtts.format.manifest import Shard
from shardtts.format.members import COMMON_SUFFIXES, META, TEXT, Array
from shardtts.format.table import Table
from shardtts.format.versions import VersionName, read_version
from shardtts.reading.cache import MemberCache
from shardtts.recipes.graph import stored_inputs
from shardtts.storage import Location, StorageOptions, open_store

LABELS = "labels"


@dataclass(frozen=True)
class Request:
    """Fields as a user names them, and what it takes to get them."""

    fields: tuple[str, ...]
    members: tuple[str, ...]
    derived: dict[str, Derivable]


class Packed:
    """A row is an utterance's position in the table: shard after shard, and by length within each."""

    def __init__(
        self, url: Location, options: StorageOptions | None = None, version: VersionName | None = None
    ) -> None:
        self.store = store = open_store(url, options)
        self.manifest = read_version(store, version)
        self.cache = MemberCache(options.cache_dir, options.cache_bytes) if options and options.cache_dir else None
        self.table = Table(store, self.manifest.table)
        self._layer_tables = {name: Table(store, layer.table) for name, layer in self.manifest.layers.items()}
        self.shard_starts = self.manifest.shard_starts()
        self.speaker_names = {number: name for name, number in self.manifest.speakers.items()}
        self.language_names = {number: name for name, number in self.manifest.languages.items()}

    @cached_property
    def stft(self) -> Stft:
        return self.settings(Stft, "stft")

    @property
    def loader_defaults(self) -> LoaderDefaults:
        return self.settings(LoaderDefaults, "loader")

    @property
    def vocabularies(self) -> dict[str, list[str]]:
        return {name: list(vocabulary.symbols) for name, vocabulary in self.manifest.vocabularies.items()}

    @property
    def num_classes(self) -> dict[str, int]:
        return {name: spec.classes for name, spec in self.manifest.fields.items() if spec.classes}

    def settings(self, cls: type[Settings], table: str) -> Settings:
        return parse_settings(cls, self.manifest.recipe.get(table, {}), table)

    def layer_of(self, member: str) -> str | None:
        return member if member in self._layer_tables else None

    def table_of(self, member: str) -> Table:
        return self._layer_tables.get(member, self.table)

    def member_columns(self, member: str) -> list[Array]:
        """Each row's offset, size and checksum."""
        return [self.table_of(member)[f"{member}.{column}"] for column in ("offset", "size", "checksum")]

    def suffix_of(self, member: str) -> str | None:
        """None if the dataset does not store it."""
        spec = self.manifest.fields.get(member)
        return spec.suffix if spec else COMMON_SUFFIXES.get(member)

    def members_of(self, layer: str | None) -> list[str]:
        names = [*COMMON_SUFFIXES, *self.manifest.fields]
        return [name for name in names if self.suffix_of(name) and self.layer_of(name) == layer]

    def shards_of(self, rows: Array) -> Array:
        return np.asarray(np.searchsorted(self.shard_starts, rows, side="right") - 1)

    def ids(self, rows: Array) -> list[str]:
        return self.table.strings("id", rows)

    def label(self, name: str) -> tuple[Array, list[str] | None]:
        """A column of numbers, with NaN where absent, and None; or of codes, with -1 where absent, and their texts."""
        columns = self.table.column_names
        if f"label.{name}.number" in columns:
            return self.table[f"label.{name}.number"], None
        if f"label.{name}.code" not in columns:
            return np.full(self.shard_starts[-1], np.nan), None
        count = len(self.table[f"label.{name}.values.ends"])
        return self.table[f"label.{name}.code"], self.table.strings(f"label.{name}.values", np.arange(count))

    @property
    def label_names(self) -> list[str]:
        return self.table.label_names

    def shards_in(self, split: str | None) -> list[Shard]:
        """None means every split."""
        if split is not None and split not in list(self.manifest.splits):
            raise UsageError(f"{self.store.url()} has no split {split!r}; it has: {', '.join(self.manifest.splits)}")
        return [shard for shard in self.manifest.shards if split in (None, shard.split)]

    def in_split(self, split: str | None) -> Array:
        """A mask over the rows."""
        chosen = set(self.shards_in(split))
        return np.repeat([shard in chosen for shard in self.manifest.shards], np.diff(self.shard_starts))

    def has(self, member: str, rows: Array | slice = slice(None)) -> Array:
        """Whether each row has the member. Only a layer can leave utterances out."""
        return np.asarray(self.table_of(member)[f"{member}.offset"][rows] != 0)

    def complete(self, request: Request) -> Array:
        """A mask of the rows that have all of the request."""
        mask = np.ones(self.shard_starts[-1], bool)
        for member in filter(self.layer_of, request.members):
            mask &= self.has(member)
        return mask

    def request(self, fields: list[str]) -> Request:
        members: list[str] = []
        derived: dict[str, Derivable] = {}
        for name in fields:
            if name == LABELS:
                members.append(META)
            elif name != META and self.suffix_of(name):
                members.append(name)
            else:
                derived[name] = self._derivation(name)
                members += stored_inputs(derived[name])
        return Request(tuple(dict.fromkeys(fields)), tuple(dict.fromkeys(members)), derived)

    def _derivation(self, name: str) -> Derivable:
        cls = FIELDS.get(name)
        if cls is None:
            raise unknown_name("field", name, {TEXT, LABELS, *self.manifest.fields, *FIELDS})
        has = f"it has {', '.join(self.manifest.fields)}"
        if not issubclass(cls, Derivable):
            raise UsageError(f"{self.store.url()} has no {name} ({has}); add it with its tool, or pack again with it")
        field = self.settings(cls, name)
        for needed in stored_inputs(field):
            if not self.suffix_of(needed):
                raise UsageError(f"{self.store.url()} has no {name}, and no {needed} to derive it from ({has})")
        return field
