"""What a build takes over from the datasets among its corpora besides their utterances, and what it says of them."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from shardtts.audio.settings import AudioSettings
from shardtts.building.plan.recipes.own_recipes import with_advice_on_code
from shardtts.building.plan.recipes.suitability import asks_for_tokens
from shardtts.building.plan.repacking.dataset_corpus import DatasetCorpus
from shardtts.building.plan.shards.assign import Sharding
from shardtts.corpus.rows import Reading
from shardtts.corpus.utterance import DEFAULT_SPEAKER, UNKNOWN_LANGUAGE
from shardtts.errors import UsageError
from shardtts.format.manifest import Home, Manifest
from shardtts.recipes.recipe import DEFAULT_RECIPE, Recipe, RecipeSource, load_recipe
from shardtts.recipes.vocabularies import learning_again, with_stored_tokenizer
from shardtts.storage.origins import shown


class ChosenRecipe(NamedTuple):
    recipe: Recipe
    source: RecipeSource  # For a dataset's own, the name that it remembers.
    needs_tokens: bool  # Otherwise they are left out where they do not suit the transcripts.


def choose_recipe(
    datasets: Sequence[DatasetCorpus],
    source: RecipeSource | None,
    fields: Sequence[str] | None,
    overrides: Mapping[str, Any] | None,
    replaced: Manifest | None = None,
) -> ChosenRecipe:
    """Load the recipe for a build. With no `source`, it is that of the first dataset's shards, or else the default.

    Its notices include those on the datasets' audio.
    """
    if source is None and datasets:
        source, needs_tokens = datasets[0].manifest.provenance.recipe, True
        recipe = _own_recipe(datasets[0], fields, overrides)
    else:
        source = DEFAULT_RECIPE if source is None else source
        needs_tokens = asks_for_tokens(source, fields, overrides)
        replaced_tables = replaced.recipe if replaced else None
        recipe = load_recipe(source, fields=fields, overrides=overrides, replaced_tables=replaced_tables)
    notices = (*recipe.notices, *audio_notices(datasets, recipe.audio))
    return ChosenRecipe(dataclasses.replace(recipe, notices=notices), source, needs_tokens)


def _own_recipe(dataset: DatasetCorpus, fields: Sequence[str] | None, overrides: Mapping[str, Any] | None) -> Recipe:
    manifest = dataset.manifest
    if fields is None:
        layers = manifest.layers.keys()
        fields = [name for name, spec in manifest.fields.items() if layers.isdisjoint([name, *spec.recipe_inputs])]
    try:
        recipe = load_recipe(fields=fields, overrides=overrides, dataset_tables=manifest.recipe)
    except UsageError as error:
        problem = UsageError(f"with the recipe of {dataset.url}, as no --recipe is given: {error}")
        raise with_advice_on_code(problem, manifest) from None
    is_named_again = "tokens.tokenizer" in (overrides or ())
    recipe = with_stored_tokenizer(recipe, dataset.packed.store, manifest, is_named_again=is_named_again)
    learnt = tuple(name for name in manifest.provenance.learnt if f"{name}.symbols" not in (overrides or ()))
    recipe = learning_again(recipe, replace(manifest, provenance=replace(manifest.provenance, learnt=learnt)))
    return dataclasses.replace(recipe, notices=(f"the recipe is that of {dataset.url}", *recipe.notices))


def audio_notices(datasets: Sequence[DatasetCorpus], wanted: AudioSettings) -> Iterator[str]:
    for dataset in datasets:
        if not dataset.has_audio:
            continue
        history = dataset.audio_history
        if history.steps:
            processed = f"the audio of {dataset.url} was already processed ({', '.join(history.steps)})"
            if wanted.are_met_by(dataset.audio.sample_rate, dataset.audio.steps_fingerprint):
                yield f"{processed}, and is taken as it is"
            elif wanted.steps:
                yield (
                    f"{processed}, and the recipe processes it again ({', '.join(wanted.steps)}); "
                    "to do without that, give --audio.steps []"
                )
            else:
                yield f"{processed}, and is only resampled"
        if history.lowest_rate < wanted.sample_rate:
            yield (
                f"the audio of {dataset.url} has been stored at {history.lowest_rate} Hz, a lower rate than the "
                f"recipe's {wanted.sample_rate} Hz, so it has nothing above {history.lowest_rate // 2} Hz"
            )


def sharding_for(datasets: Sequence[DatasetCorpus], sharding: Sharding) -> Sharding:
    """A dataset's splits have been decided, so nothing more is held out unasked."""
    return dataclasses.replace(sharding, val=0) if datasets and sharding.val is None else sharding


def with_ids_of(draft: Manifest, dataset: DatasetCorpus, homes: Sequence[Home]) -> Manifest:
    """Give the draft all of a dataset's speaker and language ids, even for a subset, so that its models still fit."""
    folder, reading = shown(dataset.location), Reading(dataset)
    prefix = next(home.prefix for home in homes if (home.given_name, home.folder) == (dataset.name, folder))
    speakers = _renamed(dataset.manifest.speakers, DEFAULT_SPEAKER, reading.speaker)
    return replace(
        draft,
        speakers={prefix + name: number for name, number in speakers.items()},
        languages=_renamed(dataset.manifest.languages, UNKNOWN_LANGUAGE, reading.language),
    )


def _renamed(ids: Mapping[str, int], old: str, new: str) -> dict[str, int]:
    return {new if name == old and new not in ids else name: number for name, number in ids.items()}
