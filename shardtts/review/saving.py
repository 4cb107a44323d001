"""Pending changes as one edit of the very version that they were checked against."""

from shardtts.building.commands.describing import describe_command
from shardtts.building.commands.edit import WantedEdit, edit_steps
from shardtts.building.options import BuildResult, RunOptions
from shardtts.building.plan.recipes.matching import Given
from shardtts.building.transaction import Build, transact
from shardtts.corpus.edits.source import open_edit_rows
from shardtts.errors import Error
from shardtts.review.pending import Pending


class OutdatedError(Error):
    """The page asks about something that has changed since it looked."""


def save_pending(pending: Pending, given: Given) -> BuildResult:
    """Commit the changes, unless the dataset has a newer version than they were checked against.

    A plain `edit` would be replayed on whatever is committed meanwhile, and overwrite it unseen.
    """
    checked = pending.snapshot.packed
    with open_edit_rows(pending.as_edit()) as rows:

        def steps(build: Build) -> None:
            if build.draft.version.number != checked.manifest.version.number:
                raise OutdatedError("another command has just changed the dataset; look at the changes again")
            edit_steps(WantedEdit(rows, clear=(), new_speaker_names={}, given=given, dry_run=False), build)

        return transact(checked.store, steps, describe_command("review", recipe=given.source), RunOptions(workers=0))
