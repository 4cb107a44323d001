"""Generated ids become codes again."""

import numpy as np

from shardtts.errors import UsageError
from shardtts.format.members import Array
from shardtts.loading.sequences.parts import Mark, Span
from shardtts.loading.sequences.template import Template


def ids_to_codes(template: Template, ids: Array) -> Array:
    """One sequence, shaped as the layout makes them, to (codebooks, frames)."""
    codebooks = template.codebooks
    ids = codebooks.undo_delay(_as_columns(template, ids))
    start = _prefix_length(template, ids[:, 0])
    speech = ids[start:]
    if template.end_id is not None:
        speech = speech[np.cumsum(speech[:, 0] == template.end_id) == 0]

    first_ids = np.resize(codebooks.first_ids(template.codes.ids.start), speech.size)
    codes = speech.ravel() - first_ids
    misplaced = np.flatnonzero((codes < 0) | (codes >= codebooks.classes))
    if len(misplaced):
        index = int(misplaced[0])
        row, column = divmod(index, codebooks.columns)
        frame, codebook = divmod(index, codebooks.count)
        raise UsageError(
            f"the id {speech[row, column]} at position {start + row + codebooks.delays[column]} is no code of codebook "
            f"{codebook}, whose ids are {first_ids[index]} to {first_ids[index] + codebooks.classes - 1}; "
            f"the ids before that position hold {frame} whole frames"
        )
    frames = len(codes) // codebooks.count
    return np.ascontiguousarray(codes[: frames * codebooks.count].reshape(frames, codebooks.count).T)


def _as_columns(template: Template, ids: Array) -> Array:
    wanted = template.padding(0).ids.shape[1:]
    if ids.ndim == len(wanted) + 2 and len(ids) == 1:  # A batch of one, as `generate` returns it.
        ids = ids[0]
    if ids.ndim == 0 or ids.shape[1:] != wanted or (ids.size and ids.dtype.kind not in "iu"):
        shape = f"(length, {wanted[0]})" if wanted else "(length,)"
        raise UsageError(f"the ids are {ids.dtype} of shape {ids.shape}; give one sequence of whole numbers, {shape}")
    return ids.astype(np.int64).reshape(-1, template.codebooks.columns)


def _prefix_length(template: Template, ids: Array) -> int:
    """How many of the ids are the parts before the codes, after any padding. 0 if they do not begin so.

    A special id may also be a token, so this follows every way to match them, and takes the longest.
    """
    is_code = np.any([span.holds(ids) for span in template.spans if span.is_codes], axis=0)
    is_padding = (ids == template.pad_id) & ~is_code
    ends = _extend(np.arange(len(ids) + 1) == 0, is_padding)  # Whether the parts so far can end before each position.
    for part in template.before:
        if isinstance(part, Mark):
            ends = np.append(False, ends[:-1] & (ids == part.id))
        else:
            ends = _extend(ends, part.holds(ids) & (is_code == part.is_codes))
    if not ends.any():
        return 0
    last = template.before[-1] if template.before else None
    if isinstance(last, Span) and last.ids == template.codes.ids:
        if is_code[:1].all():
            return 0
        raise UsageError(f"nothing in this layout marks where {last.key} ends, so give only the ids after the prefix")
    return int(np.flatnonzero(ends)[-1])


def _extend(ends: Array, fits: Array) -> Array:
    """`ends`, and every position that one of them reaches over ids that fit."""
    ends = ends.copy()
    for position in np.flatnonzero(fits):
        ends[position + 1] |= ends[position]
    return ends
