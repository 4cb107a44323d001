"""Finding the recipe that makes a dataset's fields exactly as they are stored, for more utterances or lost ones."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from shardtts.errors import Error, UsageError
from shardtts.fields.base import AUDIO, FIELDS, is_built_in
from shardtts.fields.builtin.imported import CODES, ImportedCodes
from shardtts.fields.kinds import source_key
from shardtts.fields.settings import as_table
from shardtts.format.codebook import read_codebook
from shardtts.format.manifest import Manifest
from shardtts.recipes.graph import FieldGraph, decoding_fingerprint, resolve_fields, with_centroids
from shardtts.recipes.recipe import Recipe, RecipeSource, load_recipe, untrusted
from shardtts.recipes.vocabularies import with_stored_tokenizer, with_stored_vocabularies
from shardtts.storage import Store


class Given(NamedTuple):
    """What the user gave on top of the dataset's own settings. Their code runs only if they name it again."""

    source: RecipeSource | None = None
    overrides: Mapping[str, Any] | None = None

    def for_shards(self, store: Store, manifest: Manifest) -> Recipe:
        fields = manifest.shard_fields
        loaded = self.load(store, manifest, manifest.recipe, fields or [AUDIO])
        return dataclasses.replace(loaded, fields=tuple(fields))

    def for_layer(self, store: Store, manifest: Manifest, name: str) -> Recipe:
        """The recipe for a layer. Its audio and frames are the dataset's, whatever recipe it came from."""
        layer = manifest.layers.get(name)  # It may have been merged.
        loaded = self.load(store, manifest, manifest.recipe | (layer.settings if layer else {}), [name])
        packed = packed_recipe(manifest)
        return dataclasses.replace(loaded, audio=packed.audio, stft=packed.stft)

    def load(self, store: Store, manifest: Manifest, tables: Mapping[str, Any], fields: list[str]) -> Recipe:
        """The recipe for `fields`: these tables of the dataset, changed by what was given."""
        recipe = load_recipe(self.source, fields=fields, overrides=self.overrides, dataset_tables=tables)
        is_named_again = self.source is not None or "tokens.tokenizer" in (self.overrides or ())
        return with_stored_tokenizer(recipe, store, manifest, is_named_again=is_named_again)


def packed_recipe(manifest: Manifest) -> Recipe:
    """The dataset's audio, frames and limits. It needs none of a user's code."""
    return load_recipe(fields=[AUDIO], dataset_tables=manifest.recipe)


def copying_graph(manifest: Manifest, fields: Iterable[str]) -> FieldGraph:
    """A graph without code, for stored fields whose members are only copied."""
    return FieldGraph(packed_recipe(manifest), {name: manifest.fields[name] for name in fields}, code={})


def graph_over(manifest: Manifest, recipe: Recipe, name: str) -> FieldGraph:
    """The graph that makes one field from the others as they are stored."""
    stored = {other: manifest.fields[other] for other in manifest.stored_fields if other != name}
    return resolve_fields(with_stored_vocabularies(recipe, manifest, stored), [name], stored)


def layer_graph(store: Store, manifest: Manifest, recipe: Recipe, name: str) -> FieldGraph:
    """The graph that makes a layer which the dataset has, with the dataset's codebook if it needs one."""
    return _with_own_codebooks(store, manifest, graph_over(manifest, recipe, name))


def shards_graph(store: Store, manifest: Manifest, recipe: Recipe) -> FieldGraph:
    """The graph that makes the fields of the dataset's shards. After a merge, units may be among them.

    It also has the code of the fields that readers derive from them, as that sets limits on an utterance.
    """
    unstored = (name for name in manifest.fields if name not in manifest.stored_fields)
    derived = [name for name in unstored if manifest.layers.keys().isdisjoint(manifest.fields[name].recipe_inputs)]
    graph = _with_own_codebooks(store, manifest, resolve_fields(recipe, recipe.fields))
    return dataclasses.replace(graph, code={name: recipe.field(name) for name in derived} | dict(graph.code))


def _with_own_codebooks(store: Store, manifest: Manifest, graph: FieldGraph) -> FieldGraph:
    for name, spec in manifest.fields.items():
        if spec.codebook and name in graph.code and graph.specs[name].fitted:
            graph = with_centroids(graph, name, spec.codebook, read_codebook(store, spec.codebook.path))
    return graph


def shards_mismatch(store: Store, manifest: Manifest, given: Given) -> str | None:
    """What would not be made as in the shards, if anything."""
    recipe = with_stored_vocabularies(given.for_shards(store, manifest), manifest, manifest.vocabularies)
    packed = packed_recipe(manifest)
    if decoding_fingerprint(recipe.audio) != decoding_fingerprint(packed.audio) or recipe.stft != packed.stft:
        return "audio or stft"
    codes = recipe.configured.get(CODES)
    if isinstance(codes, ImportedCodes) and as_table(codes) != manifest.recipe.get(CODES):
        return CODES  # Its column and shape too, as `update` reads every source with the dataset's.
    specs = shards_graph(store, manifest, recipe).specs
    return next((name for name in recipe.fields if specs[name].fingerprint != manifest.fields[name].fingerprint), None)


def match_layer(store: Store, manifest: Manifest, name: str, given: Given) -> Given:
    """As much of what was given as leaves the layer's fingerprint as it is. A layer keeps its own settings."""
    failures: list[Error] = []
    for candidate in (given, Given(None, given.overrides), Given()):
        try:
            recipe = candidate.for_layer(store, manifest, name)
            recipe = with_stored_vocabularies(recipe, manifest, manifest.vocabularies)
            if layer_graph(store, manifest, recipe, name).specs[name].fingerprint == manifest.fields[name].fingerprint:
                return candidate
        except UsageError as error:
            failures.append(error)
    if failures:
        what = f"the layer {name}" if name in manifest.layers else name
        raise UsageError(f"cannot make {what} ({failures[0]}); give the recipe that makes it, or `drop` it")
    raise other_settings(name)


def is_users_code(manifest: Manifest, name: str) -> bool:
    """Whether a user's code makes the field, or an input of it that is not stored."""
    marked = untrusted(manifest.recipe)
    for field in _computed_for(manifest, name):
        table = manifest.recipe.get(field)
        is_own_class = field not in FIELDS or not is_built_in(FIELDS[field])
        if is_own_class or source_key(field, table) == "factory" or marked.get(field) != table:
            return True
    return False


def needs_model(manifest: Manifest, name: str) -> bool:
    return any(source_key(field, manifest.recipe.get(field)) for field in _computed_for(manifest, name))


def _computed_for(manifest: Manifest, name: str) -> set[str]:
    """The field, and those of its inputs that are not stored."""
    unstored = manifest.fields[name].recipe_inputs.keys() - {*manifest.stored_fields, "sample_rate", "stft"}
    return {name, *unstored} - {AUDIO}


def other_settings(name: str) -> UsageError:
    return UsageError(
        f"this would make {name} with other settings, weights or library versions than the dataset's; give the recipe "
        f"and keys that it was packed with, or none. If those have not changed, pack or extract {name} again"
    )
