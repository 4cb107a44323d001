"""manifest.json: the one file that says what a dataset is."""

import json
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import replace

from shardtts.errors import Error
from shardtts.format import names
from shardtts.format.hashing import hex_checksum
from shardtts.format.members import SOURCE, Array
from shardtts.format.moments import Statistics

FORMAT_NAME = "shardtts"
FORMAT_VERSION = 2
# What a manifest may list in `requires` and `requires_to_write`: later additions to the format get a name here.
TOKENIZER_FEATURE = "tokenizer"
KNOWN_FEATURES = frozenset([TOKENIZER_FEATURE])

# Only these forms are accepted, so a manifest cannot point outside its dataset.
TarPath = Annotated[str, Meta(pattern=rf"\A{names.TAR_PATTERN}\Z")]
TablePath = Annotated[str, Meta(pattern=rf"\A{names.TABLE_PATTERN}\Z")]
FieldName = Annotated[str, Meta(pattern=rf"\A{names.FIELD_PATTERN}\Z")]


class NotADatasetError(Error):
    """A location has no manifest of shardtts."""


class CodebookFile(Struct, frozen=True):
    path: Annotated[str, Meta(pattern=rf"\A{names.CODEBOOK_PATTERN}\Z")]
    bytes: int


class TokenizerFile(Struct, frozen=True):
    path: Annotated[str, Meta(pattern=rf"\A{names.TOKENIZER_PATTERN}\Z")]
    bytes: int


class RejectsFile(Struct, frozen=True):
    path: Annotated[str, Meta(pattern=rf"\A{names.REJECTS_PATTERN}\Z")]
    bytes: int


class LogFile(Struct, frozen=True):
    path: Annotated[str, Meta(pattern=rf"\A{names.LOG_PATTERN}\Z")]
    bytes: int


class Axis(StrEnum):
    """What the last axis of a field's values runs along."""

    SCALAR = "scalar"  # One number for each utterance, which the table repeats.
    SAMPLES = "samples"
    FRAMES = "frames"  # Those of the spectrogram.
    TOKENS = "tokens"
    OTHER = "other"


class FieldSpec(Struct, frozen=True, omit_defaults=True):
    """How a field is stored and what it was made from: enough to tell if it is stale without its code."""

    suffix: str | None  # Of its members. None: derived at load time.
    fingerprint: str
    utterance_inputs: tuple[str, ...]  # What it reads of each utterance, through other fields too.
    recipe_inputs: dict[str, str]  # Fingerprints of the shared settings and the fields that it rests on.
    classes: int | None = None  # If its values are codes, how many there are.
    codebook: CodebookFile | None = None
    axis: Axis | None = None  # None: the field declares none.
    fitted: bool = False  # To the data, before any of its values could be computed.
    statistics: Literal["all", "positive"] | None = None  # Which of its values the manifest has statistics of.
    scores: tuple[FieldName, ...] = ()  # A name for each of its numbers. The table repeats those, as it does a scalar.
    likeness: FieldName | None = None  # The score in `Manifest.likeness`, if that compares this field's vectors.


class Vocabulary(Struct, frozen=True, omit_defaults=True):
    """The symbols that a field's values are ids of.

    Attributes:
        symbols: The symbol of each id. It is empty if `tokenizer` has them.
        pad_id: The id that batches are padded with.
        blank_id: The id of the blank that is put between symbols, or None if there is none.
        tokenizer: The dataset's copy of the Hugging Face tokenizer that made the ids, or None if none did.
    """

    symbols: tuple[str, ...]
    pad_id: int
    blank_id: int | None
    tokenizer: TokenizerFile | None = None


class TableFile(Struct, frozen=True):
    path: TablePath
    bytes: int
    header_bytes: int


class TarFile(Struct, frozen=True):
    path: TarPath
    bytes: int
    utterances: int
    samples: int


class Shard(TarFile, frozen=True, omit_defaults=True):
    split: str
    ties_by_hash: bool = False  # As in its index, so that a lost one can be made again.


class Split(Struct, frozen=True):
    utterances: int
    samples: int

    @staticmethod
    def totals(shards: list[Shard]) -> dict[str, "Split"]:
        totals: dict[str, Split] = {}
        for shard in shards:
            so_far = totals.get(shard.split, Split(0, 0))
            totals[shard.split] = Split(so_far.utterances + shard.utterances, so_far.samples + shard.samples)
        return totals


class Tally(Struct, omit_defaults=True):
    """How many utterances something happened to, and one of them."""

    count: int
    example: str
    # Those of a warning's `Reason`, as warnings are keyed by message. Rejects are keyed by kind, and need neither.
    kind: str = ""
    values: dict[str, Any] = {}


def total_of(tallies: Mapping[str, Tally]) -> int:
    return sum(tally.count for tally in tallies.values())


