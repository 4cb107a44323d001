"""Telling the datasets among a command's corpora, and opening them."""

import dataclasses
import functools
import os
import re
from dataclasses import KW_ONLY, dataclass

from shardtts.audio.settings import AudioSettings
from shardtts.building.plan.imported_codes import CodesImport
from shardtts.corpus.combine import corpora_or_rows
from shardtts.corpus.layouts import archives
from shardtts.corpus.source import Corpus, CorpusSource
from shardtts.errors import MissingFileError, StorageError, UsageError, require
from shardtts.fields.base import AUDIO
from shardtts.fields.builtin.imported import CODES
from shardtts.format import legacy, names
from shardtts.format.manifest import FORMAT_NAME, AudioHistory, Manifest
from shardtts.format.versions import read_newest_copy, read_version
from shardtts.reading.conditions import Conditions
from shardtts.reading.filtering import Filter
from shardtts.reading.packed import Packed
from shardtts.recipes.axes import with_declarations
from shardtts.storage import LocalStore, Range, Store, open_store
from shardtts.storage.files import StoredFile, is_url

# Listings are called manifest.json too, and may be huge, so only the start of one is read.
_START_OF_MANIFEST = Range(names.MANIFEST, 0, 1 << 16)
_MARK = re.compile(rf'"format"\s*:\s*"{FORMAT_NAME}"'.encode())


@dataclass(frozen=True)
class DatasetCorpus(Corpus):
    """A packed dataset as a corpus. All of a command sees the version that was current when it was first opened."""

    _: KW_ONLY
    filters: Filter | Conditions | None = None

    @functools.cached_property
    def location(self) -> str:
        """Its path or URL in a form that any worker can open, which includes any credentials."""
        store = open_store(self.path)
        return os.path.normpath(store.root) if isinstance(store, LocalStore) else os.fspath(self.path)

    @functools.cached_property
    def packed(self) -> Packed:
        store = open_store(self.path)
        manifest = read_version(store)
        has_imported_codes = CODES in manifest.stored_fields and CodesImport.of_manifest(manifest)
        if AUDIO not in manifest.stored_fields and not has_imported_codes:
            raise UsageError(
                f"{store.url()} holds no audio, only {', '.join(manifest.stored_fields)}, so it cannot be packed "
                "again; pack the corpus that it was made from, or `copy` it and `remove` what is not wanted"
            )
        return Packed.of(store, with_declarations(manifest) if manifest.format_version == legacy.VERSION else manifest)

    @property
    def manifest(self) -> Manifest:
        return self.packed.manifest

    @property
    def has_audio(self) -> bool:
        """Whether it stores audio. If not, it has codes that came with its own corpus."""
        return AUDIO in self.manifest.stored_fields

    @property
    def url(self) -> str:
        return self.packed.store.url()

    @functools.cached_property
    def audio(self) -> AudioSettings:
        return self.packed.audio

    @property
    def audio_history(self) -> AudioHistory:
        sources = self.manifest.provenance.sources
        earlier = [corpus.audio for source in sources for corpus in source.corpora if corpus.audio]
        steps = [*(step for history in earlier for step in history.steps), *self.audio.steps]
        rates = [self.manifest.sample_rate, *(history.lowest_rate for history in earlier)]
        return AudioHistory(tuple(dict.fromkeys(steps)), min(rates))


def with_datasets(source: CorpusSource, filters: Filter | Conditions | None = None) -> CorpusSource:
    """The corpus with each dataset as a `DatasetCorpus`. Use it in place of `source`, which may have been started."""
    require(isinstance(filters, Filter | Conditions | None), "filters", filters, "a shardtts.Filter")
    given = corpora_or_rows(source)
    if isinstance(given, list):
        given = [_recognised(corpus, filters or None) for corpus in given]
    if filters and not datasets_in(given):
        raise UsageError(
            "conditions choose among the utterances of a packed dataset, and no corpus here is one; pack first and "
            "then `remove`, or use --exclude, --limits.min_seconds and --limits.max_seconds. To name a corpus's "
            "speaker or language, the flags are --speaker and --language"
        )
    return given


def datasets_in(source: CorpusSource) -> list[DatasetCorpus]:
    """The datasets in a corpus that `with_datasets` has returned."""
    return [corpus for corpus in source if isinstance(corpus, DatasetCorpus)] if isinstance(source, list) else []


def require_other_place(source: CorpusSource, out: Store) -> None:
    for dataset in datasets_in(source):
        if _place_of(dataset.packed.store) == _place_of(out):
            raise UsageError(
                f"{out.url()} cannot be packed into itself: it would be its own source, and `clean` would then delete "
                "the audio that it was made from. Give another OUT; `extract_field`, `edit` and `remove` work in place"
            )


def _place_of(store: Store) -> str:
    return os.path.realpath(store.root) if isinstance(store, LocalStore) else store.url()


def _recognised(corpus: Corpus, filters: Filter | Conditions | None) -> Corpus:
    if isinstance(corpus, DatasetCorpus) or not _is_dataset(os.fspath(corpus.path)):
        return corpus
    flags = {field.name: getattr(corpus, field.name) for field in dataclasses.fields(Corpus)}
    return DatasetCorpus(**flags, filters=filters)


def _is_dataset(location: str) -> bool:
    """Whether a dataset is there, even one with a lost or damaged manifest: its tars must not pass for a corpus."""
    store = open_store(location)
    if isinstance(store, LocalStore):
        if not location or not os.path.isdir(store.root):
            return False
    elif archives.is_pattern(location) or archives.layout_by_name(StoredFile.at(location).name):
        return False
    try:
        if _MARK.search(store.read_ranges([_START_OF_MANIFEST])[0]):
            return True
    except MissingFileError:
        pass
    except StorageError:
        # A signed URL allows only its own file. A bucket would be listed next, so there it must be known.
        if is_url(location) and not location.startswith("http"):
            raise
    return read_newest_copy(store) is not None
