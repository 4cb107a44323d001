"""What the page is told, as values for JSON. None of it grows with the dataset."""

from typing import Any

import numpy as np

from shardtts.fields.base import AUDIO
from shardtts.fields.builtin.heard import heard_text
from shardtts.format.members import TEXT, Array
from shardtts.review.differences import against_earlier, against_heard
from shardtts.review.journal import JournalStep
from shardtts.review.pending import Correction, Pending
from shardtts.review.session import ClipSelection, Session
from shardtts.review.snapshot import Snapshot
from shardtts.review.spelling import Spelling
from shardtts.review.transcripts import read_texts

View = dict[str, Any]

_NAMES_OFFERED = 1000  # Any other can be typed.
_FLAGGED_SHOWN = 30


def overview(session: Session) -> View:
    """What holds for as long as the version does."""
    snapshot = session.snapshot
    packed, kept_rows = snapshot.packed, np.flatnonzero(snapshot.kept)
    return {
        "location": packed.store.url().encode(errors="replace").decode(),
        "journal": session.journal.name,
        "stamp": snapshot.stamp,
        "version": packed.manifest.version.number,
        "whyReadOnly": session.why_read_only,
        "hasScores": bool(packed.manifest.scores),
        "hasAudio": AUDIO in packed.manifest.stored_fields,
        "hasMel": not {AUDIO, "mel"}.isdisjoint(packed.manifest.stored_fields),
        "numbers": [
            {
                "key": key,
                "name": column.name,
                "edges": column.edges,
                "areWhole": column.are_whole,
                "counts": column.histogram(kept_rows),
            }
            for key, column in snapshot.numbers.items()
        ],
        "names": [
            {"key": key, "name": column.name, "counts": list(column.commonest(snapshot.kept, _NAMES_OFFERED).items())}
            for key, column in snapshot.names.items()
        ],
    }


def status(pending: Pending) -> View:
    """What the page asks for again and again, to learn of other tabs and other commands."""
    snapshot = pending.snapshot
    return {
        "stamp": snapshot.stamp,
        "revision": pending.revision,
        "canSearch": snapshot.transcripts.can_be_searched,
        "kept": _amount(snapshot, pending.kept),
        "counts": {
            "suspects": int(np.count_nonzero(pending.kept & (pending.severity > 0))),
            "good": int(np.count_nonzero(pending.kept & pending.good)),
            "changed": int(np.count_nonzero(pending.changed)),
            "removed": int(np.count_nonzero(pending.removed)),
        },
        "ready": len(pending.ready) + sum(map(len, pending.flagged.values())),
        "heldBack": len(pending.held_back),
    }


def selected(pending: Pending, selection: ClipSelection, clip_id: str | None) -> View:
    """A new selection, with the position in it of the clip that the page has open."""
    snapshot = pending.snapshot
    open_rows = snapshot.packed.rows_of([] if clip_id is None else [clip_id])
    positions = np.flatnonzero(np.isin(selection.rows, open_rows))
    in_table_order = np.sort(selection.rows)  # Much kinder to the processor's cache.
    return {
        "name": selection.name,
        "stamp": snapshot.stamp,
        "count": len(selection.rows),
        "position": int(positions[0]) if len(positions) else None,
        "histograms": {key: column.histogram(in_table_order) for key, column in snapshot.numbers.items()},
    }


def amounts(pending: Pending, selection: ClipSelection) -> View:
    """How much is kept: of the selection, and of the whole dataset inside and outside each of its ranges."""
    snapshot = pending.snapshot

    def inside_and_outside(mask: Array) -> list[View]:
        return [_amount(snapshot, pending.kept & mask), _amount(snapshot, pending.kept & ~mask)]

    ranges = {
        key: inside_and_outside(snapshot.numbers[key].within(*bounds))
        for key, bounds in selection.query.ranges.items()
        if key in snapshot.numbers
    }
    is_selected = np.zeros_like(pending.kept)
    is_selected[selection.rows] = True
    inside, outside = inside_and_outside(is_selected)
    return {"selected": inside, "others": outside, "ranges": ranges}


