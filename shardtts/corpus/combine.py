"""One stream of rows from one corpus or several, in which no two corpora share an id or a speaker by chance."""

import dataclasses
import functools
import itertools
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from shardtts.corpus.codes import CodesSearch
from shardtts.corpus.id_lists import read_ids
from shardtts.corpus.layouts.archives import Archive, Catalogs
from shardtts.corpus.layouts.detection import find_parts
from shardtts.corpus.placing import HELD_OUT, PlacedFiles, place
from shardtts.corpus.rows import Found, Reading
from shardtts.corpus.source import Corpus, CorpusSource
from shardtts.corpus.unheeded import Unheeded
from shardtts.corpus.unused_audio import UnusedAudio
from shardtts.corpus.utterance import Row, source_of
from shardtts.errors import UsageError
from shardtts.format.manifest import Home
from shardtts.format.rejects import LeftOut
from shardtts.reasons import Kind, Reason
from shardtts.storage.origins import shown

_ONE_CORPUS = (str, os.PathLike, Corpus)
_PLACES_SHOWN = 3

Find = Callable[[Reading], list[Found]]


class _Exclusion:
    """One list of ids, which may serve several corpora."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path, self._ids = path, read_ids(path)
        self._unmet = set(self._ids)

    def apply(self, row: Row) -> Row:
        if not isinstance(row.id, str) or row.id not in self._ids:
            return row
        self._unmet.discard(row.id)
        source = row.source if isinstance(row, LeftOut) else source_of(row)
        return LeftOut(row.id, source, Reason.of(Kind.EXCLUDED, f"it is in {self._path}"))

    def __str__(self) -> str:
        met = f"excluded {len(self._ids) - len(self._unmet):,} of the {len(self._ids):,} ids in {self._path}"
        return f"{met}; the corpus lacks the others, such as {min(self._unmet)!r}" if self._unmet else met


@dataclasses.dataclass
class CorpusContext:
    """What a dataset knows that bears on reading a corpus for it, and what the reading finds out."""

    has_train: bool = False  # Then a lone test list is for testing.
    earlier_homes: Sequence[Home] = ()  # These keep their ids, whatever has been put beside them since.
    corpora: list[Corpus] = dataclasses.field(default_factory=list)  # Empty if a program gives the utterances.
    homes: list[Home] = dataclasses.field(default_factory=list)
    codes: CodesSearch = dataclasses.field(default_factory=CodesSearch)
    catalogs: Catalogs | None = None


def corpora_or_rows(source: CorpusSource) -> list[Corpus] | Iterator[Any]:
    """The corpora that `source` names, or else whatever a program gives, which should be utterances."""
    if not isinstance(source, (*_ONE_CORPUS, Iterable)):
        raise UsageError(f"the corpus must be a path, a shardtts.Corpus, a list of those or utterances: {source!r:.80}")
    items: Iterator[Any] = iter([source] if isinstance(source, _ONE_CORPUS) else source)
    first = list(itertools.islice(items, 1))
    if not (first and isinstance(first[0], _ONE_CORPUS)):
        return itertools.chain(first, items)
    return [item if isinstance(item, Corpus) else Corpus(item) for item in (*first, *items)]


def read_rows(
    source: CorpusSource,
    notify: Callable[[str], None] = lambda message: None,
    context: CorpusContext | None = None,
    find: Find = find_parts,
) -> Iterator[Row]:
    """The rows of all that `source` names. A caller's `find` may know of more layouts than this package does."""
    given = corpora_or_rows(source)
    if not isinstance(given, list):
        return given
    context = context or CorpusContext()
    context.corpora = given
    return _read_corpora(context, functools.cache(notify), find)  # Each notice once.


