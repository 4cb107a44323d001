"""Every utterance gets its scores, as a few layers and one version."""

import functools
from collections.abc import Mapping
from typing import Any, Unpack

from shardtts.building.commands.add_field import add_to_draft
from shardtts.building.commands.provenance import describe_command
from shardtts.building.jobs import Counts
from shardtts.building.options import BuildResult, RunKeywords, RunOptions, takes_run_options
from shardtts.building.plan.matching import Given
from shardtts.building.transaction import Build, transact
from shardtts.errors import UsageError
from shardtts.fields.base import AUDIO
from shardtts.fields.builtin.scores import RATE, SIGNAL
from shardtts.format.members import TEXT
from shardtts.storage import Location, StorageOptions, open_store


@takes_run_options
def score(
    dataset: Location,
    *,
    overrides: Mapping[str, Any] | None = None,
    storage: StorageOptions | None = None,
    **run_options: Unpack[RunKeywords],
) -> BuildResult:
    """Score each utterance's sound and pace. No tar that is there changes."""
    options = RunOptions(**run_options)
    command = describe_command("score", overrides=overrides)
    steps = functools.partial(_score, Given(None, overrides))
    return transact(open_store(dataset, storage), steps, command, options)


def _score(given: Given, build: Build) -> Counts:
    if AUDIO not in build.draft.fields:
        raise UsageError(f"{build.store.url()} does not hold the audio, which scores need; run `pack` again with it")
    add_to_draft(SIGNAL, given, build)
    if build.packed.column(f"{TEXT}.size")[build.packed.kept].any():
        add_to_draft(RATE, given, build)
    return Counts(build.draft.utterances, {})