def listed(pending: Pending, selection: ClipSelection, start: int, count: int) -> list[View]:
    packed = pending.snapshot.packed
    rows = selection.rows[start : start + count]
    sorted_by = pending.snapshot.numbers.get(selection.query.sort or "")
    return [
        _row(pending, row, clip_id, text) | {"sortValue": sorted_by.at(row) if sorted_by else None}
        for row, clip_id, text in zip(rows.tolist(), packed.ids(rows), read_texts(packed, rows), strict=True)
    ]


def clip(session: Session, clip_id: str) -> View:
    pending = session.pending()
    snapshot = pending.snapshot
    row = snapshot.row_of(clip_id)
    item = snapshot.utterance(row)
    view = _row(pending, row, clip_id, item[TEXT])
    with session.lock:
        spelling = pending.spellings.get(clip_id) or snapshot.spelling(row, view["text"], view["speaker"])
    view |= {
        "language": item["language"],
        "numbers": {key: column.at(row) for key, column in snapshot.numbers.items()},
        "names": {key: column.at(row) for key, column in snapshot.names.items()},
        "refusal": spelling.refusal,
        "warnings": spelling.warnings,
        "conflicts": [_correction(pending, each) for each in pending.corrections_of(clip_id) if each.conflict],
        "textMarks": None,
        "heardMarks": None,
    }
    if "heard" in item:
        view["textMarks"], view["heardMarks"] = against_heard(view["text"], heard_text(item["heard"]), item["language"])
    return view


def changes(pending: Pending) -> View:
    """What saving would do. Every correction is listed, as each was typed."""
    snapshot, flagged = pending.snapshot, {}
    for kind, rows in pending.flagged.items():
        first = rows[:_FLAGGED_SHOWN]
        clips = zip(snapshot.packed.ids(first), read_texts(snapshot.packed, first), strict=True)
        flagged[kind] = {"clips": len(rows), "seconds": float(snapshot.seconds[rows].sum()), "first": list(clips)}
    return status(pending) | {
        "corrections": [_correction(pending, each) for each in pending.ready],
        "obstacles": [_correction(pending, each) for each in pending.held_back],
        "flagged": flagged,
        "unplaced": {"clips": len(pending.unplaced), "first": pending.unplaced[:_FLAGGED_SHOWN]},
    }


def undone(step: JournalStep | None) -> View | None:
    if step is None:
        return None
    return {"key": step.key, "value": step.value, "clips": len(step.ids), "id": step.ids[0]}


def _row(pending: Pending, row: int, clip_id: str, text: str) -> View:
    snapshot = pending.snapshot
    speaker = str(snapshot.names["speaker"].at(row))
    return {
        "id": clip_id,
        "text": pending.value(clip_id, "text", text),
        "speaker": pending.value(clip_id, "speaker", speaker),
        "stored": {"text": text, "speaker": speaker},
        "seconds": float(snapshot.seconds[row]),
        "reasons": snapshot.suspects.reasons(row) if pending.severity[row] > 0 else [],
        "good": bool(pending.good[row]),
        "removed": bool(pending.removed[row]),
        "heldBack": any(map(pending.obstacle, pending.corrections_of(clip_id))),
    }


def _correction(pending: Pending, correction: Correction) -> View:
    return {
        "id": correction.id,
        "key": correction.key,
        "value": correction.value,
        "stored": correction.stored,
        "theirs": correction.theirs,
        "marks": against_earlier(correction.stored or "", correction.value),
        "obstacle": pending.obstacle(correction),
        "warnings": pending.spellings.get(correction.id, Spelling()).warnings,
    }


def _amount(snapshot: Snapshot, mask: Array) -> View:
    return {"clips": int(np.count_nonzero(mask)), "seconds": float(snapshot.seconds.sum(where=mask))}
