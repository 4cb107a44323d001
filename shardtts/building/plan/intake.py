"""A corpus is read once, and each of its rows is checked."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from shardtts.building.output.labels import require_few_labels
from shardtts.building.plan.imported_codes import CodesImport, require_what_is_wanted, search_for, with_checked_codes
from shardtts.building.plan.repacking.dataset_corpus import with_datasets
from shardtts.building.plan.repacking.dataset_rows import find_parts_or_dataset
from shardtts.building.plan.rows import Rows
from shardtts.corpus.combine import CorpusContext, read_rows
from shardtts.corpus.layouts.archives import Catalogs
from shardtts.corpus.source import CorpusSource
from shardtts.corpus.utterance import Row, Utterance, find_fault, source_of, with_plain_types
from shardtts.errors import CorpusError, UsageError
from shardtts.format.rejects import LeftOut
from shardtts.storage.spill import open_spill


@contextmanager
def take_in(
    corpus: CorpusSource,
    notify: Callable[[str], None],
    context: CorpusContext | None = None,
    codes: CodesImport | None = None,
    catalogs: Catalogs | None = None,
) -> Iterator[Rows]:
    """Read and check a corpus, and keep its rows in a spill for as long as they are needed."""
    context = context or CorpusContext()
    context.codes, context.catalogs = search_for(codes), catalogs
    with open_spill() as spill:
        listed = read_rows(with_datasets(corpus), notify, context, find_parts_or_dataset)
        checked = with_checked_codes(map(_checked, listed), codes, context.codes)
        rows = Rows(spill, _watching_labels(checked, notify))
        if rows.total == 0:
            raise CorpusError(f"the corpus lists no utterances{context.codes.advice()}")
        require_what_is_wanted(rows, codes, context.codes)
        yield rows


def _checked(row: object) -> Row:
    if isinstance(row, LeftOut):
        return row
    if not isinstance(row, Utterance):
        raise UsageError(f"a corpus must yield shardtts.Utterance objects, not {row!r:.80}")
    utterance = with_plain_types(row)
    fault = find_fault(utterance)
    return utterance if fault is None else LeftOut(str(utterance.id), source_of(utterance), fault)


def _watching_labels(rows: Iterable[Row], notify: Callable[[str], None]) -> Iterator[Row]:
    """Refuse too many labels, and tell of text among numbers: one n/a makes a label that no range can filter."""
    numbers_less_texts: Counter[str] = Counter()
    first_text: dict[str, Utterance] = {}
    for row in rows:
        if isinstance(row, Utterance) and row.labels:
            for name, label in row.labels.items():
                if isinstance(label, str):
                    numbers_less_texts[name] -= 1
                    first_text.setdefault(name, row)
                else:
                    numbers_less_texts[name] += 1
            require_few_labels(numbers_less_texts, row.source or f"at the utterance {row.id!r}")
        yield row
    for name, stray in first_text.items():
        if numbers_less_texts[name] > 0:
            notify(f"the label {name} is kept as text, as {source_of(stray)} has {stray.labels[name]!r:.40}")
