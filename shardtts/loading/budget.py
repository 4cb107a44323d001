"""The exact length of each row's sequence, from the table, and the errors for a row that no batch can hold."""

import numpy as np

from shardtts.epoch.plan import Batching, pieces
from shardtts.epoch.selection import Selection
from shardtts.errors import UsageError
from shardtts.format.members import Array
from shardtts.loading.sequence_size import SequenceSize, Term
from shardtts.reading.code_shapes import unrepeated_lengths
from shardtts.reading.mixing import Sources
from shardtts.reading.packed import Packed

_IDS_SHOWN = 5


def sequence_lengths(sources: Sources, rows: list[Array], size: SequenceSize, *, of_prompt: bool) -> Array:
    """For `rows`, given by dataset: their own ids with the fixed ones, or those that they add as a prompt."""
    terms = [term for term in size.terms if term.of_prompt == of_prompt]
    lengths = np.full(sum(map(len, rows)), 0 if of_prompt else size.fixed, np.uint32)
    start = 0
    for packed, own in zip(sources.packs, rows, strict=True):
        own_lengths = lengths[start : start + len(own)]
        for term in terms:
            frames = _frames(packed, term)
            for piece in pieces(len(own)):
                own_lengths[piece] += frames.take(own[piece]).astype(np.uint32) * np.uint32(term.ids_per_frame)
        start += len(own)
    return lengths.astype(np.min_scalar_type(lengths.max(initial=0)), copy=False)


def _frames(packed: Packed, term: Term) -> Array:
    if not packed.suffix_of(term.field):
        raise UsageError(
            f"max_tokens needs the length of {term.field} before it reads any, and {packed.store.url()} derives that "
            f"field when it is read; store it, with --{term.field}.store true"
        )
    return unrepeated_lengths(packed, term.field) if term.without_repeats else packed.column(f"{term.field}.length")


def require_room_in_seconds(sources: Sources, selection: Selection, batching: Batching) -> None:
    if batching.capacity(selection.lengths.max(keepdims=True))[0] > 0:
        return
    longest = int(selection.lengths.argmax())
    too_long = batching.capacity(selection.lengths) == 0
    raise UsageError(
        f"max_seconds cannot hold {sources.ids(selection.rows[[longest]])[0]!r}, which lasts "
        f"{selection.lengths[longest] / sources.sample_rate:.2f} s; raise it, or drop the {too_long.sum():,} "
        f"that are too long with {_filter_below(sources, selection.rows[too_long])}"
    )


def require_room_in_tokens(sources: Sources, selection: Selection, max_tokens: int) -> None:
    """With the longest prompt that a row can get, so that no later epoch fails."""
    lengths, pairing = selection.lengths, selection.pairing
    if int(lengths.max()) + (int(pairing.ring_lengths.max()) if pairing else 0) <= max_tokens:
        return
    if pairing:
        lengths = lengths.astype(np.uint32) + pairing.longest_prompts()
    too_long = selection.rows[lengths > max_tokens]
    if len(too_long) == 0:
        return
    longest = int(lengths.argmax())
    has_prompt = lengths[longest] > selection.lengths[longest]
    way_out = _filter_below(sources, too_long)
    if len(too_long) <= _IDS_SHOWN:
        way_out = f"filters=shardtts.Filter(exclude_ids={sources.ids(too_long)!r})"
    raise UsageError(
        f"max_tokens={max_tokens} cannot hold {sources.ids(selection.rows[[longest]])[0]!r}, whose sequence has "
        f"{lengths[longest]:,} ids{' with its longest prompt' if has_prompt else ''}; raise it, "
        f"{'shorten the prompts with Prompts(max_seconds=...), ' if has_prompt else ''}"
        f"or drop the {len(too_long):,} that are too long with {way_out}"
    )


def _filter_below(sources: Sources, rows: Array) -> str:
    shortest = min(sources.packs[number].table["num_samples"][own].min() for number, _, own in sources.by_dataset(rows))
    seconds = np.floor(shortest / sources.sample_rate * 100 - 1e-6) / 100
    return f"filters=shardtts.Filter(max_seconds={seconds:g})"
