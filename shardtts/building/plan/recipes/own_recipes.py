"""The recipes that make all of a dataset's fields for more utterances. Its layers may have come from several."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from shardtts.building.plan.recipes.matching import Given, is_users_code, match_layer, other_settings, shards_mismatch
from shardtts.errors import DamageError, Error, StorageError, UsageError
from shardtts.format.manifest import Manifest
from shardtts.recipes.recipe import Recipe
from shardtts.recipes.vocabularies import learning_again
from shardtts.storage import Store
from shardtts.terminal import command_line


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
    """Find the settings that make more of each field exactly as it is stored. Raises if a field has none."""
    of_layers = {}
    for name in dataset.layers:
        with _saying_what_needs_it(store, [name]):
            of_layers[name] = match_layer(store, dataset, name, given)
        if of_layers[name] == Given() and any(key.startswith(f"{name}.") for key in given.overrides or ()):
            notify(f"the layer {name} keeps its own settings, which are not the ones given")
    try:
        with _saying_what_needs_it(store, dataset.shard_fields):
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


@contextmanager
def _saying_what_needs_it(store: Store, fields: Sequence[str]) -> Iterator[None]:
    """Explain a missing library or model: the user asked for more utterances, and not for these fields."""
    try:
        yield
    except (DamageError, StorageError, UsageError):
        raise
    except Error as error:
        named, to_drop = (fields[0], fields[0]) if len(fields) == 1 else (f"one of {', '.join(fields)}", "FIELD")
        raise Error(
            f"new utterances get every field that the dataset has, and {named} cannot be made here: {error}. "
            f"Or, to go without that field: {command_line('drop', store.url(), to_drop)}"
        ) from None


def with_advice_on_code(error: UsageError, dataset: Manifest) -> UsageError:
    """Add the likely remedy to an error from loading a dataset's recipe, if its shards need a user's code."""
    own = [name for name in dataset.shard_fields if is_users_code(dataset, name)]
    return UsageError(f"{error}. Give the --recipe that names your code for {', '.join(own)}") if own else error


def _has_a_recipe_of_its_own(store: Store, dataset: Manifest, layer: str, given: Given) -> bool:
    """Whether the layer needs the given recipe. One that merely leaves its settings alone may be a mistake."""
    if dataset.layers[layer].settings:
        return True
    try:
        match_layer(store, dataset, layer, Given(None, given.overrides))
    except UsageError:
        return True
    return False
