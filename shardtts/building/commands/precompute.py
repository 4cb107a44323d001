"""One field is computed ahead of `pack`. Nothing is committed: `pack` finds the tars, and reuses their members."""

import functools
from collections.abc import Mapping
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
from shardtts.building.output.rejects import RejectLimit, leave_list, stage_rejects
from shardtts.building.plan.assign import assign
from shardtts.building.plan.from_corpus import plan_from_corpus
from shardtts.building.plan.intake import take_in
from shardtts.building.plan.rows import Rows
from shardtts.building.plan.suitability import suit_text
from shardtts.building.transaction import Build, transact
from shardtts.corpus.source import CorpusSource
from shardtts.errors import UsageError
from shardtts.fields.builtin.units import Units
from shardtts.format.index import read_index
from shardtts.recipes.graph import FieldGraph, resolve_fields, weights_notices
from shardtts.recipes.recipe import DEFAULT_RECIPE, RecipeSource, load_recipe
from shardtts.recipes.vocabularies import with_vocabularies
from shardtts.storage import Location, open_store

# Members are found by id, so these tars need not be cut as `pack` will cut its own. Under a split of their own, an
# append can tell them by name from the tars of utterances that the dataset has.
_AHEAD = "ahead"


@takes_run_options
def precompute_field(
    field: str,
    corpus: CorpusSource,
    out: Location,
    recipe: RecipeSource = DEFAULT_RECIPE,
    *,
    overrides: Mapping[str, Any] | None = None,
    **run_options: Unpack[RunKeywords],
) -> BuildResult:
    """Compute one field of a corpus into `out`, where `pack_corpus` with the same recipe finds and reuses it."""
    options = RunOptions(**run_options)
    graph = resolve_fields(load_recipe(recipe, fields=[field], overrides=overrides), [field])
    if any(isinstance(code, Units) and not code.codebook_file for code in graph.code.values()):
        raise UsageError("units are fitted to a packed dataset: run `pack` first, or with codes in its --fields")
    notify = Notices(options)
    notify(*graph.recipe.notices, *weights_notices(graph))
    with take_in(corpus, notify) as rows:
        suit_text(graph, rows.all, options.max_rejected, notify)
        steps = functools.partial(
            _precompute, field, graph, rows, assign(rows, lambda *row: _AHEAD, DEFAULT_SHARD_HOURS)
        )
        return transact(open_store(out), steps, None, options, notify, may_create=True)


def _precompute(field: str, graph: FieldGraph, rows: Rows, slots: list[Slot], build: Build) -> Counts:
    graph = resolve_fields(with_vocabularies(graph, rows.all, build.base), [field])
    job = Job(build.store, graph, (field,), layer=field)
    for index_name in build.runner.build_tars(job, slots, functools.partial(plan_from_corpus, build, job, rows, {})):
        for reject in read_index(build.store, index_name).rejects:
            rows.reject(reject.id, reject.reason)

    limit = RejectLimit(field, rows.total, build.options.max_rejected)
    staged = stage_rejects(build.destination, field, limit.counting(rows.left_out()))
    limit.enforce(build.destination, staged, build.base)
    leave_list(build.destination, field, staged, build.base)
    return Counts(rows.total - sum(tally.count for tally in staged.tallies.values()), staged.tallies)
