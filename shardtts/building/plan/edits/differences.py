"""Where an edit differs from a dataset. Rows are compared some hundreds at a time, column by column."""

import functools
import itertools
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from shardtts.building.output.labels import require_few_labels
from shardtts.corpus.edits.cells import BadCellError, is_respelt, number_label_in
from shardtts.corpus.edits.row import EditRow, Header, id_in
from shardtts.corpus.edits.source import EditRows
from shardtts.corpus.tables.spreadsheets import from_cell
from shardtts.errors import CorpusError, unknown_name
from shardtts.format.edit_log import REMOVED, same_label
from shardtts.format.members import Label
from shardtts.format.patches import LABEL_PREFIX, SPEAKER
from shardtts.reading.edit_columns import EditColumn, EditColumns
from shardtts.reading.packed import Packed

_ROWS_AT_A_TIME = 256  # More are slower: they outlive the garbage collector's cheap passes.
_HEADERS_REMEMBERED = 1024

_OF_THE_REMOVED = "removed utterances that are no longer in the shards were not given their new values"
_RESPELT = "texts were left as they are, as their cells only spell a number another way, which spreadsheets do"
_LOOKALIKE = "rows name a new speaker who differs from a known one only in case or punctuation"


class Difference(NamedTuple):
    """What an edit changes in one utterance, under the keys of the log of edits."""

    source: str  # As file:line, or "row 3".
    id: str
    row: int | None  # None if it was removed and is in no shard any more.
    values: dict[str, Label | None]  # None: no such label.
    was: dict[str, Label | None]


def find_differences(
    packed: Packed,
    rows: EditRows,
    clear: Sequence[str],
    is_removed: Callable[[str], bool],
    notify: Callable[[str], None],
) -> Iterator[Difference]:
    """What each of `rows` changes, in their order.

    A mistake may be raised at any point, so nothing is to be committed before the end. An empty or missing cell changes
    nothing, unless `clear` names its label. `is_removed` is asked about ids that have no row.
    """
    comparison = _Comparison(packed, rows, clear, is_removed, notify)
    remaining = rows.read(comparison.is_id, notify)
    while some := list(itertools.islice(remaining, _ROWS_AT_A_TIME)):
        yield from comparison.differences_in(some)
    comparison.finish()


