"""Changing which tars hold which fields and edits. Members are copied, and nothing is computed."""

import functools
from collections.abc import Sequence

from shardtts.building.commands.describing import describe_command
from shardtts.building.draft import without_field
from shardtts.building.options import BuildResult, RunOptions
from shardtts.building.steps.fold import fold
from shardtts.building.steps.shards import rewrite_shards
from shardtts.building.transaction import Build, transact
from shardtts.errors import UsageError, unknown_name
from shardtts.storage import Location, open_store
from shardtts.terminal import counted


def merge_layers(dataset: Location, fields: Sequence[str] | None, options: RunOptions) -> BuildResult:
    """Move these layers, or all that can be moved, into the shards, and fold the edits in."""
    command = describe_command("merge", fields=fields)
    return transact(open_store(dataset), functools.partial(_merge, fields), command, options)


def drop_field(dataset: Location, field: str, options: RunOptions) -> BuildResult:
    """Remove a field, and those that readers derive from it."""
    return transact(open_store(dataset), functools.partial(_drop, field), describe_command("drop", field), options)


def _merge(fields: Sequence[str] | None, build: Build) -> None:
    draft, packed, merged = build.draft, build.packed, []
    for name in dict.fromkeys(draft.layers if fields is None else fields):
        if name not in draft.layers:
            raise unknown_name("layer", name, draft.layers)
        missing = packed.count_lacking(name)
        cause = f"it leaves out {counted(missing, 'utterance')}, and a shard has every field of each"
        if not missing:
            merged.append(name)
        elif fields is None:
            build.outcome.append(f"{name} stays a layer: {cause}")
        else:
            raise UsageError(f"{name} cannot be merged: {cause}")
    fold(build, merged)
    moved = [*merged, "the edits"] if draft.patches else merged
    build.outcome.append(f"merged {', '.join(moved)} into the shards" if moved else "nothing to merge")
    if removed := int(packed.removed.sum()):
        build.outcome.append(
            f"the shards no longer hold the {counted(removed, 'removed utterance')}; "
            "bringing one back now takes its corpus"
        )


def _drop(field: str, build: Build) -> None:
    draft = build.draft
    if field in build.packed.score_names:  # A score goes with all the others of its field.
        field = draft.scores[build.packed.score_names[field]]
    if field not in draft.fields:
        raise unknown_name("field", field, draft.fields)
    revised = without_field(draft, field)
    if not revised.fields:
        raise UsageError(f"without {field}, {build.store.url()} would have no field left; delete the dataset instead")
    rewrite_shards(build, revised)
    dropped = [name for name in draft.fields if name not in revised.fields]
    dropped += [score for score in draft.scores if score not in revised.scores]
    build.outcome.append(f"dropped {', '.join(dropped)}")
