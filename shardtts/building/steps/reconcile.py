"""The step of `update` for the utterances that the dataset has: they become what the corpus now says."""

from typing import NamedTuple

import numpy as np

from shardtts.building.plan.assign import TRAIN, VAL
from shardtts.building.plan.matching import Given
from shardtts.building.plan.rows import Rows
from shardtts.building.steps.known import KnownRow, find_other_audio
from shardtts.building.steps.patches import hide_rows
from shardtts.building.steps.revise import Revisions, revise_rows
from shardtts.building.transaction import Build
from shardtts.errors import UsageError
from shardtts.format.members import Array
from shardtts.reasons import Kind
from shardtts.recipes.recipe import Recipe


class Reconciled(NamedTuple):
    splits: dict[str, str]  # Of the utterances that have to be packed again, and so count as new, by id.
    unlisted: Array  # The rows that readers see and the corpus does not list.


def reconcile(build: Build, recipe: Recipe, given: Given, rows: Rows) -> Reconciled:
    """A new transcript, speaker, language or label is a patch. Other audio, or another split, needs a new row."""
    packed, revisions = build.packed, Revisions()
    is_unlisted, has_own_val = packed.kept, VAL in rows.all.distinct("split")
    splits: dict[str, str] = {}

    def stays_in_its_split(known: KnownRow) -> bool:
        is_unlisted[known.row] = False
        listed = known.utterance.split
        was_held_out = (listed, known.split) == (TRAIN, VAL) and not has_own_val
        if listed is not None and listed != known.split and not was_held_out:
            splits[known.utterance.id] = listed
            return False
        revisions.add(known.row, known.new_values())
        return True

    to_pack_again = find_other_audio(build, recipe, rows, stays_in_its_split, follow_moves=True)
    for reject in to_pack_again:
        if reject.reason.kind == Kind.COMMAND_NOT_RUN:
            raise UsageError(f"{reject.id!r} would be lost, so nothing was changed: {reject.reason}")
    # A row whose new text is refused is rejected as `pack` would reject it, and counts towards the same limit.
    revise_rows(build, revisions, given, refuse=to_pack_again.append)
    their_rows = packed.rows_of({reject.id for reject in to_pack_again})
    for utterance_id, position in zip(packed.ids(their_rows), packed.shards_of(their_rows).tolist(), strict=True):
        splits[utterance_id] = packed.manifest.shards[position].split

    hide_rows(build, packed.rows_of(splits.keys()), is_gone=True)
    for utterance_id in splits:
        rows.count_as_new(utterance_id)
    return Reconciled(splits, np.flatnonzero(is_unlisted))
