"""One field is computed ahead of `pack`. Nothing is committed: `pack` finds the tars, and reuses their members."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from shardtts.building.jobs import Counts, Job, Slot
from shardtts.building.options import (
    DEFAULT_SHARD_HOURS,
    BuildResult,
    Notices,
    RunKeywords,
    RunOptions,
    takes_run_options,
)
from shardtts.building.output.commit import find_head
from shardtts.building.output.rejects import RejectLimit, leave_list, stage_rejects
from shardtts.building.plan.catalogs import open_catalogs
from shardtts.building.plan.imported_codes import CodesImport
from shardtts.building.plan.intake import take_in
from shardtts.building.plan.recipes.suitability import suit_text
from shardtts.building.plan.recipes.transcripts import require_listed_transcripts
from shardtts.building.plan.repacking.dataset_corpus import (
    DatasetCorpus,
    datasets_in,
    require_other_place,
    with_datasets,
)
from shardtts.building.plan.repacking.inherited import choose_recipe
from shardtts.building.plan.rows import Rows
from shardtts.building.plan.shards.assign import assign
from shardtts.building.plan.shards.from_corpus import plan_from_corpus
from shardtts.building.transaction import Build, transact
from shardtts.corpus.source import CorpusSource
from shardtts.errors import UsageError
from shardtts.fields.builtin.units import Units
from shardtts.format.index import read_index
from shardtts.format.manifest import total_of
from shardtts.recipes.graph import FieldGraph, resolve_fields, weights_notices
from shardtts.recipes.recipe import DEFAULT_RECIPE, RecipeSource
from shardtts.recipes.vocabularies import with_vocabularies
from shardtts.storage import Location, StorageOptions, open_store
from shardtts.storage.options import puts_storage_in_force

# Members are found by id, so these tars need not be cut as `pack` will cut its own. Under a split of their own, an
# append can tell them by name from the tars of utterances that the dataset has.
_AHEAD = "ahead"


@takes_run_options
@puts_storage_in_force
def precompute_field(
    field: str,
    corpus: CorpusSource,
    out: Location,
    recipe: RecipeSource = DEFAULT_RECIPE,
    *,
    overrides: Mapping[str, Any] | None = None,
    storage: StorageOptions | None = None,
    **run_options: Unpack[RunKeywords],
) -> BuildResult:
    """Compute one field of a corpus ahead of packing it.

    The values are left in `out`, where `pack_corpus` with the same recipe finds and reuses them. No version is made.
    This lets a slow field run on another machine, or before the rest is settled.

    Args:
        field: The name of a built-in field, or of one that is registered or that the recipe imports.
        corpus: The corpus, in any form that `pack_corpus` takes.
        out: The folder or URL that `pack_corpus` will write to.
        recipe: A built-in name, a TOML file, or a trainer's config.
        overrides: Recipe keys to change, such as `{"mel.bands": 100}`. None changes nothing.
        storage: How URLs are read and written. None means the usual `StorageOptions`.
        **run_options: How the work is run. These are the keywords of `RunOptions`, such as `workers` and `device`.

    Returns:
        How many utterances have the field, and how many were left out. Its `version` is None.
    """
    options, store = RunOptions(**run_options), open_store(out, storage)
    corpus = with_datasets(corpus)
    require_other_place(corpus, store)
    datasets = datasets_in(corpus)
    chosen = choose_recipe(datasets, recipe, [field], overrides, find_head(store))
    graph = resolve_fields(chosen.recipe, [field])
    if any(isinstance(code, Units) and not code.codebook_file for code in graph.code.values()):
        raise UsageError("units are fitted to a packed dataset: run `pack` first, or with codes in its --fields")
    notify = Notices(options)
    notify(*graph.recipe.notices, *weights_notices(graph))
    with (
        open_catalogs(store, options, notify) as catalogs,
        take_in(corpus, notify, codes=CodesImport.of_graph(graph), catalogs=catalogs) as rows,
    ):
        suit_text(graph, rows.all, options.max_rejected, notify)
        require_listed_transcripts(graph, rows.all)
        slots = assign(rows, lambda *row: _AHEAD, DEFAULT_SHARD_HOURS, catalogs)
        steps = functools.partial(_precompute, field, graph, rows, slots, datasets)
        return transact(store, steps, None, options, notify, may_create=True)


def _precompute(
    field: str, graph: FieldGraph, rows: Rows, slots: list[Slot], datasets: Sequence[DatasetCorpus], build: Build
) -> Counts:
    recipe = with_vocabularies(graph, rows.all, build.base, *(dataset.manifest for dataset in datasets))
    graph = resolve_fields(recipe, [field])
    job = Job(build.store, graph, (field,), layer=field)
    plan = functools.partial(plan_from_corpus, build, job, rows, {}, slots)
    for index_name in build.runner.build_tars(job, slots, plan):
        for reject in read_index(build.store, index_name).rejects:
            rows.reject(reject.id, reject.reason)

    limit = RejectLimit(field, rows.total, build.options.max_rejected)
    staged = stage_rejects(build.destination, field, limit.counting(rows.left_out()))
    limit.enforce(build.destination, staged, build.base)
    leave_list(build.destination, field, staged, build.base)
    return Counts(rows.total - total_of(staged.tallies), staged.tallies)
