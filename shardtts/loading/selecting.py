"""A loader's split, filters and weights become the rows that it draws from."""

from collections.abc import Sequence

import numpy as np

from shardtts.epoch.plan import true_positions
from shardtts.epoch.selection import COPY_STEPS, Selection, is_unbroken
from shardtts.errors import UsageError
from shardtts.format.members import Array
from shardtts.loading.balancing import Balance, expected_copies
from shardtts.reading.filtering import Filter, filter_masks
from shardtts.reading.mixing import Mix, Sources


def select(sources: Sources, mix: Mix, split: str | None, filters: Filter, balances: Sequence[Balance]) -> Selection:
    own_rows: list[Array] = []
    lengths, starts = [], []
    for packed, request, mask in zip(sources.packs, sources.requests, filter_masks(filters, sources), strict=True):
        mask &= packed.in_split(split)
        mask &= packed.complete(request)
        rows = true_positions(mask)
        starts.append(sum(map(len, own_rows)) + rows.searchsorted(packed.shard_starts.astype(rows.dtype)))
        own_rows.append(rows)
        # A slice is a view of the table, which the ranks of a machine share.
        lengths.append(packed.table["num_samples"][slice(rows[0], rows[-1] + 1) if is_unbroken(rows) else mask])
    all_lengths = _joined(lengths)
    if len(all_lengths) == 0:
        raise UsageError(f"no utterance of the split {split!r} passes the filters and has {', '.join(sources.fields)}")
    copies = expected_copies(sources, own_rows, all_lengths, balances, mix)
    copy_ends = None
    if copies is not None:
        ends = np.cumsum(copies)
        copy_ends = np.rint(ends * (max(1, round(ends[-1])) * COPY_STEPS / ends[-1])).astype(np.int64)
    for own, start in zip(own_rows, sources.row_starts.tolist(), strict=False):
        own += start
    return Selection(_joined(own_rows), all_lengths, np.unique(np.concatenate(starts))[:-1], copy_ends)


def _joined(arrays: list[Array]) -> Array:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
