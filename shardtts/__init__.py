"""Speech corpora to WebDataset shards, and shards to text-to-speech training batches."""

import importlib
from typing import TYPE_CHECKING, Any

from shardtts.errors import DamageError, Error, Rejected, StorageError, UsageError
from shardtts.version import __version__ as __version__

if TYPE_CHECKING:
    from shardtts.building.commands.add_field import add_field
    from shardtts.building.commands.edit import edit
    from shardtts.building.commands.pack import pack_corpus
    from shardtts.building.commands.precompute import precompute_field
    from shardtts.building.commands.score import score
    from shardtts.building.commands.update import update
    from shardtts.corpus.source import Corpus
    from shardtts.corpus.utterance import Utterance
    from shardtts.exporting.export import export
    from shardtts.fields.base import Field, register_field
    from shardtts.loading.augment import Augment
    from shardtts.loading.balancing import Balance
    from shardtts.loading.collate import Collate
    from shardtts.loading.dataset import Dataset
    from shardtts.loading.loader import Loader
    from shardtts.loading.prompts import Prompts
    from shardtts.loading.trainer import TrainerMixin
    from shardtts.maintenance.history import restore, tag, versions
    from shardtts.maintenance.remove import remove
    from shardtts.reading.filtering import Filter
    from shardtts.reading.mixing import Mix
    from shardtts.reading.tokenizer import Tokenizer
    from shardtts.segmenting.segment import segment
    from shardtts.storage import StorageOptions


__all__ = [
    "Augment",
    "Balance",
    "Collate",
    "Corpus",
    "DamageError",
    "Dataset",
    "Error",
    "Field",
    "Filter",
    "Loader",
    "Mix",
    "Prompts",
    "Rejected",
    "StorageError",
    "StorageOptions",
    "Tokenizer",
    "TrainerMixin",
    "UsageError",
    "Utterance",
    "add_field",
    "edit",
    "export",
    "pack_corpus",
    "precompute_field",
    "register_field",
    "remove",
    "restore",
    "score",
    "segment",
    "tag",
    "update",
    "versions",
]

# Imported on first use: torch alone takes two seconds, and neither --help nor packing needs it.
_HOMES = {
    "Augment": "loading.augment",
    "Balance": "loading.balancing",
    "Collate": "loading.collate",
    "Corpus": "corpus.source",
    "Dataset": "loading.dataset",
    "Field": "fields.base",
    "Filter": "reading.filtering",
    "Loader": "loading.loader",
    "Mix": "reading.mixing",
    "Prompts": "loading.prompts",
    "StorageOptions": "storage",
    "Tokenizer": "reading.tokenizer",
    "TrainerMixin": "loading.trainer",
    "Utterance": "corpus.utterance",
    "add_field": "building.commands.add_field",
    "edit": "building.commands.edit",
    "export": "exporting.export",
    "pack_corpus": "building.commands.pack",
    "precompute_field": "building.commands.precompute",
    "register_field": "fields.base",
    "remove": "maintenance.remove",
    "restore": "maintenance.history",
    "score": "building.commands.score",
    "segment": "segmenting.segment",
    "tag": "maintenance.history",
    "update": "building.commands.update",
    "versions": "maintenance.history",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'shardtts' has no attribute {name!r}")
    return getattr(importlib.import_module(f"shardtts.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
