"""What `pack_corpus` and `extract_field` share: how they take a corpus and what they return."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from shardtts.corpus.layouts import open_corpus
from shardtts.corpus.utterance import LeftOut, Utterance
from shardtts.errors import require

CorpusSource = str | os.PathLike[str] | Iterable[Utterance]

DEFAULT_SHARD_HOURS = 4.0
DEFAULT_MAX_REJECTED = 0.1


@dataclass(frozen=True, kw_only=True)
class BuildResult:
    utterances: int
    """How many were kept."""
    rejected: dict[str, int]
    """How many were left out, by kind of reason."""
    computed: dict[str, int]
    """How many values of each field were computed rather than reused; for `audio`, how many files were decoded."""
    notices: list[str]
    """What the user should know, such as layers that were dropped."""


def check_run_options(workers: int | None, max_rejected: float) -> None:
    require(workers is None or workers >= 0, "workers", workers, "0 or more")
    require(0 <= max_rejected <= 1, "max_rejected", max_rejected, "a share from 0 to 1")


def corpus_rows(
    corpus: CorpusSource,
    layout: str | None,
    encoding: str | None,
    columns: Sequence[str] | None,
    notify: Callable[[str], None],
) -> Iterable[Utterance | LeftOut]:
    if not isinstance(corpus, str | os.PathLike):
        return corpus
    opened = open_corpus(Path(os.path.expanduser(corpus)), layout, encoding, columns)
    notify(f"read {opened}")
    return opened
