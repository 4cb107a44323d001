"""What the page is told, as values for JSON. None of it grows with the dataset."""

from typing import Any

import numpy as np

from shardtts.fields.base import AUDIO
from shardtts.fields.builtin.heard import heard_text
from shardtts.format.members import TEXT, Array
from shardtts.review.catalog import Catalog
from shardtts.review.differences import against_earlier, against_heard
from shardtts.review.journal import Step
from shardtts.review.pending import Correction, Pending
from shardtts.review.session import Selection, Session
from shardtts.review.spelling import Spelling
from shardtts.review.transcripts import read_texts

View = dict[str, Any]

_NAMES_OFFERED = 1000  # Any other can be typed.
_FLAGGED_SHOWN = 30


def overview(session: Session) -> View:
    """What holds for as long as the version does."""
    catalog = session.catalog
    packed, kept_rows = catalog.packed, np.flatnonzero(catalog.kept)
    return {
        "location": packed.store.url().encode(errors="replace").decode(),
        "journal": session.journal.name,
        "stamp": catalog.stamp,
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
            for key, column in catalog.numbers.items()
        ],
        "names": [
            {"key": key, "name": column.name, "counts": list(column.commonest(catalog.kept, _NAMES_OFFERED).items())}
            for key, column in catalog.names.items()
        ],
    }


def status(pending: Pending) -> View:
    """What the page asks for again and again, to learn of other tabs and other commands."""
    catalog = pending.catalog
    return {
        "stamp": catalog.stamp,
        "revision": pending.revision,
        "canSearch": catalog.transcripts.can_be_searched,
        "kept": _amount(catalog, pending.kept),
        "counts": {
            "suspects": int(np.count_nonzero(pending.kept & (pending.severity > 0))),
            "good": int(np.count_nonzero(pending.kept & pending.good)),
            "changed": int(np.count_nonzero(pending.changed)),
            "removed": int(np.count_nonzero(pending.removed)),
        },
        "ready": len(pending.ready) + sum(map(len, pending.flagged.values())),
        "heldBack": len(pending.held_back),
    }


def selected(pending: Pending, selection: Selection, clip_id: str | None) -> View:
    """With the position of the clip that the page has open, if it is in the selection."""
    catalog = pending.catalog
    open_rows = catalog.packed.rows_of([] if clip_id is None else [clip_id])
    positions = np.flatnonzero(np.isin(selection.rows, open_rows))
    in_table_order = np.sort(selection.rows)  # Much kinder to the processor's cache.
    return {
        "name": selection.name,
        "stamp": catalog.stamp,
        "count": len(selection.rows),
        "position": int(positions[0]) if len(positions) else None,
        "histograms": {key: column.histogram(in_table_order) for key, column in catalog.numbers.items()},
    }


def amounts(pending: Pending, selection: Selection) -> View:
    """How much is kept: of the selection, and of the whole dataset inside and outside each of its ranges."""
    catalog, ranges = pending.catalog, {}
    for key, bounds in selection.query.ranges.items():
        if key in catalog.numbers:
            inside = catalog.numbers[key].within(*bounds)
            ranges[key] = [_amount(catalog, pending.kept & side) for side in (inside, ~inside)]
    mask = np.zeros_like(pending.kept)
    mask[selection.rows] = True
    sides = [_amount(catalog, pending.kept & side) for side in (mask, ~mask)]
    return {"selected": sides[0], "others": sides[1], "ranges": ranges}


def listed(pending: Pending, selection: Selection, start: int, count: int) -> list[View]:
    catalog, rows = pending.catalog, selection.rows[start : start + count]
    sorted_by = catalog.numbers.get(selection.query.sort or "")
    return [
        _row(pending, row, clip_id, text) | {"sortValue": sorted_by and sorted_by.at(row)}
        for row, clip_id, text in zip(
            rows.tolist(), catalog.packed.ids(rows), read_texts(catalog.packed, rows), strict=True
        )
    ]


def clip(session: Session, clip_id: str) -> View:
    pending = session.pending()
    catalog = pending.catalog
    row = catalog.row_of(clip_id)
    item = catalog.utterance(row)
    view = _row(pending, row, clip_id, item[TEXT])
    with session.lock:
        spelling = pending.spellings.get(clip_id) or catalog.spelling(row, view["text"], view["speaker"])
    corrections = (pending.corrections.get((clip_id, key)) for key in ("text", "speaker"))
    view |= {
        "language": item["language"],
        "numbers": {key: column.at(row) for key, column in catalog.numbers.items()},
        "names": {key: column.at(row) for key, column in catalog.names.items()},
        "refusal": spelling.refusal,
        "warnings": spelling.warnings,
        "conflicts": [_correction(pending, each) for each in corrections if each and each.conflict],
        "textMarks": None,
        "heardMarks": None,
    }
    if "heard" in item:
        view["textMarks"], view["heardMarks"] = against_heard(view["text"], heard_text(item["heard"]), item["language"])
    return view


def changes(pending: Pending) -> View:
    """What saving would do. Every correction is listed, as each was typed."""
    catalog, flagged = pending.catalog, {}
    for kind, rows in pending.flagged.items():
        first = rows[:_FLAGGED_SHOWN]
        clips = zip(catalog.packed.ids(first), read_texts(catalog.packed, first), strict=True)
        flagged[kind] = {"clips": len(rows), "seconds": float(catalog.seconds[rows].sum()), "first": list(clips)}
    return status(pending) | {
        "corrections": [_correction(pending, each) for each in pending.ready],
        "obstacles": [_correction(pending, each) for each in pending.held_back],
        "flagged": flagged,
        "unplaced": {"clips": len(pending.unplaced), "first": pending.unplaced[:_FLAGGED_SHOWN]},
    }


def undone(step: Step | None) -> View | None:
    if step is None:
        return None
    return {"key": step.key, "value": step.value, "clips": len(step.ids), "id": step.ids[0]}


def _row(pending: Pending, row: int, clip_id: str, text: str) -> View:
    catalog = pending.catalog
    speaker = str(catalog.names["speaker"].at(row))
    corrections = [each for key in ("text", "speaker") if (each := pending.corrections.get((clip_id, key)))]
    return {
        "id": clip_id,
        "text": pending.value(clip_id, "text", text),
        "speaker": pending.value(clip_id, "speaker", speaker),
        "stored": {"text": text, "speaker": speaker},
        "seconds": float(catalog.seconds[row]),
        "reasons": catalog.suspects.reasons(row) if pending.severity[row] > 0 else [],
        "good": bool(pending.good[row]),
        "removed": bool(pending.removed[row]),
        "heldBack": any(map(pending.obstacle, corrections)),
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


def _amount(catalog: Catalog, mask: Array) -> View:
    return {"clips": int(np.count_nonzero(mask)), "seconds": float(catalog.seconds.sum(where=mask))}
