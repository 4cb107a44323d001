"""The recipes that make all of a dataset's fields for more utterances. Its layers may have come from several."""

from collections.abc import Callable
from typing import NamedTuple

from shardtts.building.plan.matching import Given, is_users_code, match_layer, other_settings, shards_mismatch
from shardtts.errors import UsageError
from shardtts.format.manifest import Manifest
from shardtts.recipes.recipe import Recipe
from shardtts.recipes.vocabularies import learning_again
from shardtts.storage import Store


class OwnRecipes(NamedTuple):
    store: Store
    of_shards: Given
    of_layers: dict[str, Given]
    keeps_learning: bool = False  # Whether vocabularies that were learnt take in new symbols, unasked.

    def for_shards(self, manifest: Manifest) -> Recipe:
        return self._learning(self.of_shards.for_shards(self.store, manifest), manifest)

    def for_layer(self, manifest: Manifest, name: str) -> Recipe:
        return self._learning(self.of_layers[name].for_layer(self.store, manifest, name), manifest)

    def _learning(self, recipe: Recipe, manifest: Manifest) -> Recipe:
        return learning_again(recipe, manifest) if self.keeps_learning else recipe


def match_recipes(store: Store, dataset: Manifest, given: Given, notify: Callable[[str], None]) -> OwnRecipes:
    of_layers = {name: match_layer(store, dataset, name, given) for name in dataset.layers}
    for name in dataset.layers:
        if of_layers[name] == Given() and any(key.startswith(f"{name}.") for key in given.overrides or ()):
            notify(f"the layer {name} keeps its own settings, which are not the ones given")
    try:
        mismatch = shards_mismatch(store, dataset, given)
    except UsageError as error:
        raise with_advice_on_code(error, dataset) from None
    fitted_by_it = [name for name in dataset.layers if given.source is not None and of_layers[name] == given]
    if mismatch and any(_has_a_recipe_of_its_own(store, dataset, name, given) for name in fitted_by_it):
        notify("the recipe makes a layer but not the shards, which keep the dataset's own settings")
        given = Given(None, given.overrides)
        mismatch = shards_mismatch(store, dataset, given)
    if mismatch:
        raise other_settings(mismatch)
    return OwnRecipes(store, given, of_layers)


def with_advice_on_code(error: UsageError, dataset: Manifest) -> UsageError:
    """For a recipe that could not be made of a dataset's settings."""
    own = [name for name in dataset.shard_fields if is_users_code(dataset, name)]
    return UsageError(f"{error}. Give the --recipe that names your code for {', '.join(own)}") if own else error


def _has_a_recipe_of_its_own(store: Store, dataset: Manifest, layer: str, given: Given) -> bool:
    """Not just any recipe that leaves the layer's settings alone: that one may be a mistake."""
    if dataset.layers[layer].settings:
        return True
    try:
        match_layer(store, dataset, layer, Given(None, given.overrides))
    except UsageError:
        return True
    return False
