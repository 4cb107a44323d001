"""Every utterance gets its scores, as a few layers and one version."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from shardtts.building.commands.add_field import add_and_tell_of_rejects, add_to_draft
from shardtts.building.commands.describing import describe_command
from shardtts.building.executors.job_array import ShareBuilt
from shardtts.building.jobs import Counts
from shardtts.building.options import BuildResult, RunKeywords, RunOptions, takes_run_options
from shardtts.building.plan.recipes.matching import Given, graph_over
from shardtts.building.plan.recipes.transcripts import has_transcripts, require_transcripts
from shardtts.building.transaction import Build, transact
from shardtts.errors import Error, UsageError
from shardtts.fields.base import AUDIO, FIELDS, is_built_in
from shardtts.fields.builtin.scores import MOS, RATE, SIGNAL, SPEAKER_LIKENESS, VOICE
from shardtts.fields.kinds import source_key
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
    """Score each utterance's noise, echo, level, silences, cut words, pace and voice.

    The scores are added to the dataset as layers, in one version. Filters, `remove` and the report can use them as
    they would any scalar field. Scores that are there already are reused, so a call that was killed can be made again.

    Args:
        dataset: The folder or URL of a packed dataset that holds its audio.
        mos: Also predict an opinion score, with DNSMOS. It is slow without a GPU.
        cer: Also check the transcripts against what a recogniser hears. It is slow without a GPU.
        likeness: Compare each utterance's voice with the rest of its speaker's. If the model for that cannot be had,
            this score is left out, and the result's notices say so.
        overrides: Recipe keys for the models, such as `{"heard.model": "openai/whisper-tiny"}`. None changes nothing.
        storage: How URLs are read and written. None means the usual `StorageOptions`.
        **run_options: How the work is run. These are the keywords of `RunOptions`, such as `workers` and `device`.

    Returns:
        The new version's number. Its notices tell of scores and utterances that were left out.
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
        _require_name_is_free(build, name)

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

    fields = [_CER if name == _HEARD else name for name in from_audio]  # Adding cer adds heard too.
    if has_transcripts(build.packed):
        fields.insert(1, RATE)
    else:
        build.outcome.append("left out speaking_rate, as no utterance has a transcript")
    for name in fields:
        add_and_tell_of_rejects(name, given, build)
    return Counts(build.draft.utterances, {})


def _require_name_is_free(build: Build, name: str) -> None:
    spec = build.draft.fields.get(name)
    if not is_built_in(FIELDS[name]) or (spec and not (spec.scores or spec.likeness)):
        raise UsageError(f"scores are stored in a field called {name}, and you have one of that name; rename yours")


def _require_model(build: Build, given: Given, name: str) -> None:
    graph_over(build.draft, given.for_layer(build.store, build.draft, name), name)


def _has_voice_model(build: Build, given: Given) -> bool:
    """Whether it can be loaded. It runs unasked, so a missing extra or network must not stop the other scores."""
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
    """Build this part's share of each field. They do not rest on each other, so one job array serves them all."""
    share = ShareBuilt(Counts(0, {}))
    for name in fields:
        try:
            add_to_draft(name, given, build)
        except ShareBuilt as built:
            share = built
    build.notify(*build.outcome)
    return share
