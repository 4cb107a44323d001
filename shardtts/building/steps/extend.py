"""The steps that make a corpus's new rows further shards, with all of the dataset's fields."""

from collections.abc import Mapping, Sequence

from shardtts.building.draft import FieldEntry, with_derived_fields_updated, with_field
from shardtts.building.jobs import Slot
from shardtts.building.output.labels import require_few_labels
from shardtts.building.plan.recipes.matching import graph_over, layer_graph, shards_graph
from shardtts.building.plan.recipes.own_recipes import OwnRecipes
from shardtts.building.plan.rows import Rows
from shardtts.building.steps.known import check_repeated_audio
from shardtts.building.steps.layers import extend_layer
from shardtts.building.steps.shards import add_shards, build_shards, number_speakers
from shardtts.building.transaction import Build
from shardtts.format.manifest import Manifest
from shardtts.recipes.graph import FieldGraph, resolve_fields
from shardtts.recipes.vocabularies import with_vocabularies


def require_room_for_labels(build: Build, rows: Rows) -> None:
    known = set(build.packed.label_names)
    if new := {name for utterance in rows.new for name in utterance.labels} - known:
        require_few_labels(known | new, f"with those of {build.store.url()}")


def build_new_shards(
    build: Build, recipes: OwnRecipes, rows: Rows, slots: Sequence[Slot], speakers: Mapping[str, int] | None = None
) -> list[str]:
    """Write the tars of the new rows. Returns the names of their indexes, for `add_new_shards`."""
    graph = _with_new_symbols(build, recipes, rows)
    number_speakers(build, rows, speakers)
    return build_shards(build, graph, rows, slots)


def add_new_shards(build: Build, recipes: OwnRecipes, rows: Rows, index_names: Sequence[str], before: Manifest) -> None:
    """Add the new shards to the draft, and extend each layer. `before` is the draft from before they were built."""
    add_shards(build, rows, index_names)
    check_repeated_audio(build, before)
    for name in before.layers_in_order:
        recipe = recipes.for_layer(build.draft, name)
        recipe = with_vocabularies(graph_over(build.draft, recipe, name), rows.new, before)
        extend_layer(build, layer_graph(build.store, build.draft, recipe, name), name, rows, before)
    if build.draft.vocabularies != before.vocabularies:
        build.draft = with_derived_fields_updated(build.draft)


def _with_new_symbols(build: Build, recipes: OwnRecipes, rows: Rows) -> FieldGraph:
    """The graph of the shards' fields. Vocabularies that are left to the corpus grow at their ends."""
    before = build.draft
    recipe = recipes.for_shards(before)
    recipe = with_vocabularies(resolve_fields(recipe, recipe.fields), rows.new, before)
    graph = shards_graph(build.store, before, recipe)
    for name in recipe.fields:
        if graph.specs[name].fingerprint != before.fields[name].fingerprint:
            build.draft = with_field(build.draft, FieldEntry.of_graph(graph, name))
    return graph
