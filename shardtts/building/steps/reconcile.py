"""The step of `update` for the utterances that the dataset has: they become what the corpus now says."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from shardtts.building.plan.recipes.matching import Given
from shardtts.building.plan.rows import Rows
from shardtts.building.plan.shards.assign import TRAIN, VAL, splits_by_speaker
from shardtts.building.steps.known import KnownRow, find_other_audio
from shardtts.building.steps.patches import hide_rows
from shardtts.building.steps.revise import Revisions, revise_rows
from shardtts.building.transaction import Build
from shardtts.errors import UsageError
from shardtts.format.edit_log import read_log
from shardtts.format.index import Reject
from shardtts.format.members import TEXT, Array
from shardtts.reasons import Kind
from shardtts.recipes.recipe import Recipe
from shardtts.terminal import counted


class Reconciled(NamedTuple):
    splits: dict[str, str]  # Of the utterances that have to be packed again, and so count as new, by id.
    unlisted: Array  # The rows that readers see and the corpus does not list.


def reconcile(build: Build, recipe: Recipe, given: Given, rows: Rows) -> Reconciled:
    """A new transcript, speaker, language or label is a patch. Other audio, or another split, needs a new row."""
    packed, revisions = build.packed, Revisions()
    split_for = _split_finder(build, rows)
    is_listed = np.zeros(packed.manifest.num_rows, bool)
    splits: dict[str, str] = {}

    def note_changes(known: KnownRow) -> bool:
        """Returns whether its row can stay, as far as the listing tells."""
        is_listed[known.row] = True
        split = split_for(known)
        if split != known.split:
            splits[known.utterance.id] = split
            return False
        revisions.add(known.row, known.new_values())
        return True

    with_other_audio = find_other_audio(build, recipe, rows, note_changes, follow_moves=True)
    for reject in with_other_audio:
        if reject.reason.kind == Kind.COMMAND_NOT_RUN:
            raise UsageError(f"{reject.id!r} would be lost, so nothing was changed: {reject.reason}")
    new_takes = {reject.id for reject in with_other_audio}
    _tell_of_corrected_takes(build, new_takes)
    revisions.forget(packed.rows_of(new_takes))  # Those values belong to the new audio.

    # A row whose new text is refused is packed again, to be rejected as in `pack` and count towards the same limit.
    refused: list[Reject] = []
    revise_rows(build, revisions, given, refuse=refused.append)
    replaced = packed.rows_of(new_takes | {reject.id for reject in refused})
    for utterance_id, position in zip(packed.ids(replaced), packed.shards_of(replaced).tolist(), strict=True):
        splits[utterance_id] = packed.manifest.shards[position].split

    hide_rows(build, packed.rows_of(splits.keys()), is_gone=True)
    for utterance_id in splits:
        rows.count_as_new(utterance_id)
    return Reconciled(splits, np.flatnonzero(packed.kept & ~is_listed))


def _split_finder(build: Build, rows: Rows) -> Callable[[KnownRow], str]:
    """A function that gives a known row its split. The corpus decides, unless the dataset held the row out."""
    provenance = build.draft.provenance
    has_own_val, goes_by_speaker = VAL in rows.all.distinct("split"), bool(splits_by_speaker(build.packed))

    def split_for(known: KnownRow) -> str:
        listed = known.utterance.split
        if listed not in (None, TRAIN):
            return str(listed)
        if listed is None and (goes_by_speaker or not provenance.has_all_sources):
            return known.split
        was_held_out = known.split == VAL and provenance.val != 0 and not (listed and has_own_val)
        return VAL if was_held_out else TRAIN

    return split_for


def _tell_of_corrected_takes(build: Build, ids: set[str]) -> None:
    log = read_log(build.store, build.draft.edits.log) if ids else ()
    latest = {edit.id: edit for edit in log if edit.id in ids and TEXT in edit.values}
    if corrected := sorted(edit.id for edit in latest.values() if edit.values[TEXT] != edit.was[TEXT]):
        build.outcome.append(
            f"the corrected transcript stays with the new audio of {counted(len(corrected), 'utterance')}, such as "
            f"{corrected[0]!r}; check that it still fits"
        )