def _read_corpora(context: CorpusContext, notify: Callable[[str], None], find: Find) -> Iterator[Row]:
    corpora = context.corpora
    exclusions = {path: _Exclusion(path) for path in {corpus.exclude for corpus in corpora} if path is not None}
    readings = [Reading(corpus, notify, codes=context.codes, catalogs=context.catalogs) for corpus in corpora]
    homes: dict[tuple[str | None, str], list[PlacedFiles]] = {}
    placed = place([(found, reading) for reading in readings for found in find(reading)], context.has_train)
    if context.catalogs:
        context.catalogs.prepare(list(_archives_read_whole(placed)))
    unused = UnusedAudio(placed)
    for part in placed:
        homes.setdefault((part.reading.corpus.name, part.home), []).append(part)
    earlier = {(home.given_name, home.folder): home for home in context.earlier_homes}
    for (given, folder), parts in homes.items():
        home = earlier.get((given, shown(folder))) or _new_home(given, folder, homes)
        context.homes.append(home)
        name = home.prefix.removesuffix("/")
        notify(_describe([part.found for part in parts], name))
        corpus = parts[0].reading.corpus
        rows: Iterable[Row] = itertools.islice(_read_parts(parts, home, unused), corpus.limit)
        if name:
            rows = (_named(row, name) for row in rows)
        if corpus.exclude is not None:
            rows = map(exclusions[corpus.exclude].apply, rows)
        yield from rows
    unused.tell(notify)
    for exclusion in exclusions.values():
        notify(str(exclusion))


def _archives_read_whole(parts: list[PlacedFiles]) -> Iterator[Archive]:
    for part in parts:
        if part.found.archive and part.reading.corpus.limit is None:
            yield Archive(part.found.layout, part.found.archive, part.reading)


def _new_home(given: str | None, folder: str, homes: dict[tuple[str | None, str], list[PlacedFiles]]) -> Home:
    namesakes = [other for name, other in homes if name == given and other != folder]
    # A given name is enough, unless the corpus turned out to be several.
    needs_own = bool(namesakes) or (given is None and len(homes) > 1)
    own = _distinct_name(folder, namesakes) if needs_own else None
    prefix = "".join(f"{name}/" for name in (given, own) if name)
    subfolders = {part.subfolder for part in homes[given, folder]}
    lone_subfolder = subfolders.pop() if len(subfolders) == 1 else None
    return Home(shown(folder), given, prefix, lone_subfolder)


def _read_parts(parts: list[PlacedFiles], home: Home, unused: UnusedAudio) -> Iterator[Row]:
    # Tars that were renamed, as to shard-000000.tar, name no split.
    has_shard_splits = any(part.shard_split == "train" for part in parts)
    unheeded = Unheeded(parts[0].reading.notify)
    for part in sorted(parts, key=lambda part: (part.split in HELD_OUT, part.split is None)):  # For --limit.
        prefix = "" if part.subfolder == home.lone_subfolder else part.subfolder
        shard_split = part.shard_split if has_shard_splits else None
        reading = dataclasses.replace(part.reading, split=part.split, shard_split=shard_split, id_prefix=prefix)
        yield from unheeded.watch(part, unused.watch(part, part.found.read(reading)))
        for column in reading.roles.unmet.values():
            reading.notify(f"--columns names {column!r}, and {part.found.place} has no such column")


def _distinct_name(home: str, others: list[str]) -> str:
    """The folder's name, after as many of those above it as tell it from the others."""
    names = home.split("/")
    for count in range(1, len(names)):
        if all(other.split("/")[-count:] != names[-count:] for other in others):
            return "/".join(names[-count:])
    return home


def _named(row: Row, name: str) -> Row:
    if isinstance(row, LeftOut):
        return dataclasses.replace(row, id=f"{name}/{row.id}")
    if not (isinstance(row.id, str) and isinstance(row.speaker, str)):
        return row  # To be reported as it is.
    speaker, labels = sys.intern(f"{name}/{row.speaker}"), {"corpus": name, **row.labels}
    return dataclasses.replace(row, id=f"{name}/{row.id}", speaker=speaker, labels=labels)


def _describe(parts: list[Found], name: str) -> str:
    places = [part.place for part in parts]
    layouts = " and ".join(dict.fromkeys(part.layout for part in parts))
    others = dict.fromkeys(str(path) for part in parts for path in part.passed_over)
    unread = [path for path in others if path not in places]
    named = f" as {name}" if name else ""
    passed_over = f", and not {_some(unread)}" if unread else ""
    return f"read {_some(places)} ({layouts} layout){named}{passed_over}"


def _some(places: list[str]) -> str:
    first, more = ", ".join(places[:_PLACES_SHOWN]), len(places) - _PLACES_SHOWN
    return f"{first} and {more:,} more" if more > 0 else first
