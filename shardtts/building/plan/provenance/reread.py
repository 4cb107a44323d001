"""A dataset's remembered sources, read again as one corpus."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from msgspec.structs import replace

from shardtts.building.plan.imported_codes import CodesImport
from shardtts.building.plan.intake import take_in
from shardtts.building.plan.provenance.remembered import corpus_of, remembered, source_read_in
from shardtts.building.plan.rows import Choose, Rows
from shardtts.building.plan.sources import clip_of, is_still_there, remember_clip
from shardtts.corpus.combine import CorpusContext
from shardtts.corpus.layouts.archives import Catalogs
from shardtts.corpus.source import Corpus
from shardtts.corpus.utterance import Row, Utterance
from shardtts.errors import CorpusError, UsageError
from shardtts.format.hashing import checksum
from shardtts.format.manifest import Home, RememberedCorpus, Source
from shardtts.reading.packed import Packed
from shardtts.reading.records import index_of
from shardtts.storage.origins import Command, shown
from shardtts.storage.spill import open_spill

_SHARDS_REMEMBERED = 256
_ADVICE = (
    "Nothing was changed. If it has moved, give its place after the dataset; "
    "to go on without it, or with other flags, use `pack`"
)


class Rereading:
    """Reads a dataset's sources. `given` are where they are now, or the source of a dataset that remembers none."""

    def __init__(self, packed: Packed, given: Sequence[Corpus], allow_commands: bool, catalogs: Catalogs) -> None:
        self.sources: list[Source] = []  # As they were found.
        self._packed = packed
        self._catalogs = catalogs
        self._codes = CodesImport.of_manifest(packed.manifest)
        self._plans = list(_corpora_to_read(packed, given, allow_commands))

    @contextmanager
    def rows(self, notify: Callable[[str], None]) -> Iterator[Rows]:
        if len(self._plans) == 1:
            with self._take_in(*self._plans[0], notify) as rows:
                yield rows
            return

        def of_each() -> Iterator[Row]:
            for corpora, context in self._plans:
                with self._take_in(corpora, context, notify) as rows:
                    yield from rows

        with open_spill() as spill:
            yield Rows(spill, of_each(), _preferring_packed_clips(self._packed))

    @contextmanager
    def _take_in(self, corpora: list[Corpus], context: CorpusContext, notify: Callable[[str], None]) -> Iterator[Rows]:
        with ExitStack() as stack:
            try:
                rows = stack.enter_context(take_in(corpora, notify, context, self._codes, self._catalogs))
                _require_all_there(context, rows)
            except (CorpusError, UsageError) as error:
                problem = f"cannot read the source {shown(corpora[0].path)}: {error}. {_ADVICE}"
                raise (UsageError if isinstance(error, UsageError) else CorpusError)(problem) from None
            source = source_read_in(context)
            if source is None:
                raise UsageError(f"{shown(corpora[0].path)!r} cannot be remembered, as a path is not UTF-8; use `pack`")
            self.sources.append(source)
            yield rows


def _corpora_to_read(
    packed: Packed, given: Sequence[Corpus], allow_commands: bool
) -> Iterator[tuple[list[Corpus], CorpusContext]]:
    sources, url = packed.manifest.provenance.sources, packed.store.url()
    paths = [corpus.path for source in sources for corpus in source.corpora]
    if not sources and not given:
        raise UsageError(
            f"{url} remembers no source, as it was packed by shardtts 0.1 or from a program's utterances; "
            "give its corpus after it this once, with the flags that describe that corpus"
        )
    may_run = allow_commands or any(corpus.allow_commands for corpus in given)
    if not sources:
        yield [dataclasses.replace(corpus, allow_commands=may_run) for corpus in given], CorpusContext()
    elif given and len(given) != len(paths):
        raise UsageError(
            f"{url} has {len(paths)} sources, so give where each is now, in this order: {', '.join(paths)}. "
            "`pack --append` adds one"
        )
    places = iter(given)
    for source in sources:
        if given:
            source = _moved(source, [next(places) for _ in source.corpora])
        corpora = [corpus_of(corpus, allow_commands=may_run) for corpus in source.corpora]
        yield corpora, CorpusContext(source.has_train, source.homes)


def _moved(source: Source, places: list[Corpus]) -> Source:
    """The source at its new places. Flags that are given with a place go over the remembered ones."""
    corpora = [
        RememberedCorpus(new.path, old.flags | new.flags)
        for old, new in zip(source.corpora, map(remembered, places), strict=True)
    ]
    moves = {old.path: new.path for old, new in zip(source.corpora, corpora, strict=True)}
    return replace(source, corpora=tuple(corpora), homes=tuple(_moved_home(home, moves) for home in source.homes))


def _moved_home(home: Home, moves: dict[str, str]) -> Home:
    for old, new in sorted(moves.items(), key=lambda move: -len(move[0])):
        if f"{home.folder}/".startswith(f"{old}/"):
            return replace(home, folder=new + home.folder.removeprefix(old))
        if old.startswith(f"{home.folder}/"):  # The path of a listing, or of a split's folder.
            depth = old.removeprefix(home.folder).count("/")
            return replace(home, folder=new.rsplit("/", depth)[0])
    return home


def _require_all_there(context: CorpusContext, rows: Rows) -> None:
    """Refuse a source that looks like an unmounted disk: an empty folder, or a listing without its audio."""
    found = {home.prefix for home in context.homes}
    for home in context.earlier_homes:
        if home.prefix not in found:
            is_there = any(other.folder == home.folder for other in context.homes)
            raise CorpusError(f"{home.folder} {'would get other ids' if is_there else 'holds no corpus any more'}")
    clips = map(clip_of, rows.all)
    if not any(isinstance(clip.origin, Command | None) or is_still_there(clip) for clip in clips):
        first = next(rows.left_out(), None)
        raise CorpusError(f"{first.source}: {first.reason}" if first else "none of the audio that it lists is there")


def _preferring_packed_clips(packed: Packed) -> Choose:
    """Of the rows that share an id, choose the one that the dataset has, which need not be the first."""

    @functools.lru_cache(_SHARDS_REMEMBERED)
    def clips_in(position: int) -> dict[str, int]:
        records = index_of(packed.store, packed.manifest.shards[position].path).records
        return {record.id: checksum(record.clip) for record in records}

    def choose(namesakes: list[Utterance]) -> Utterance:
        clips = [checksum(remember_clip(clip_of(utterance))) for utterance in namesakes]
        if len(set(clips)) > 1:
            for position in packed.shards_of(packed.rows_of([namesakes[0].id])).tolist():
                clip = clips_in(position)[namesakes[0].id]
                if clip in clips:
                    return namesakes[clips.index(clip)]
        return namesakes[0]

    return choose