class _Comparison:
    def __init__(
        self,
        packed: Packed,
        rows: EditRows,
        clear: Sequence[str],
        is_removed: Callable[[str], bool],
        notify: Callable[[str], None],
    ) -> None:
        self._packed = packed
        self._all_rows = rows
        self._is_removed = is_removed
        self._notify = notify
        self._columns = EditColumns(packed, notify)
        self._cleared = [self._columns.label(self._label_meant_by(name)) for name in dict.fromkeys(clear)]
        self._never_given = set(self._cleared)
        self._positions: dict[Header, dict[EditColumn, int | None]] = {}
        self._is_listed = bytearray(packed.manifest.num_rows)
        self._listed_without_row: set[str] = set()
        self._given_numbers: set[EditColumn] = set()
        self._first_texts: dict[EditColumn, str] = {}
        self._notice_counts: Counter[str] = Counter()
        self._notice_examples: dict[str, str] = {}

    def is_id(self, text: str) -> bool:
        return len(self._packed.rows_of({text, text.strip()})) > 0 or self._is_removed(text)

    def differences_in(self, given: list[EditRow]) -> list[Difference]:
        differences = self._identify(given)
        filled: defaultdict[EditColumn, list[tuple[Difference, Label | None, Header]]] = defaultdict(list)
        for difference, row in zip(differences, given, strict=True):
            positions = self._positions.get(row.header) or self._read_header(row)
            if difference.row is None:
                self._compare_without_row(difference, row, positions)
                continue
            for column, position in positions.items():
                cell = _cell_at(row, position)
                if cell is not None or column in self._cleared:
                    filled[column].append((difference, cell, row.header))
        for column, cells in filled.items():
            values = column.values_in(np.array([difference.row for difference, _, _ in cells], np.int64))
            for (difference, cell, header), value in zip(cells, values, strict=True):
                self._compare(difference, column, cell, value, header.separator)
        return [difference for difference in differences if difference.values]

    def finish(self) -> None:
        for column in self._never_given:
            name = column.key.removeprefix(LABEL_PREFIX)
            if name not in self._packed.label_names and column.key not in self._packed.patches:
                raise unknown_name("label to clear", name, self._packed.label_names)
        for name, column in self._columns.labels.items():
            if column in self._first_texts and (column in self._given_numbers or column.read_cell is number_label_in):
                self._notify(
                    f"the label {name} has numbers, and text such as {self._first_texts[column]}; "
                    "so it counts as text, which cannot be compared by < or >"
                )
        for notice, count in self._notice_counts.items():
            self._notify(f"{count:,} {notice}, such as {self._notice_examples[notice]}")

    def _label_meant_by(self, name: str) -> str:
        return name if name in self._packed.label_names else name.removeprefix(LABEL_PREFIX)

    def _read_header(self, row: EditRow) -> dict[EditColumn, int | None]:
        """The position of each column. A label to clear may have none."""
        given = self._columns.of_header(row.header, row.source)
        require_few_labels({*self._packed.label_names, *self._columns.labels}, row.header.source or row.source)
        self._never_given -= given.keys()
        if len(self._positions) >= _HEADERS_REMEMBERED:
            self._positions.clear()
        self._positions[row.header] = {**dict.fromkeys(self._cleared), **given}
        return self._positions[row.header]

    def _identify(self, given: list[EditRow]) -> list[Difference]:
        """Find each row's utterance, and give it a difference with no values yet."""
        ids = list(map(id_in, given))
        rows = self._packed.rows_of(set(itertools.chain.from_iterable(map(_ids_meant_by, ids))))
        row_of = dict(zip(self._packed.ids(rows), rows.tolist(), strict=True))
        differences = []
        for utterance_id, (source, _, _) in zip(ids, given, strict=True):
            if utterance_id not in row_of:
                known = (meant for meant in _ids_meant_by(utterance_id) if meant in row_of or self._is_removed(meant))
                utterance_id = next(known, utterance_id.strip())
            row = row_of.get(utterance_id)
            if row is not None:
                is_repeated = self._is_listed[row] != 0
                self._is_listed[row] = 1
            elif self._is_removed(utterance_id):
                is_repeated = utterance_id in self._listed_without_row
                self._listed_without_row.add(utterance_id)
            else:
                hint = "; a spreadsheet drops the zeros before a number" if utterance_id.isdigit() else ""
                raise CorpusError(f"{source}: {self._packed.store.url()} has no utterance {utterance_id!r}{hint}")
            if is_repeated:
                first = self._first_source_of(utterance_id)
                raise CorpusError(f"{source}: the id {utterance_id!r} is repeated from {first}; give each id one row")
            differences.append(Difference(source, utterance_id, row, {}, {}))
        return differences

    def _first_source_of(self, utterance_id: str) -> str:
        """Where the edit first lists an id. It is read again, as keeping each line would take much memory."""
        rows = self._all_rows.read(self.is_id, lambda notice: None)
        return next(row.source for row in rows if utterance_id in _ids_meant_by(id_in(row)))

    def _compare(
        self, difference: Difference, column: EditColumn, cell: Label | None, value: Label | None, separator: str | None
    ) -> None:
        """Put the cell into `difference` if it is a change from `value`."""
        if cell is not None and value is not None:
            if column.stands_for(cell, value, separator):
                return
            if isinstance(value, str) and is_respelt(cell, value, separator):
                self._count(_RESPELT, f"{cell!r} for {value!r} at {difference.source}")
                return
        wanted = None if cell is None else _read_cell(difference, column, cell, value, separator)
        if same_label(wanted, value):
            return
        difference.values[column.key] = wanted
        difference.was[column.key] = value
        if column.key == SPEAKER:
            self._point_out_lookalike(str(wanted), difference.source)
        if isinstance(wanted, str):
            if column not in self._first_texts:
                self._first_texts[column] = f"{wanted!r:.80} at {difference.source}"
        elif wanted is not None:
            self._given_numbers.add(column)

    def _compare_without_row(
        self, difference: Difference, row: EditRow, positions: dict[EditColumn, int | None]
    ) -> None:
        """Compare the row of an utterance that is in no shard any more. It can only be asked back."""
        has_other_values = False
        for column, position in positions.items():
            cell = _cell_at(row, position)
            if column.key == REMOVED:
                self._compare(difference, column, cell if cell is not None else True, True, row.header.separator)
            elif cell is not None and column.read_cell is not None:
                has_other_values = True
        if has_other_values:
            self._count(_OF_THE_REMOVED, f"{difference.id!r} at {difference.source}")

    def _point_out_lookalike(self, speaker: str, source: str) -> None:
        """A spreadsheet may turn ana into Ana as it is typed."""
        if speaker not in self._packed.manifest.speakers and (known := self._speakers_by_look.get(_look_of(speaker))):
            self._count(_LOOKALIKE, f"{speaker!r} beside {known!r} at {source}")

    @functools.cached_property
    def _speakers_by_look(self) -> dict[str, str]:
        return {_look_of(speaker): speaker for speaker in self._packed.manifest.speakers}

    def _count(self, notice: str, example: str) -> None:
        self._notice_counts[notice] += 1
        self._notice_examples.setdefault(notice, example)


def _ids_meant_by(cell: str) -> tuple[str, ...]:
    """The ids that a cell may stand for, the likeliest first. pandas leaves the apostrophe on an id such as -x1."""
    return cell, cell.strip(), from_cell(cell)


def _look_of(speaker: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", speaker).casefold()))


def _cell_at(row: EditRow, position: int | None) -> Label | None:
    """The cell, or None if it is empty or missing."""
    cell = None if position is None else row.cells[position]
    return None if isinstance(cell, str) and not cell.strip() else cell


def _read_cell(
    difference: Difference, column: EditColumn, cell: Label, value: Label | None, separator: str | None
) -> Label:
    if column.read_cell is None:
        present = "none" if value is None else repr(value)
        raise CorpusError(
            f"{difference.source}: {column.key} is {cell!r:.80}, and {difference.id!r} has {present}; it is read-only, "
            f"so leave the column out, or call it {LABEL_PREFIX}{column.key} to make it a label"
        )
    try:
        return column.read_cell(cell, separator)
    except BadCellError as error:
        name = "remove" if column.key == REMOVED else column.key.removeprefix(LABEL_PREFIX)
        raise CorpusError(f"{difference.source}: {name} is {cell!r:.80}; {error}") from None
