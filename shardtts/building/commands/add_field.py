"""One field is added to a packed dataset, as a layer."""

import functools
from collections.abc import Iterator, Mapping
from typing import Any, Unpack

from msgspec.structs import replace

from shardtts.building.commands.describing import describe_command
from shardtts.building.draft import without_field
from shardtts.building.jobs import Counts
from shardtts.building.options import BuildResult, RunKeywords, RunOptions, takes_run_options
from shardtts.building.plan.recipes.contradictions import require_inputs_fit, require_shards_fit
from shardtts.building.plan.recipes.matching import Given, graph_over
from shardtts.building.plan.recipes.transcripts import require_transcripts
from shardtts.building.steps.codebooks import with_codebook
from shardtts.building.steps.corrections import fill_gaps
from shardtts.building.steps.layers import add_layer
from shardtts.building.steps.remember import remember
from shardtts.building.steps.tokenizer import store_tokenizer
from shardtts.building.transaction import Build, transact
from shardtts.fields.kinds import companion_of
from shardtts.format import names
from shardtts.format.index import Record
from shardtts.reading.records import kept_records
from shardtts.recipes.graph import FieldGraph, weights_notices
from shardtts.recipes.recipe import Recipe, RecipeSource
from shardtts.recipes.vocabularies import is_left_to_corpus, with_vocabularies
from shardtts.storage import Location, StorageOptions, open_store
from shardtts.storage.options import puts_storage_in_force


@takes_run_options
@puts_storage_in_force
def add_field(
    field: str,
    dataset: Location,
    recipe: RecipeSource | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    storage: StorageOptions | None = None,
    **run_options: Unpack[RunKeywords],
) -> BuildResult:
    """Add one field to a packed dataset, as a layer. No tar that is there changes.

    The field's settings are the dataset's, changed by `recipe` and then by `overrides`. Values that were computed
    before with the same settings are reused. A layer of the same name is replaced.

    Args:
        field: The name of a built-in field, or of one that is registered or that the recipe imports.
        dataset: The folder or URL of a packed dataset.
        recipe: A built-in name, a TOML file, or a trainer's config. None means the dataset's own settings.
        overrides: Recipe keys to change, such as `{"mulaw.bits": 9}`. None changes nothing.
        storage: How URLs are read and written. None means the usual `StorageOptions`.
        **run_options: How the work is run. These are the keywords of `RunOptions`, such as `workers` and `device`.

    Returns:
        The new version's number, how many utterances have the field, and how many it leaves out.
    """
    options = RunOptions(**run_options)
    command = describe_command("extract_field", field, recipe=recipe, overrides=overrides)
    steps = functools.partial(add_to_draft, field, Given(recipe, overrides))
    return transact(open_store(dataset, storage), steps, command, options)


def add_to_draft(field: str, given: Given, build: Build) -> Counts:
    """Give the draft this field, and before it the field's companion if it needs that."""
    require_transcripts(build, _recipe_for(build, field, given), field)
    if companion := _companion_to_add(build, field, given):
        add_and_tell_of_rejects(companion, given, build)

    graph = with_codebook(build, _graph_of(build, field, given))
    require_shards_fit(build.draft, graph, field)
    store_tokenizer(build, graph, field)
    if field in build.draft.shard_fields:
        return _fill_shard_field(build, graph, field)
    is_learnt = is_left_to_corpus(_recipe_for(build, field, given).field(field))
    add_layer(build, graph, field)
    _drop_layers_made_from_earlier(build, field)
    _remember_whether_learnt(build, field, is_learnt)
    layer = build.draft.layers[field]
    return Counts(sum(tar.utterances for tar in layer.tars), layer.rejected)


def add_and_tell_of_rejects(field: str, given: Given, build: Build) -> None:
    """Add a field whose rejects the command's result will not count, so that they need a notice."""
    listed = build.store.url(names.in_layer(field, names.REJECTED))
    for kind, tally in add_to_draft(field, given, build).rejected.items():
        build.outcome.append(f"{field}: rejected {tally.count:,} x {kind} (see {listed})")


def _fill_shard_field(build: Build, graph: FieldGraph, field: str) -> Counts:
    """Fill the gaps that an edit leaves in a field of the shards when its code or model is not at hand."""
    if not build.packed.may_lack(field):
        build.outcome.append(f"the shards already hold {field}")
        return Counts(build.draft.utterances, {})
    return Counts(build.draft.utterances - len(fill_gaps(build, graph, field)), {})


def _remember_whether_learnt(build: Build, field: str, is_learnt: bool) -> None:
    """The dataset's own settings spell learnt symbols out, so the same symbols again are still learnt ones."""
    provenance = build.draft.provenance
    learnt = set(provenance.learnt)
    if is_learnt:
        learnt.add(field)
    elif build.base and build.base.vocabularies.get(field) != build.draft.vocabularies.get(field):
        learnt.discard(field)
    remember(build, replace(provenance, learnt=tuple(sorted(learnt))))


def _recipe_for(build: Build, field: str, given: Given) -> Recipe:
    layer = build.draft.layers.get(field)
    tables = build.draft.recipe | (layer.settings if layer else {})
    return given.load(build.store, build.draft, tables, [field])


def _graph_of(build: Build, field: str, given: Given) -> FieldGraph:
    draft, recipe = build.draft, _recipe_for(build, field, given)
    graph = graph_over(draft, recipe, field)
    require_inputs_fit(draft, graph, field)
    build.notify(*recipe.notices, *weights_notices(graph))
    return graph_over(draft, with_vocabularies(graph, _PackedRecords(build), draft), field)


class _PackedRecords:
    """The draft's records. They are read only if a vocabulary is to be learnt, and once for each vocabulary."""

    def __init__(self, build: Build) -> None:
        self._build = build

    def __iter__(self) -> Iterator[Record]:
        for position in range(len(self._build.draft.shards)):
            yield from kept_records(self._build.packed, position)


def _companion_to_add(build: Build, field: str, given: Given) -> str | None:
    """The field's companion, if it is made from that. Tokens that the dataset has are never changed in passing."""
    recipe = _recipe_for(build, field, given)
    companion = companion_of(field, recipe.to_tables().get(field))
    if companion is None or companion not in recipe.field(field).inputs():
        return None
    if companion not in build.draft.fields:
        return companion
    if companion == "tokens":
        return None
    if build.options.part is None:
        return companion  # Even if it is up to date, for its lost tars and the rejects that deserve another try.
    # A part ends after its first layer, so that must be the first one that is out of date.
    is_up_to_date = _graph_of(build, companion, given).specs[companion] == build.draft.fields[companion]
    return None if is_up_to_date else companion


def _drop_layers_made_from_earlier(build: Build, field: str) -> None:
    fingerprint = build.draft.fields[field].fingerprint
    for name in build.draft.layers:
        spec = build.draft.fields.get(name)
        if spec and spec.recipe_inputs.get(field, fingerprint) != fingerprint:
            build.draft = without_field(build.draft, name)
            build.outcome.append(f"dropped the layer {name}: it was made from the earlier {field}")
