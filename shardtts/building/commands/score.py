"""Every utterance gets its scores, as a few layers and one version."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from shardtts.building.commands.add_field import add_to_draft
from shardtts.building.commands.provenance import describe_command
from shardtts.building.executors.job_array import ShareBuilt
from shardtts.building.jobs import Counts
from shardtts.building.options import BuildResult, RunKeywords, RunOptions, takes_run_options
from shardtts.building.plan.matching import Given, graph_over
from shardtts.building.plan.transcripts import has_transcripts, require_transcripts
from shardtts.building.transaction import Build, transact
from shardtts.errors import Error, UsageError
from shardtts.fields.base import AUDIO, FIELDS, is_built_in
from shardtts.fields.builtin.scores import MOS, RATE, SIGNAL, SPEAKER_LIKENESS, VOICE
from shardtts.fields.kinds import source_key
from shardtts.format import names
from shardtts.storage import Location, StorageOptions, open_store
from shardtts.storage.options import puts_storage_in_force

DEFAULT_RECOGNISER = "openai/whisper-small"

_HEARD, _CER = "heard", "cer"


@takes_run_options
@puts_storage_in_force
def score(
    dataset: Location,
    *,
    mos: bool = False,
    cer: bool = False,
    likeness: bool = True,
    overrides: Mapping[str, Any] | None = None,
    storage: StorageOptions | None = None,
    **run_options: Unpack[RunKeywords],
) -> BuildResult:
    """Give each utterance scalar fields for its noise, echo, level, silences, cut words, pace and voice.

    `mos` adds a predicted opinion score, and `cer` checks the transcripts with a recogniser. Both are slow. `likeness`
    compares each voice with the rest of its speaker's; where its model cannot be had, the result's notices say so.
    `overrides` has recipe keys for the models, such as `{"heard.model": "openai/whisper-tiny"}`.
    """
    options = RunOptions(**run_options)
    skipped = [] if likeness else ["--likeness=false"]
    command = describe_command("score", *skipped, mos=mos, cer=cer, overrides=overrides)
    steps = functools.partial(_score, overrides or {}, mos=mos, cer=cer, likeness=likeness)
    return transact(open_store(dataset, storage), steps, command, options)


def _score(overrides: Mapping[str, Any], build: Build, *, mos: bool, cer: bool, likeness: bool) -> Counts:
    if AUDIO not in build.draft.fields:
        raise UsageError(f"{build.store.url()} does not hold the audio, which scores need; run `pack` again with it")
    if cer and not source_key(_HEARD, build.draft.recipe.get(_HEARD)) and "heard.factory" not in overrides:
        overrides = {"heard.model": DEFAULT_RECOGNISER, **overrides}
    given = Given(None, overrides)
    for name in (SIGNAL, RATE, VOICE, MOS):
        _require_own(build, name)

    # What can fail is tried before anything is computed.
    from_audio = [SIGNAL]
    if likeness and _has_voice_model(build, given):
        from_audio.append(VOICE)
    if mos:
        _require_model(build, given, MOS)
        from_audio.append(MOS)
    if cer:
        require_transcripts(build, given.for_layer(build.store, build.draft, _CER), _CER)
        _require_model(build, given, _HEARD)
        from_audio.append(_HEARD)
    if build.options.part is not None:
        raise _build_share(build, given, from_audio)

    fields = [_CER if name == _HEARD else name for name in from_audio]  # That adds what it is made from.
    if has_transcripts(build.packed):
        fields.insert(1, RATE)
    else:
        build.outcome.append("left out speaking_rate, as no utterance has a transcript")
    for name in fields:
        _tell_of_rejects(build, name, add_to_draft(name, given, build))
    return Counts(build.draft.utterances, {})


def _require_own(build: Build, name: str) -> None:
    spec = build.draft.fields.get(name)
    if not is_built_in(FIELDS[name]) or (spec and not (spec.scores or spec.likeness)):
        raise UsageError(f"scores are stored in a field called {name}, and you have one of that name; rename yours")


def _require_model(build: Build, given: Given, name: str) -> None:
    graph_over(build.draft, given.for_layer(build.store, build.draft, name), name)


def _has_voice_model(build: Build, given: Given) -> bool:
    """It runs unasked, so the other scores do not wait for an extra or a network."""
    try:
        _require_model(build, given, VOICE)
    except Error as error:
        if isinstance(error, UsageError) or f"{VOICE}.model" in (given.overrides or ()):
            raise
        outcome = "kept the voices as they are" if VOICE in build.draft.fields else f"left out {SPEAKER_LIKENESS}"
        build.outcome.append(f"{outcome}: {error}")
        return False
    return True


def _build_share(build: Build, given: Given, fields: Sequence[str]) -> ShareBuilt:
    """None of these fields is made from another, so one job array serves them all. The last run makes the rest."""
    share = ShareBuilt(Counts(0, {}))
    for name in fields:
        try:
            add_to_draft(name, given, build)
        except ShareBuilt as built:
            share = built
    build.notify(*build.outcome)
    return share


def _tell_of_rejects(build: Build, name: str, counts: Counts) -> None:
    listed = build.store.url(names.in_layer(name, names.REJECTED))
    build.outcome += [
        f"{name}: rejected {tally.count:,} x {kind} (see {listed})" for kind, tally in counts.rejected.items()
    ]
