"""What the columns of an edit mean in one dataset: where their present values are, and how their cells are read."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from shardtts.corpus.edits import cells
from shardtts.corpus.edits.row import Header
from shardtts.corpus.names import Roles
from shardtts.corpus.tables.spreadsheets import from_cell
from shardtts.errors import CorpusError
from shardtts.format.edit_log import REMOVED
from shardtts.format.members import TEXT, Array, Label
from shardtts.format.patches import LABEL_PREFIX, LANGUAGE, SPEAKER
from shardtts.reading.axes import scalar_values
from shardtts.reading.column_names import REMOVE, folded, is_unnamed, label_columns, scalar_fields
from shardtts.reading.fetch import fetch_members
from shardtts.reading.labels import is_text_label, labels_in_rows
from shardtts.reading.packed import LABELS, Packed


@dataclass(frozen=True, eq=False)
class EditColumn:
    key: str  # As in the log of edits, if it can be edited.
    values_in: Callable[[Array], Sequence[Label | None]]  # Of some rows, as edited so far.
    read_cell: Callable[[Label, str | None], Label] | None  # None if it is read-only.
    stands_for: Callable[[Label, Label, str | None], bool] = cells.stands_for


def _is_made_again_by_edits(packed: Packed, scalar: str) -> bool:
    score = packed.score_names.get(scalar)
    spec = packed.manifest.fields[packed.manifest.scores[score] if score else scalar]
    return bool(spec.likeness) or not {TEXT, SPEAKER, LANGUAGE, LABELS}.isdisjoint(spec.utterance_inputs)


class EditColumns:
    def __init__(self, packed: Packed, notify: Callable[[str], None]) -> None:
        self._packed = packed
        self._notify = functools.cache(notify)  # Rows from JSON may have many headers, and once is enough.
        self._scalar_values = functools.cache(functools.partial(scalar_values, packed))
        self.labels: dict[str, EditColumn] = {}  # Those that were asked for, by name.
        scalars = scalar_fields(packed)
        self._label_of_column = label_columns(packed, scalars)
        self._others = {
            TEXT: EditColumn(TEXT, self._texts, cells.text_in),
            SPEAKER: EditColumn(SPEAKER, self._speakers, cells.speaker_in),
            LANGUAGE: EditColumn(LANGUAGE, self._languages, cells.language_in),
            REMOVE: EditColumn(REMOVED, self._are_removed, cells.answer_in),
            "split": EditColumn("split", self._splits, None),
            "seconds": EditColumn("seconds", self._seconds, None, cells.stands_for_rounded),
        }
        for name in scalars:
            values_in = functools.partial(self._scalars, name)
            self._others[name] = EditColumn(name, values_in, None, cells.stands_for_rounded)
        # A table that was edited once has their old values, and must still serve for the next edit.
        self._made_again = {name for name in scalars if _is_made_again_by_edits(packed, name)}
        self._spellings = {folded(name): name for name in (*self._label_of_column, *reversed(self._others))}

    def of_header(self, header: Header, source: str) -> dict[EditColumn, int]:
        """The position of each column but the id. `source` is that of a row that has this header."""
        positions: dict[EditColumn, int] = {}
        unused = []
        for position, name in enumerate(header.names):
            if position == header.id_position:
                continue
            if is_unnamed(name):
                self._notify(f"column {position + 1} has no name, and is not used")
                continue
            column = None if folded(name) == "id" else self._named(name)
            if column is None or column in positions:
                raise CorpusError(f"{header.source or source}: two columns are called {name!r}; keep one")
            if column.key in self._made_again:
                unused.append(name)
            else:
                positions[column] = position
        if unused:
            self._notify(f"not used, as edits make them again: the values of {', '.join(unused)}")
        self._point_out_likely_mistakes(header, positions)
        return positions

    def label(self, name: str) -> EditColumn:
        if name not in self.labels:
            table, patch = self._packed.table, self._packed.patches.get(LABEL_PREFIX + name)
            if name not in self._packed.label_names:
                read_cell = cells.new_label_in
            elif is_text_label(table, patch, name):
                read_cell = cells.text_label_in
            else:
                read_cell = cells.number_label_in
            values_in = functools.partial(labels_in_rows, table, patch, name)
            self.labels[name] = EditColumn(LABEL_PREFIX + name, values_in, read_cell)
        return self.labels[name]

    def _named(self, name: str) -> EditColumn:
        if name not in self._label_of_column and from_cell(name) in self._label_of_column:
            name = from_cell(name)  # pandas leaves the apostrophe on what it reads from a CSV.
        if name not in self._others and name not in self._label_of_column:
            name = name.strip()
            if name.lower().startswith(LABEL_PREFIX):
                return self.label(name[len(LABEL_PREFIX) :])
            name = self._spellings.get(folded(name), name)
        return self._others.get(name) or self.label(self._label_of_column.get(name, name))

    def _point_out_likely_mistakes(self, header: Header, positions: dict[EditColumn, int]) -> None:
        """A listing may call its text `transcript`, and here that is a label."""
        roles = Roles().among(header.names)
        for column, position in positions.items():
            name = header.names[position]
            meant = REMOVE if folded(name) in (REMOVED, "delete") else roles.get(name)
            is_new_label = column.read_cell is cells.new_label_in
            if is_new_label and meant in (TEXT, SPEAKER, LANGUAGE, REMOVE):
                self._notify(f"the column {name!r} is a new label; if `{meant}` was meant, call it that")

    def _texts(self, rows: Array) -> list[str]:
        return [str(members[TEXT], "utf-8") for members in fetch_members(self._packed, rows, [TEXT]).whole()]

    def _speakers(self, rows: Array) -> list[str]:
        return [self._packed.speaker_names[number] for number in self._packed.column(SPEAKER, rows).tolist()]

    def _languages(self, rows: Array) -> list[str]:
        return [self._packed.language_names[number] for number in self._packed.column(LANGUAGE, rows).tolist()]

    def _are_removed(self, rows: Array) -> list[bool]:
        return [not is_kept for is_kept in self._packed.are_kept(rows).tolist()]

    def _splits(self, rows: Array) -> list[str]:
        return [self._packed.manifest.shards[position].split for position in self._packed.shards_of(rows).tolist()]

    def _seconds(self, rows: Array) -> list[float]:
        return list((self._packed.table["num_samples"][rows] / self._packed.manifest.sample_rate).tolist())

    def _scalars(self, name: str, rows: Array) -> list[float | None]:
        return [value if math.isfinite(value) else None for value in self._scalar_values(name)[rows].tolist()]
