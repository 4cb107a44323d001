"""The command that a version records. It is for people to read, and is never run."""

import itertools
import json
import os
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from shardtts.building.plan.provenance.remembered import given_flags
from shardtts.corpus.source import Corpus, CorpusSource
from shardtts.recipes.recipe import RecipeSource
from shardtts.storage.origins import shown

_LONGEST_WORD = 200
_CORPORA_SHOWN = 8


def describe_command(name: str, /, *words: object, overrides: Mapping[str, Any] | None = None, **flags: Any) -> str:
    """A command as it would be typed, without the dataset. Flags that are None or False are left out."""
    spelt = [name, *map(_spelt, words)]
    for flag, value in flags.items():
        if value is True:
            spelt.append(f"--{flag}")
        elif value is not None and value is not False:
            spelt += [f"--{flag}", _spelt(value)]
    for key, value in (overrides or {}).items():
        spelt += [f"--{key}", _spelt(value)]
    return " ".join(spelt).encode(errors="backslashreplace").decode()  # A path need not be UTF-8.


def describe_corpus(source: CorpusSource) -> tuple[list[object], dict[str, Any]]:
    """The paths of the corpora, and the flags of the first. Utterances from a program have neither."""
    given = source if isinstance(source, Sequence) and not isinstance(source, str) else [source]
    named = [
        item for item in itertools.islice(given, _CORPORA_SHOWN + 1) if isinstance(item, str | os.PathLike | Corpus)
    ]
    corpora = [item if isinstance(item, Corpus) else Corpus(item) for item in named]
    if not corpora:
        return ["UTTERANCES"], {}
    paths: list[object] = [corpus.path for corpus in corpora[:_CORPORA_SHOWN]]
    if len(corpora) > _CORPORA_SHOWN:
        paths.append("...")
    return paths, given_flags(corpora[0])


def describe_recipe(recipe: RecipeSource) -> str:
    """A built-in name, or a file's own name."""
    return os.path.basename(recipe).encode(errors="backslashreplace").decode()


def _spelt(value: object) -> str:
    if isinstance(value, str | os.PathLike):
        text = shown(os.fspath(value))  # A URL loses its credentials.
    elif isinstance(value, list | tuple) and value and all(isinstance(item, str) for item in value):
        text = ",".join(value)
    else:
        text = json.dumps(value, ensure_ascii=False, default=str)
    return shlex.quote(text if len(text) <= _LONGEST_WORD else f"{text[:_LONGEST_WORD]}...")
