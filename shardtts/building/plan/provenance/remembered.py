"""A corpus as a dataset remembers it: so that it can be read again from anywhere, with no secret and no command."""

import dataclasses
import os
from typing import Any

import msgspec

from shardtts.building.plan.provenance.remembered_filters import filters_as_flags, with_filters_restored
from shardtts.building.plan.repacking.dataset_corpus import DatasetCorpus
from shardtts.corpus.combine import CorpusContext
from shardtts.corpus.source import Corpus
from shardtts.errors import Error
from shardtts.format.manifest import RememberedCorpus, Source
from shardtts.storage.files import is_url
from shardtts.storage.origins import shown

_PATH_FLAGS = ("audio_root", "exclude")


def given_flags(corpus: Corpus) -> dict[str, Any]:
    """The corpus's flags that are not at their defaults."""
    values = {field: getattr(corpus, field.name) for field in dataclasses.fields(Corpus) if field.kw_only}
    return {field.name: value for field, value in values.items() if value != field.default}


def source_read_in(context: CorpusContext) -> Source | None:
    """What to remember of the corpora that were read. None if a program gave the rows, or a path is not UTF-8."""
    if not context.corpora:
        return None
    source = Source(tuple(map(remembered, context.corpora)), tuple(context.homes), context.has_train)
    try:
        return msgspec.json.decode(msgspec.json.encode(source), type=Source)  # As it will be when a manifest is read.
    except UnicodeEncodeError:
        return None


def corpus_of(stored: RememberedCorpus, *, allow_commands: bool) -> Corpus:
    flags: dict[str, Any] = stored.flags | {"allow_commands": allow_commands}
    try:
        flags = with_filters_restored(flags)
        kind = DatasetCorpus if stored.audio or "filters" in flags else Corpus
        return kind(stored.path, **flags)
    except TypeError as error:
        raise Error(f"{stored.path} was packed with a flag that is unknown ({error}); upgrade shardtts") from None


def absolute(path: str | os.PathLike[str]) -> str:
    location = os.fspath(path)
    if is_url(location):
        return shown(location)
    return os.path.abspath(os.path.expanduser(location.removeprefix("file://")))


def remembered(corpus: Corpus) -> RememberedCorpus:
    flags = given_flags(corpus)
    flags.pop("allow_commands", None)
    paths = {flag: absolute(flags[flag]) for flag in _PATH_FLAGS if flag in flags}
    if isinstance(corpus, DatasetCorpus):
        flags |= filters_as_flags(corpus.filters, absolute)
        return RememberedCorpus(absolute(corpus.path), flags | paths, corpus.audio_history)
    return RememberedCorpus(absolute(corpus.path), flags | paths)
