"""Corrections, labels and removals, by id. No shard is written."""

import functools
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from shardtts.building.commands.describing import describe_command
from shardtts.building.options import BuildResult, RunOptions
from shardtts.building.output.edit_log import extended_log
from shardtts.building.plan.edits.differences import Difference, find_differences
from shardtts.building.plan.recipes.matching import Given
from shardtts.building.steps.revise import Revisions, revise_rows
from shardtts.building.steps.speakers import rename_speakers as rename
from shardtts.building.transaction import Build, rehearse, transact
from shardtts.corpus.edits.source import EditRows, EditSource, open_edit_rows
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
    """Change transcripts, speakers, languages and labels, and remove utterances or bring them back.

    All of the changes become one version, or none does. It needs no corpus and writes no shard. Fields that are made
    from a changed value, such as tokens, are made again. The edits outlive later runs of `pack_corpus` and `update`.

    Args:
        dataset: The folder or URL of a packed dataset.
        changes: A CSV, JSONL or Parquet file, a DataFrame, or mappings such as `{"id": "a", "text": "Mended."}`. Each
            row has an `id`, and any of `text`, `speaker`, `language` and `remove`. Other columns are labels. An empty
            cell changes nothing.
        clear: Labels to take from the utterances that `changes` lists without a value for them.
        rename_speakers: New names by old ones, such as `{"ana": "Ana"}`. Speakers who get the same name become one.
            None renames nobody.
        encoding: The encoding of the file of changes. None means UTF-8, or what its byte order mark says.
        recipe: The recipe that names your code or models, if fields that are made with them must be made again. None
            means the dataset's own settings.
        overrides: Keys of that recipe to change. None changes nothing.
        dry_run: Change nothing, and say in the result's notices what would change.
        storage: How URLs are read and written. None means the usual `StorageOptions`.
        workers: How many processes to use. None means one for each core, and 0 works in this process.
        device: Where models run. It is "cpu", "cuda" for every GPU, some GPUs such as "cuda:0,cuda:1", or "auto",
            which prefers CUDA.
        progress: Show progress, and print notices as they come.

    Returns:
        The new version's number. Its notices say what has changed.
    """
    options, store = RunOptions(workers=workers, device=device, progress=progress), open_store(dataset, storage)
    require_booleans(dry_run=dry_run)
    is_list = isinstance(clear, list | tuple) and all(isinstance(name, str) for name in clear)
    require(is_list, "clear", clear, "a list of labels")
    new_names = _checked_names(rename_speakers or {})
    command = describe_command(
        "edit",
        *_words_for(changes, renames_speakers=bool(new_names)),
        clear=clear or None,
        rename_speakers=[f"{old}={new}" for old, new in new_names.items()] or None,
        recipe=recipe,
        overrides=overrides,
    )
    with open_edit_rows(changes, encoding) as rows:
        steps = functools.partial(edit_steps, WantedEdit(rows, clear, new_names, Given(recipe, overrides), dry_run))
        return rehearse(store, steps, options) if dry_run else transact(store, steps, command, options)


def _words_for(changes: EditSource, *, renames_speakers: bool) -> list[object]:
    """How the log names the changes. Rows that come from a program have no path."""
    if isinstance(changes, str | os.PathLike):
        return [changes]
    return [] if renames_speakers else ["ROWS"]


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
        """Fail with the line of the edit. That is found by reading again, as keeping each would take much memory."""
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
    removed = functools.cache(lambda: removed_ids(build.store, packed.manifest.edits.log))  # Seldom needed.
    return find_differences(packed, wanted.rows, wanted.clear, lambda name: name in removed(), build.notify)


def _gathering(build: Build, differences: Iterator[Difference], revisions: Revisions) -> Iterator[LoggedEdit]:
    """Turn the differences into lines of the log, and add each to `revisions` on the way."""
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
    """Pass the differences on, and tell the user of the first few."""
    count = 0
    for count, difference in enumerate(differences, 1):
        if count <= _DIFFERENCES_SHOWN:
            source, utterance_id, _, values, was = difference
            changes = "; ".join(f"{key} {was[key]!r:.200} -> {value!r:.200}" for key, value in values.items())
            build.outcome.append(f"{source}: {utterance_id!r}: {changes}")
        yield difference
    if count > _DIFFERENCES_SHOWN:
        build.outcome.append(f"and {counted(count - _DIFFERENCES_SHOWN, 'more row')}")
