"""A corpus as a user names it."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

from shardtts.corpus.layouts import open_corpus
from shardtts.corpus.utterance import LeftOut, Utterance


@dataclass(frozen=True)
class Corpus:
    """A folder or listing, with what cannot be told from it. `shardtts pack --help` explains the arguments."""

    path: str | os.PathLike[str]
    _: KW_ONLY
    layout: str | None = None
    encoding: str | None = None
    columns: Sequence[str] | None = None


CorpusSource = str | os.PathLike[str] | Corpus | Iterable[Utterance]


def read_rows(source: CorpusSource, notify: Callable[[str], None]) -> Iterator[Utterance | LeftOut]:
    corpus = Corpus(source) if isinstance(source, str | os.PathLike) else source
    if not isinstance(corpus, Corpus):
        return iter(corpus)
    opened = open_corpus(Path(os.path.expanduser(corpus.path)), corpus.layout, corpus.encoding, corpus.columns)
    notify(f"read {opened}")
    return iter(opened)
