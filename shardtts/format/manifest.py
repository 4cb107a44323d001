"""manifest.json: the one file that says what a dataset is."""

import json
from collections.abc import Sequence
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from shardtts.errors import DamageError, Error, MissingFileError
from shardtts.format import legacy, names
from shardtts.format.hashing import hex_checksum
from shardtts.format.moments import Statistics
from shardtts.storage import Store

FORMAT_NAME = "shardtts"
FORMAT_VERSION = 1

# Only these forms are accepted, so a manifest cannot point outside its dataset.
TarPath = Annotated[str, Meta(pattern=rf"\A{names.TAR_PATTERN}\Z")]
TablePath = Annotated[str, Meta(pattern=rf"\A{names.TABLE_PATTERN}\Z")]
FieldName = Annotated[str, Meta(pattern=rf"\A{names.FIELD_PATTERN}\Z")]


class NotADatasetError(Error):
    """A location has no manifest of shardtts."""


class CodebookFile(Struct, frozen=True):
    path: Annotated[str, Meta(pattern=rf"\A{names.CODEBOOK_PATTERN}\Z")]
    bytes: int


class FieldSpec(Struct, frozen=True, omit_defaults=True):
    """How a field is stored and what it was made from: enough to tell if it is stale without its code."""

    suffix: str | None  # Of its members. None: derived at load time.
    fingerprint: str
    utterance_inputs: tuple[str, ...]  # What it reads of each utterance, through other fields too.
    recipe_inputs: dict[str, str]  # Fingerprints of the shared settings and the fields that it rests on.
    classes: int | None = None  # If its values are codes, how many there are.
    codebook: CodebookFile | None = None


class Vocabulary(Struct, frozen=True):
    symbols: tuple[str, ...]
    pad_id: int
    blank_id: int | None


class TableFile(Struct, frozen=True):
    path: TablePath
    bytes: int
    header_bytes: int


class TarFile(Struct, frozen=True):
    path: TarPath
    bytes: int
    utterances: int
    samples: int


class Shard(TarFile, frozen=True):
    split: str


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


class Layer(Struct, frozen=True):
    """One more field for the shards: `tars` runs parallel to `Manifest.shards`."""

    table: TableFile
    tars: list[TarFile]
    statistics: dict[str, Statistics]
    rejected: dict[str, Tally]
    warnings: dict[str, Tally]


class Manifest(Struct, frozen=True, kw_only=True):
    format: str = FORMAT_NAME
    format_version: int = FORMAT_VERSION
    sample_rate: Annotated[int, Meta(gt=0)]
    splits: dict[str, Split]
    fields: dict[FieldName, FieldSpec]
    recipe: dict[str, Any]
    vocabularies: dict[str, Vocabulary]
    speakers: dict[str, int]
    languages: dict[str, int]
    statistics: dict[str, Statistics]
    rejected: dict[str, Tally]
    warnings: dict[str, Tally]
    table: TableFile
    shards: list[Shard]
    layers: dict[FieldName, Layer]

    @property
    def utterances(self) -> int:
        return sum(shard.utterances for shard in self.shards)

    def tars(self, layer: str | None) -> Sequence[TarFile]:
        return self.shards if layer is None else self.layers[layer].tars

    def codebooks(self) -> list[CodebookFile]:
        return [spec.codebook for spec in self.fields.values() if spec.codebook]

    def file_sizes(self) -> dict[str, int]:
        """Every tar, table and codebook that readers rely on."""
        files: list[TarFile | TableFile | CodebookFile] = [self.table, *self.shards, *self.codebooks()]
        for layer in self.layers.values():
            files += [layer.table, *layer.tars]
        return {file.path: file.bytes for file in files}

    def to_bytes(self) -> bytes:
        content = json.loads(msgspec.json.encode(self))
        return json.dumps({**content, "checksum": _checksum(content)}, ensure_ascii=False, indent=1).encode() + b"\n"


def _checksum(content: dict[str, Any]) -> str:
    """Of the values rather than the text, so that other line ends or indentation do no harm."""
    values = {key: value for key, value in content.items() if key != "checksum"}
    return hex_checksum(json.dumps(values, sort_keys=True, separators=(",", ":")).encode())


def read_manifest(store: Store) -> Manifest:
    url = store.url(names.MANIFEST)
    try:
        content = json.loads(store.read_shared(names.MANIFEST))
    except MissingFileError:
        raise NotADatasetError(f"no dataset at {store.url()}: it has no {names.MANIFEST}; `pack` makes one") from None
    except ValueError as error:
        raise DamageError(f"{url} is not valid JSON: {error}") from None
    if not isinstance(content, dict) or content.get("format") != FORMAT_NAME:
        raise NotADatasetError(f"no dataset at {store.url()}: shardtts did not write its {names.MANIFEST}")
    version = content.get("format_version")
    if version != FORMAT_VERSION:
        raise Error(f"{url} has format version {version!r}, and this shardtts reads {FORMAT_VERSION}; upgrade shardtts")
    try:
        manifest = msgspec.convert(content, Manifest)
    except msgspec.ValidationError as error:
        problem = str(error)
        if "matching regex" in problem:
            place = problem.rpartition(" - ")[2]
            problem = f"the name {place} is not one that this shardtts writes, and could lead outside the dataset"
        raise DamageError(f"{url} is refused: {problem}") from None
    for name, layer in manifest.layers.items():
        if name not in manifest.fields or len(layer.tars) != len(manifest.shards):
            raise DamageError(f"{url} is refused: layer {name!r} does not match the fields and shards")
    if content.get("checksum") != _checksum(content):
        raise DamageError(f"{url} fails its checksum: it was edited or damaged")
    legacy.migrate_manifest(manifest)
    return manifest