class Layer(Struct, frozen=True, omit_defaults=True):
    """One more field for the shards: `tars` runs parallel to `Manifest.shards`."""

    table: TableFile
    tars: list[TarFile]
    statistics: dict[str, Statistics]
    rejected: dict[str, Tally]
    warnings: dict[str, Tally]
    rejects: RejectsFile | None = None
    settings: dict[str, Any] = {}  # Tables that it was made with, where the dataset's recipe has others.
    earlier_fingerprints: tuple[str, ...] = ()  # Of its older tars, from before an append added symbols.


class Patch(Struct, frozen=True, omit_defaults=True):
    """Overrides one column, or one member, in some rows. The shards and layers keep the old values."""

    table: TableFile
    rows: int
    # Only the patch of a member has the rest.
    tars: tuple[TarFile, ...] = ()  # They hold its new values.
    lacking: int = 0  # How many of the rows have no value.
    warnings: dict[str, Tally] = {}  # Of the new values.
    withdrawn: dict[str, int] = {}  # How often each warning was given for the old values.


class Edits(Struct, frozen=True, omit_defaults=True):
    """What users have decided. Every later `pack`, append and `update` applies it to what its corpus lists."""

    log: tuple[LogFile, ...] = ()
    renamed_speakers: dict[str, str] = {}


class AudioHistory(Struct, frozen=True):
    """What a dataset's audio has been through, in it and in the datasets that it was packed from."""

    steps: tuple[str, ...]
    lowest_rate: int


class RememberedCorpus(Struct, frozen=True, omit_defaults=True):
    path: str  # Absolute, or a URL without credentials.
    flags: dict[str, Any] = {}  # Those of `Corpus` that were given, and for a dataset any conditions.
    audio: AudioHistory | None = None  # If it is a dataset.


class Home(Struct, frozen=True, omit_defaults=True):
    """A folder in which a corpus was found."""

    folder: str
    given_name: str | None = None
    prefix: str = ""  # What was put before its ids and speakers, with the slash.
    lone_subfolder: str | None = None  # If it had just one, such as "train/", whose name is then not in the ids.


class Source(Struct, frozen=True, omit_defaults=True):
    """The corpora of one `pack` or append."""

    corpora: tuple[RememberedCorpus, ...]
    homes: tuple[Home, ...] = ()
    has_train: bool = False  # Whether the dataset had a train split before them.


class Provenance(Struct, frozen=True, omit_defaults=True):
    """What `update` needs besides the recipe's tables. Nothing in it is ever run."""

    recipe: str = ""  # Its name, for people.
    sources: tuple[Source, ...] = ()
    has_all_sources: bool = False  # Not if some utterances came from a program, or were packed in format 1.
    val: float | None = None
    val_by: str = "id"
    shard_hours: float | None = None
    learnt: tuple[str, ...] = ()  # The fields whose symbols the recipe left to the corpus.


class Commit(Struct, frozen=True):
    """How a version came about. The defaults stand for a dataset of format 1."""

    number: Annotated[int, Meta(gt=0)] = 1
    time: str | None = None  # ISO 8601, in UTC.
    command: str = ""
    changes: tuple[str, ...] = ()
    lineage: str = ""  # See `Manifest.lineage`.


