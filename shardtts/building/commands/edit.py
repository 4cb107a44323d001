"""Corrections, labels and removals, by id. No shard is written."""

import functools
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from shardtts.building.commands.provenance import describe_command
from shardtts.building.options import BuildResult, RunOptions
from shardtts.building.output.edit_log import extended_log
from shardtts.building.plan.differences import Difference, find_differences
from shardtts.building.plan.matching import Given
from shardtts.building.steps.revise import Revisions, revise_rows
from shardtts.building.steps.speakers import rename_speakers as rename
from shardtts.building.transaction import Build, rehearse, transact
from shardtts.corpus.edit_rows import EditRows, EditSource, open_edit_rows
from shardtts.errors import CorpusError, UsageError, require, require_booleans
from shardtts.format.edit_log import LoggedEdit, removed_ids
from shardtts.format.index import Reject
from shardtts.reading.packed import Packed
from shardtts.recipes.recipe import RecipeSource
from shardtts.storage import Location, StorageOptions, open_store
from shardtts.storage.options import puts_storage_in_force
from shardtts.terminal import command_line, counted

_DIFFERENCES_SHOWN = 20


class WantedEdit(NamedTuple):
    rows: EditRows
    clear: Sequence[str]
    new_speaker_names: Mapping[str, str]
    given: Given
    dry_run: bool


@puts_storage_in_force
def edit(
    dataset: Location,
    changes: EditSource = (),
    *,
    clear: Sequence[str] = (),
    rename_speakers: Mapping[str, str] | None = None,
    encoding: str | None = None,
    recipe: RecipeSource | None = None,
    overrides: Mapping[str, Any] | None = None,
    dry_run: bool = False,
    storage: StorageOptions | None = None,
    workers: int | None = None,
    device: str = "auto",
    progress: bool = False,
) -> BuildResult:
    """Change transcripts, speakers, languages and labels, and remove utterances or bring them back, as one version.

    `changes` is a CSV, JSONL or Parquet file, a DataFrame, or mappings such as `{"id": "a", "text": "Mended."}`.
    `shardtts edit --help` explains the other arguments.
    """
    options, store = RunOptions(workers=workers, device=device, progress=progress), open_store(dataset, storage)
    require_booleans(dry_run=dry_run)
    is_list = isinstance(clear, list | tuple) and all(isinstance(name, str) for name in clear)
    require(is_list, "clear", clear, "a list of labels")
    new_names = _checked_names(rename_speakers or {})
    command = describe_command(
        "edit",
        *([changes] if isinstance(changes, str | os.PathLike) else ["ROWS"] if not new_names else []),
        clear=clear or None,
        rename_speakers=[f"{old}={new}" for old, new in new_names.items()] or None,
        recipe=recipe,
        overrides=overrides,
    )
    with open_edit_rows(changes, encoding) as rows:
        steps = functools.partial(edit_steps, WantedEdit(rows, clear, new_names, Given(recipe, overrides), dry_run))
        return rehearse(store, steps, options) if dry_run else transact(store, steps, command, options)


def _checked_names(new_names: Mapping[str, str]) -> dict[str, str]:
    is_valid = isinstance(new_names, Mapping) and all(
        isinstance(old, str) and isinstance(new, str) and new.strip() and new.isprintable()
        for old, new in new_names.items()
    )
    require(is_valid, "rename_speakers", new_names, "a new name for each of some speakers, and none of them empty")
    return {old: new.strip() for old, new in new_names.items()}


def edit_steps(wanted: WantedEdit, build: Build) -> None:
    build.tells_all_changes = True
    before, revisions = build.packed, Revisions()

    def refuse(reject: Reject) -> None:
        """The line is found by reading again, as remembering it for each id would take much memory."""
        sources = (each.source for each in _differences(build, before, wanted) if each.id == reject.id)
        source = next(sources, "--rename_speakers")
        raise CorpusError(f"{source}: pack would reject {reject.id!r}, so nothing was changed: {reject.reason}")

    differences = _differences(build, before, wanted)
    if wanted.dry_run:
        differences = _showing(build, differences)
    log = extended_log(build.destination, build.draft.edits.log, _gathering(build, differences, revisions))
    build.draft = replace(build.draft, edits=replace(build.draft.edits, log=log))
    revise_rows(build, revisions, wanted.given, refuse)
    rename(build, wanted.new_speaker_names, wanted.given, refuse)
    if build.draft.utterances == 0:
        raise UsageError(f"that would remove every utterance of {build.store.url()}; delete the dataset instead")


def _differences(build: Build, packed: Packed, wanted: WantedEdit) -> Iterator[Difference]:
    removed = functools.cache(lambda: removed_ids(build.store, packed.manifest.edits.log))
    return find_differences(packed, wanted.rows, wanted.clear, lambda name: name in removed(), build.notify)


def _gathering(build: Build, differences: Iterator[Difference], revisions: Revisions) -> Iterator[LoggedEdit]:
    without_row = 0
    for difference in differences:
        if difference.row is None:
            without_row += 1
        else:
            revisions.add(difference.row, difference.values)
        yield LoggedEdit(difference.id, difference.values, difference.was)
    if without_row:
        build.outcome.append(
            f"{without_row:,} of the utterances to bring back are no longer in the shards; to pack them from the "
            f"corpus again: {command_line('update', build.store.url())}"
        )


def _showing(build: Build, differences: Iterator[Difference]) -> Iterator[Difference]:
    count = 0
    for count, difference in enumerate(differences, 1):
        if count <= _DIFFERENCES_SHOWN:
            source, utterance_id, _, values, was = difference
            changes = "; ".join(f"{key} {was[key]!r:.200} -> {value!r:.200}" for key, value in values.items())
            build.outcome.append(f"{source}: {utterance_id!r}: {changes}")
        yield difference
    if count > _DIFFERENCES_SHOWN:
        build.outcome.append(f"and {counted(count - _DIFFERENCES_SHOWN, 'more row')}")
