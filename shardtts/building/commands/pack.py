"""A corpus becomes the next version of a dataset: in place of what is there, or appended to it."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from shardtts.building.commands.append import append_corpus
from shardtts.building.commands.describing import describe_command, describe_corpus
from shardtts.building.commands.pack_anew import pack_anew
from shardtts.building.options import (
    DEFAULT_SHARD_HOURS,
    BuildResult,
    RunKeywords,
    RunOptions,
    takes_run_options,
)
from shardtts.building.output.commit import find_head
from shardtts.building.plan.provenance.remembered_filters import as_data
from shardtts.building.plan.recipes.matching import Given
from shardtts.building.plan.repacking.dataset_corpus import datasets_in, require_other_place, with_datasets
from shardtts.building.plan.repacking.inherited import choose_recipe, sharding_for
from shardtts.building.plan.shards.assign import Sharding
from shardtts.building.plan.speaker_map import read_speaker_map
from shardtts.corpus.source import CorpusSource
from shardtts.reading.conditions import Conditions
from shardtts.reading.filtering import Filter
from shardtts.recipes.recipe import RecipeSource
from shardtts.storage import Location, StorageOptions, open_store
from shardtts.storage.options import puts_storage_in_force


@takes_run_options
@puts_storage_in_force
def pack_corpus(
    corpus: CorpusSource,
    out: Location,
    recipe: RecipeSource | None = None,
    *,
    fields: Sequence[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    val: float | None = None,
    val_by: str = "id",
    shard_hours: float = DEFAULT_SHARD_HOURS,
    speaker_map: Mapping[str, int] | Location | None = None,
    append: bool = False,
    filters: Filter | Conditions | None = None,
    storage: StorageOptions | None = None,
    **run_options: Unpack[RunKeywords],
) -> BuildResult:
    """Pack a corpus into WebDataset shards, as the next version of the dataset at `out`.

    Whatever `out` holds that still fits is reused, so a call that was killed can simply be made again. An utterance
    that cannot be used is left out and listed in `rejected.jsonl`. Readers see the earlier version until the end.

    Args:
        corpus: The path of a folder, a listing, tars, Parquet files or a packed dataset, of which the last three may
            be URLs. It may also be a `Corpus`, a list of paths and corpora, or an iterable of `Utterance`.
        out: A folder or URL that is new, empty or an earlier dataset.
        recipe: A built-in name, a TOML file, or a trainer's config. None means vits, even if `out` has a dataset
            already. There are two exceptions. With `append`, None means the recipe of the dataset in `out`. If
            `corpus` is a packed dataset, None means that dataset's recipe.
        fields: The names of the fields to pack, such as `["audio", "tokens", "mel"]`. None means the recipe's.
        overrides: Recipe keys to change, such as `{"mel.bands": 100}`. None changes nothing.
        val: The share (below 1) or the number of ids or speakers to hold out as the split `val`, unless the corpus
            has splits of its own. None means a share of 0.01, or nothing if the corpus is a packed dataset.
        val_by: "id" holds out single utterances, and "speaker" whole speakers.
        shard_hours: About how much audio a shard holds, in hours.
        speaker_map: Ids that speakers must get, such as a trained model's, as a mapping from names or the path of a
            JSON file. With None, known speakers keep their ids and new ones follow in sorted order.
        append: Add the utterances to the dataset at `out` as new shards, instead of replacing what it has.
        filters: Chooses among the utterances of a corpus that is a packed dataset. None takes them all.
        storage: How URLs are read and written. None means the usual `StorageOptions`.
        **run_options: How the work is run. These are the keywords of `RunOptions`, such as `workers` and `device`.

    Returns:
        The new version's number, its counts of utterances and rejects, and any notices.
    """
    options = RunOptions(**run_options)
    sharding = Sharding(val, val_by, shard_hours)
    store = open_store(out, storage)
    speakers = None if speaker_map is None else read_speaker_map(speaker_map)
    corpus = with_datasets(corpus, filters)
    require_other_place(corpus, store)
    datasets = datasets_in(corpus)
    sharding = sharding_for(datasets, sharding)
    paths, corpus_flags = describe_corpus(corpus)
    command = describe_command(
        "pack",
        *paths,
        append=append,
        recipe=recipe,
        fields=fields,
        val=val,
        val_by=None if val_by == "id" else val_by,
        shard_hours=None if shard_hours == DEFAULT_SHARD_HOURS else shard_hours,
        speaker_map=speaker_map,
        **corpus_flags,
        **(as_data(filters) if filters else {}),
        overrides=overrides,
    )
    if append:
        return append_corpus(corpus, store, Given(recipe, overrides), fields, sharding, speakers, command, options)

    chosen = choose_recipe(datasets, recipe, fields, overrides, find_head(store))
    return pack_anew(corpus, store, chosen, sharding, speakers, command, options)