class Manifest(Struct, frozen=True, kw_only=True):
    """One version of a dataset. docs/format.md explains each key."""

    format: str = FORMAT_NAME
    format_version: int = FORMAT_VERSION
    requires: tuple[str, ...] = ()
    requires_to_write: tuple[str, ...] = ()  # Additions that a reader can ignore, and a writer would drop.
    version: Commit = Commit()
    sample_rate: Annotated[int, Meta(gt=0)]
    splits: dict[str, Split]
    fields: dict[FieldName, FieldSpec]
    recipe: dict[str, Any]
    vocabularies: dict[str, Vocabulary]
    speakers: dict[str, int]
    languages: dict[str, int]
    statistics: dict[str, Statistics]
    rejected: dict[str, Tally]
    rejects: RejectsFile | None = None  # None if there are none, and in format 1.
    warnings: dict[str, Tally]
    table: TableFile
    shards: list[Shard]
    layers: dict[FieldName, Layer]
    patches: dict[str, Patch] = {}
    likeness: TableFile | None = None
    edits: Edits = Edits()
    provenance: Provenance = Provenance()

    @property
    def utterances(self) -> int:
        """How many utterances readers see, which leaves out the removed ones."""
        return sum(split.utterances for split in self.splits.values())

    @property
    def num_rows(self) -> int:
        """How many rows the table has, with the removed utterances that the shards still hold."""
        return sum(shard.utterances for shard in self.shards)

    @property
    def lineage(self) -> str:
        """A hash of the first version's table, which all versions of a dataset and their copies share."""
        return self.version.lineage or hex_checksum(self.table.path.encode())

    @property
    def stored_fields(self) -> list[str]:
        return [name for name, spec in self.fields.items() if spec.suffix]

    @property
    def shard_fields(self) -> list[str]:
        return [name for name in self.stored_fields if name not in self.layers]

    @property
    def stored_fields_in_order(self) -> list[str]:
        """The stored fields, each after those that it is made from.

        A field rests on its inputs and on all that they rest on, so it has more `recipe_inputs` than any of them.
        """
        return sorted(self.stored_fields, key=lambda name: len(self.fields[name].recipe_inputs))

    @property
    def layers_in_order(self) -> list[str]:
        return [name for name in self.stored_fields_in_order if name in self.layers]

    @property
    def scores(self) -> dict[str, str]:
        """What `score` has made, each with the field that it comes from. A user's field may have the same name."""
        specs = {name: self.fields[name] for name in self.stored_fields_in_order}
        own = {score: name for name, spec in specs.items() for score in spec.scores}
        return own | {spec.likeness: name for name, spec in specs.items() if spec.likeness}

    @property
    def fields_without_scores(self) -> list[str]:
        return [name for name, spec in self.fields.items() if not (spec.scores or spec.likeness)]

    @property
    def has_own_files(self) -> bool:
        """Whether its audio is each clip's own file, of which readers make the samples."""
        return any(spec.suffix == SOURCE for spec in self.fields.values())

    @property
    def measured(self) -> dict[str, str]:
        """The derived fields that have statistics, by their key among the `moments` of the shards' indexes.

        Such a field leaves no trace in a tar, so an index may have been written with other settings for it.
        """
        derived = {name: spec for name, spec in self.fields.items() if spec.statistics and not spec.suffix}
        return {f"{name}.{spec.fingerprint}": name for name, spec in derived.items()}

    def shard_starts(self) -> Array:
        """Each shard's first row, and then the number of rows."""
        return np.cumsum([0, *(shard.utterances for shard in self.shards)])

    def holder(self, layer: str | None) -> "Manifest | Layer":
        """What has the table, statistics, rejects and warnings of a layer, or of the shards themselves for None."""
        return self if layer is None else self.layers[layer]

    def tars(self, layer: str | None) -> Sequence[TarFile]:
        return self.shards if layer is None else self.layers[layer].tars

    def warnings_of(self, layer: str | None) -> dict[str, Tally]:
        """The warnings of a layer, or of the shards for None, for the values as edited."""
        tallies = dict(self.holder(layer).warnings)
        members = self.shard_fields if layer is None else [layer]
        for patch in filter(None, map(self.patches.get, members)):
            for message in patch.withdrawn.keys() & tallies.keys():  # Its example may be among the corrected.
                left = tallies[message].count - patch.withdrawn[message]
                tallies[message] = replace(tallies[message], count=left, example="")
            for message, tally in patch.warnings.items():
                earlier = tallies[message].count if message in tallies else 0
                tallies[message] = replace(tally, count=earlier + tally.count)
        return {message: tally for message, tally in tallies.items() if tally.count > 0}

    def codebooks(self) -> list[CodebookFile]:
        return [spec.codebook for spec in self.fields.values() if spec.codebook]

    @property
    def tokenizer(self) -> TokenizerFile | None:
        """The stored tokenizer that `tokens` are from, if any."""
        return self.vocabularies["tokens"].tokenizer if "tokens" in self.vocabularies else None

    def file_sizes(self) -> dict[str, int]:
        """The size of every tar, table, codebook, tokenizer, list of rejects and log of edits that it names."""
        files: list[TarFile | TableFile | CodebookFile | TokenizerFile | RejectsFile | LogFile | None] = []
        files += [*self.codebooks(), self.tokenizer, self.likeness, *self.edits.log]
        for patch in self.patches.values():
            files += [patch.table, *patch.tars]
        for layer in [None, *self.layers]:
            files += [self.holder(layer).table, *self.tars(layer), self.holder(layer).rejects]
        return {file.path: file.bytes for file in files if file}

    def to_bytes(self) -> bytes:
        content = json.loads(msgspec.json.encode(self))
        content["checksum"] = checksum_of_values(content)
        return json.dumps(content, ensure_ascii=False, indent=1).encode() + b"\n"


def checksum_of_values(content: dict[str, Any]) -> str:
    """The checksum of a JSON file's values and not of its text, so other line ends or indentation do no harm."""
    values = {key: value for key, value in content.items() if key != "checksum"}
    return hex_checksum(json.dumps(values, sort_keys=True, separators=(",", ":")).encode())


def require_known_features(features: Iterable[str], context: str) -> None:
    if unknown := sorted(set(map(str, features)) - KNOWN_FEATURES):
        raise Error(f"{context} {', '.join(unknown)}, which this shardtts does not know; upgrade shardtts")
