"""An opened dataset: its manifest and tables, and the questions that they answer without touching a tar."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from msgspec.structs import replace

from shardtts.audio.dsp.stft import Stft
from shardtts.audio.settings import AudioSettings
from shardtts.errors import UsageError
from shardtts.fields.base import AUDIO, FIELDS, Derivable
from shardtts.fields.kinds import unknown_field
from shardtts.fields.settings import Settings, parse_settings
from shardtts.format.index import DECODED
from shardtts.format.manifest import Manifest, Shard
from shardtts.format.members import COMMON_SUFFIXES, META, TEXT, Array, Label
from shardtts.format.names import SCORE_PREFIX
from shardtts.format.patches import HIDDEN, LABEL_PREFIX, LANGUAGE, SPEAKER, PatchTable
from shardtts.format.table import Table
from shardtts.format.tokenizer import read_tokenizer, symbols_in
from shardtts.format.versions import VersionName, read_version
from shardtts.reading.cache import MemberCache
from shardtts.reading.labels import LabelColumn, read_label
from shardtts.recipes.graph import stored_inputs
from shardtts.recipes.tables import LoaderDefaults
from shardtts.storage import Location, StorageOptions, Store, open_store
from shardtts.storage.options import options_in_force

LABELS = "labels"


@dataclass(frozen=True)
class Request:
    """Fields as a user names them, and what it takes to get them."""

    fields: tuple[str, ...]
    members: tuple[str, ...]
    derived: dict[str, Derivable]
    scores: dict[str, str]  # By the name that was asked for.


@dataclass
class EditedMetadata:
    """What overrides the metadata that a shard has for one utterance."""

    speaker: str | None = None
    language: str | None = None
    labels: dict[str, Label | None] = field(default_factory=dict)  # None: cleared.

    def applied_to(self, labels: Mapping[str, Label]) -> dict[str, Label]:
        return {name: label for name, label in sorted({**labels, **self.labels}.items()) if label is not None}


class Packed:
    """One version of a dataset, open for reading.

    A row is an utterance's position in the table: shard after shard, and by length within each. A removed utterance
    keeps its row. All answers include the edits, except those of `table` and `table_of`, which say what the tars hold.
    """

    def __init__(
        self, url: Location, options: StorageOptions | None = None, version: VersionName | None = None
    ) -> None:
        options = options or options_in_force()
        store = open_store(url, options)
        self._open(store, read_version(store, version))
        self.cache = MemberCache(options.cache_dir, options.cache_bytes) if options.cache_dir else None

    @classmethod
    def of(cls, store: Store, manifest: Manifest) -> Self:
        """Open a manifest that is at hand, such as a build's draft."""
        packed = cls.__new__(cls)
        packed._open(store, manifest)
        packed.cache = None
        return packed

    def _open(self, store: Store, manifest: Manifest) -> None:
        self.store = store
        self.manifest = manifest
        self.table = Table(store, manifest.table)
        self._layer_tables = {name: Table(store, layer.table) for name, layer in manifest.layers.items()}
        self.patches = {name: PatchTable(store, patch.table) for name, patch in manifest.patches.items()}
        self.likeness = Table(store, manifest.likeness) if manifest.likeness else None
        self.shard_starts = manifest.shard_starts()
        self.speaker_names = {number: name for name, number in manifest.speakers.items()}
        self.language_names = {number: name for name, number in manifest.languages.items()}

    def unedited(self) -> "Packed":
        """The dataset as its shards and layers hold it."""
        return Packed.of(self.store, replace(self.manifest, patches={}))

    @cached_property
    def audio(self) -> AudioSettings:
        return self.settings(AudioSettings, AUDIO)

    @cached_property
    def stft(self) -> Stft:
        return self.settings(Stft, "stft")

    @property
    def loader_defaults(self) -> LoaderDefaults:
        return self.settings(LoaderDefaults, "loader")

    @property
    def vocabularies(self) -> dict[str, list[str]]:
        return {name: list(symbols) for name, symbols in self._symbols.items()}

    @cached_property
    def _symbols(self) -> dict[str, tuple[str, ...]]:
        symbols = {name: vocabulary.symbols for name, vocabulary in self.manifest.vocabularies.items()}
        if self.manifest.tokenizer:
            symbols["tokens"] = symbols_in(read_tokenizer(self.store, self.manifest.tokenizer))
        return symbols

    @property
    def num_classes(self) -> dict[str, int]:
        return {name: spec.classes for name, spec in self.manifest.fields.items() if spec.classes}

    def settings(self, cls: type[Settings], table: str) -> Settings:
        return parse_settings(cls, self.manifest.recipe.get(table, {}), table)

    def layer_of(self, member: str) -> str | None:
        return member if member in self._layer_tables else None

    def table_of(self, member: str) -> Table:
        return self._layer_tables.get(member, self.table)

    def column(self, name: str, rows: Array | None = None) -> Array:
        """A column such as `speaker` or `tokens.length`, for these rows or all. If it has edits, it is a copy."""
        holder, _, part = name.partition(".")
        stored, patch = self.table_of(holder)[name], self.patches.get(holder)
        values = stored if rows is None else stored[rows]
        if patch is None:
            return values
        places, positions = (patch.rows, slice(None)) if rows is None else patch.find(rows)
        values = values.copy()
        values[places] = patch[part or holder][positions]
        return values

    def identity_column(self, member: str) -> str:
        """The name of the column that is equal in two rows if readers get the same value of the member."""
        return DECODED if member == AUDIO and self.manifest.has_own_files else f"{member}.checksum"

    def member_columns(self, member: str, rows: Array | None = None) -> list[Array]:
        """The offsets, sizes and checksums of a member, for these rows or all."""
        return [self.column(f"{member}.{part}", rows) for part in ("offset", "size", "checksum")]

    def tars_of(self, member: str, rows: Array) -> list[str]:
        """The tar that holds the member of each row, if the row has it."""
        tars = self.manifest.tars(self.layer_of(member))
        paths = [tars[position].path for position in self.shards_of(rows).tolist()]
        if patch := self.patches.get(member):
            places, positions = patch.find(rows)
            for place, path in zip(places.tolist(), patch.values("tar", positions), strict=True):
                paths[place] = path
        return paths

    def suffix_of(self, member: str) -> str | None:
        """The suffix of the member's files in the tars, or None if the dataset does not store it."""
        spec = self.manifest.fields.get(member)
        return spec.suffix if spec else COMMON_SUFFIXES.get(member)

    def members_of(self, layer: str | None) -> list[str]:
        names = [*COMMON_SUFFIXES, *self.manifest.fields]
        return [name for name in names if self.suffix_of(name) and self.layer_of(name) == layer]

    def shards_of(self, rows: Array) -> Array:
        return np.asarray(np.searchsorted(self.shard_starts, rows, side="right") - 1)

    def rows_in_shard(self, position: int) -> Array:
        return np.arange(self.shard_starts[position], self.shard_starts[position + 1])

    def rows_of(self, ids: Collection[str]) -> Array:
        """The rows of those ids that are here, even if they are removed."""
        rows = self.table.rows_of(ids)
        if hidden := self.patches.get(HIDDEN):
            places, positions = hidden.find(rows)
            return np.delete(rows, places[hidden["is_gone"][positions] != 0])  # Another row may have taken its id.
        return rows

    @property
    def kept(self) -> Array:
        """A new mask of the rows that readers see."""
        mask = np.ones(self.shard_starts[-1], bool)
        if hidden := self.patches.get(HIDDEN):
            mask[hidden.rows] = False
        return mask

    @property
    def removed(self) -> Array:
        """A new mask of the rows that can be brought back."""
        mask = np.zeros(self.shard_starts[-1], bool)
        if hidden := self.patches.get(HIDDEN):
            mask[hidden.rows] = hidden["is_gone"] == 0
        return mask

    def are_kept(self, rows: Array) -> Array:
        """The same as `kept[rows]`, at a cost that does not grow with the dataset."""
        mask = np.ones(len(rows), bool)
        if hidden := self.patches.get(HIDDEN):
            mask[hidden.find(rows)[0]] = False
        return mask

    def ids(self, rows: Array) -> list[str]:
        return self.table.strings("id", rows)

    def label(self, name: str) -> LabelColumn:
        return read_label(self.table, self.patches.get(LABEL_PREFIX + name), name)

    @cached_property
    def label_names(self) -> list[str]:
        """The names of the labels, without any that was cleared in every row."""
        edited = [name.removeprefix(LABEL_PREFIX) for name in self.patches if name.startswith(LABEL_PREFIX)]
        with_gaps = [name for name in edited if "absent" in self.patches[LABEL_PREFIX + name].distinct("type")]
        cleared = {name for name in with_gaps if not self.label(name).is_present.any()}
        return [name for name in dict.fromkeys([*self.table.label_names, *edited]) if name not in cleared]

    def edited_metadata(self, rows: Array) -> dict[int, EditedMetadata]:
        """The edits of those rows whose speaker, language or labels were edited, by row."""
        edited: defaultdict[int, EditedMetadata] = defaultdict(EditedMetadata)
        for name, patch in self.patches.items():
            if name in (SPEAKER, LANGUAGE):
                places, positions = patch.find(rows)
                known = self.speaker_names if name == SPEAKER else self.language_names
                for row, number in zip(rows[places].tolist(), patch[name][positions].tolist(), strict=True):
                    setattr(edited[row], name, known[number])
            elif name.startswith(LABEL_PREFIX):
                places, positions = patch.find(rows)
                for row, label in zip(rows[places].tolist(), patch.labels(positions), strict=True):
                    edited[row].labels[name.removeprefix(LABEL_PREFIX)] = label
        return dict(edited)

    def shards_in(self, split: str | None) -> list[Shard]:
        """The shards of a split. None means every split."""
        if split is not None and split not in list(self.manifest.splits):
            raise UsageError(f"{self.store.url()} has no split {split!r}; it has: {', '.join(self.manifest.splits)}")
        return [shard for shard in self.manifest.shards if split in (None, shard.split)]

    def in_split(self, split: str | None) -> Array:
        """A mask of the split's rows, without the removed ones. None means every split."""
        chosen = set(self.shards_in(split))
        mask = np.repeat([shard in chosen for shard in self.manifest.shards], np.diff(self.shard_starts))
        if hidden := self.patches.get(HIDDEN):
            mask[hidden.rows] = False
        return mask

    def may_lack(self, member: str) -> bool:
        """Whether some rows may be without the member, because a layer or an edit left them out."""
        patch = self.manifest.patches.get(member)
        return member in self._layer_tables or (patch is not None and patch.lacking > 0)

    def has(self, member: str, rows: Array | None = None) -> Array:
        """Whether each of these rows, or of all, has the member."""
        return np.asarray(self.column(f"{member}.offset", rows) != 0)

    def count_lacking(self, member: str) -> int:
        """How many of the rows that readers see are without the member."""
        return int(np.count_nonzero(self.kept & ~self.has(member))) if self.may_lack(member) else 0

    def patched_shards(self, patches: Iterable[str]) -> set[int]:
        """The positions of the shards in which any of these patches overrides a row."""
        rows = (self.patches[name].rows for name in patches if name in self.patches)
        return {position for some in rows for position in np.unique(self.shards_of(some)).tolist()}

    @cached_property
    def edited_shards(self) -> set[int]:
        """The positions of the shards whose own tars hold something else than readers get."""
        return self.patched_shards(self.patches.keys() - self.manifest.layers.keys())

    def count_kept_by_shard(self) -> list[int]:
        return [int(np.count_nonzero(kept)) for kept in np.split(self.kept, self.shard_starts[1:-1])]

    def has_all(self, members: Iterable[str]) -> Array:
        """A mask of the rows that have all of these."""
        mask = np.ones(self.shard_starts[-1], bool)
        for member in filter(self.may_lack, members):
            mask &= self.has(member)
        return mask

    @cached_property
    def score_names(self) -> dict[str, str]:
        """Each score by the names that it answers to as a field. A user's own field keeps its name."""
        scores = self.manifest.scores
        plain = {score: score for score in scores if score not in self.manifest.fields}
        return plain | {SCORE_PREFIX + score: score for score in scores}

    def request(self, fields: list[str]) -> Request:
        """Work out what must be read and derived for these fields. One that cannot be had is an error."""
        members: list[str] = []
        derived: dict[str, Derivable] = {}
        scores: dict[str, str] = {}
        for name in fields:
            if name == LABELS:
                members.append(META)
            elif name != META and self.suffix_of(name):
                members.append(name)
            elif name in self.score_names:
                scores[name] = self.score_names[name]
                members.append(self.manifest.scores[scores[name]])
            else:
                derived[name] = self._derivation(name)
                members += stored_inputs(derived[name])
        return Request(tuple(dict.fromkeys(fields)), tuple(dict.fromkeys(members)), derived, scores)

    def _derivation(self, name: str) -> Derivable:
        cls = FIELDS.get(name)
        has = f"it has {', '.join(self.manifest.fields)}"
        if name == AUDIO:
            raise UsageError(f"{self.store.url()} has no audio ({has}); pack again with it")
        if cls is None:
            raise unknown_field("field", name, {TEXT, LABELS, *self.manifest.fields, *self.manifest.scores, *FIELDS})
        if not issubclass(cls, Derivable) or (cls.must_be_listed and name not in self.manifest.fields):
            raise UsageError(f"{self.store.url()} has no {name} ({has}); add it with its tool, or pack again with it")
        derivable = self.settings(cls, name)
        for needed in stored_inputs(derivable):
            if not self.suffix_of(needed):
                raise UsageError(f"{self.store.url()} has no {name}, and no {needed} to derive it from ({has})")
        return derivable
