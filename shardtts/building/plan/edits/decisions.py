"""What the log of edits decides for an utterance that a corpus lists."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from shardtts.corpus.utterance import Utterance
from shardtts.format.edit_log import REMOVED, LoggedEdit, decode_edit, encode_edit, same_label
from shardtts.format.hashing import hash_text
from shardtts.format.index import Record
from shardtts.format.members import Label
from shardtts.format.patches import LABEL_PREFIX
from shardtts.storage.spill import Spill, as_key


class Decision(NamedTuple):
    was: Label | None  # In the corpus. The decision holds only while the corpus still says so.
    value: Label | None


class Decisions:
    """The log by id, outside memory."""

    def __init__(self, spill: Spill, log: Iterable[LoggedEdit]) -> None:
        self._spill = spill
        spill.execute("CREATE TABLE edits (key INTEGER, line BLOB)")
        lines = ((as_key(hash_text(edit.id)), encode_edit(edit)) for edit in log)
        spill.executemany("INSERT INTO edits VALUES (?, ?)", lines)
        spill.execute("CREATE INDEX edits_by_key ON edits (key)")

    def on(self, utterance_id: str) -> dict[str, Decision]:
        """The decisions on an utterance, by the keys of the log. Several edits of one value are one decision."""
        query = "SELECT line FROM edits WHERE key = ? ORDER BY rowid"
        decisions: dict[str, Decision] = {}
        for (line,) in self._spill.execute(query, (as_key(hash_text(utterance_id)),)):
            edit = decode_edit(line)
            if edit.id == utterance_id:  # Hashes can collide.
                _fold(decisions, edit)
        return decisions


def _fold(decisions: dict[str, Decision], edit: LoggedEdit) -> None:
    for key, value in edit.values.items():
        was, earlier = edit.was[key], decisions.pop(key, None)
        if key == REMOVED:
            was = False
        elif earlier and same_label(earlier.value, was) and not same_label(was, value):
            was = earlier.was
        if not same_label(was, value):
            decisions[key] = Decision(was, value)


def forgetting(utterance_id: str, values: Mapping[str, Label | None]) -> LoggedEdit:
    """A line of the log that changes values to themselves, and so ends the earlier decisions on them."""
    return LoggedEdit(utterance_id, dict(values), dict(values))


def value_under(key: str, described: Utterance | Record) -> Label | None:
    """The value that a key of the log stands for, such as `text` or `label.snr`."""
    if key.startswith(LABEL_PREFIX):
        return described.labels.get(key.removeprefix(LABEL_PREFIX))
    value: str = getattr(described, key)
    return value


def with_values(utterance: Utterance, values: Mapping[str, Label | None]) -> Utterance:
    labels, others = dict(utterance.labels), {}
    for key, value in values.items():
        if not key.startswith(LABEL_PREFIX):
            others[key] = value
        elif value is None:
            labels.pop(key.removeprefix(LABEL_PREFIX), None)
        else:
            labels[key.removeprefix(LABEL_PREFIX)] = value
    return dataclasses.replace(utterance, labels=labels, **others)  # type: ignore[arg-type]
