"""The commands that add, merge and drop the fields of a packed dataset."""

import time
from typing import Any

from shardtts.building.options import RunOptions
from shardtts.cli.arguments import with_flags_of
from shardtts.cli.results import report_layer, report_work


@with_flags_of(RunOptions, without=["progress"])
def extract_latents(
    dataset: str,
    *,
    recipe: str | None = None,
    fields: list[str] | None = None,
    overrides: dict[str, Any] | None = None,
    **run_options: Any,
) -> None:
    """Run a dataset through models, and add each result as a layer.

    No tar changes. It is safe to kill: run again, it keeps finished shards unless the weights have changed.

    Args:
        dataset: A folder or URL.
        recipe: A TOML file that sets up ssl, codes, dvector or a model of your own.
        fields: Which to add, in order. By default the model fields that the recipe lists, or else sets up.
        overrides: Any recipe key, such as --ssl.model facebook/hubert-base-ls960 or --ssl.layer 9.
    """
    from shardtts.building.commands.add_field import add_field
    from shardtts.building.commands.latents import latent_fields

    for field in fields or latent_fields(dataset, recipe, overrides):
        started = time.monotonic()
        result = add_field(field, dataset, recipe, overrides=overrides, **run_options, progress=True)
        report_work(result, started)
        if result.version is not None:
            report_layer(result, field, dataset)


@with_flags_of(RunOptions, only=["workers"])
def merge(dataset: str, *, fields: list[str] | None = None, **run_options: Any) -> None:
    """Move layers and edits into new shards, which any WebDataset reader can use alone.

    Edits are always folded in, and only the shards that they touch are written for that. Nothing is computed.
    The old tars stay with the earlier version, until clean removes them.

    Args:
        dataset: A folder or URL.
        fields: The layers to merge. By default each that has every utterance.
    """
    from shardtts.building.commands.rewrite import merge_layers

    merge_layers(dataset, fields, RunOptions(**run_options, progress=True))


@with_flags_of(RunOptions, only=["workers"])
def drop(dataset: str, field: str, **run_options: Any) -> None:
    """Remove a field from a dataset.

    If the shards hold it, new ones are written. The earlier version can be restored until the next clean.

    Args:
        dataset: A folder or URL.
        field: A layer, or a field of the shards.
    """
    from shardtts.building.commands.rewrite import drop_field

    drop_field(dataset, field, RunOptions(**run_options, progress=True))
