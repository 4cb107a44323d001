"""The commands that add, merge and drop the fields of a packed dataset."""

import time
from typing import Any

from shardtts.cli.results import report_layer, report_work


def extract_latents(
    dataset: str,
    *,
    recipe: str | None = None,
    fields: list[str] | None = None,
    overrides: dict[str, Any] | None = None,
    device: str = "auto",
    workers: int | None = None,
    cluster: str | None = None,
    part: str | None = None,
    max_rejected: float = 0.1,
    retry_rejected: bool = False,
) -> None:
    """Run a dataset through models, and add each result as a layer.

    No tar changes. It is safe to kill: run again, it keeps finished shards unless the weights have changed.

    Args:
        dataset: A folder or URL.
        recipe: A TOML file that sets up ssl, codes, dvector or a model of your own.
        fields: Which to add, in order. By default the model fields that the recipe lists, or else sets up.
        overrides: Any recipe key, such as --ssl.model facebook/hubert-base-ls960 or --ssl.layer 9.
        device: cpu, cuda for every GPU, or some, such as cuda:0,cuda:1. auto prefers CUDA.
        workers: Processes to use, by default one per core or two per GPU. 0 works in this process.
        cluster: A Dask scheduler's address, to run on its workers instead.
        part: I/N, from 0/N: build only this share of the shards. A last run without it publishes them all.
        max_rejected: Fail if more than this share of the utterances is left out.
        retry_rejected: Try rejected utterances again although nothing about them has changed.
    """
    from shardtts.building.commands.add_field import add_field
    from shardtts.building.commands.latents import latent_fields
    from shardtts.building.options import RunOptions

    options = RunOptions(workers, device, max_rejected, retry_rejected, progress=True, cluster=cluster, part=part)
    for field in fields or latent_fields(dataset, recipe, overrides):
        started = time.monotonic()
        result = add_field(field, dataset, recipe, overrides=overrides, **vars(options))
        report_work(result, started)
        if not part:
            report_layer(result, field, dataset)


def merge(dataset: str, *, fields: list[str] | None = None, workers: int | None = None) -> None:
    """Move layers into new shards, which any WebDataset reader can use alone.

    The old tars stay for running training jobs, until clean removes them.

    Args:
        dataset: A folder or URL.
        fields: The layers to merge. By default each that has every utterance.
        workers: Processes to use, by default one per core.
    """
    from shardtts.building.commands.rewrite import merge_layers
    from shardtts.building.options import RunOptions

    print("\n".join(merge_layers(dataset, fields, RunOptions(workers, progress=True))))


def drop(dataset: str, field: str, *, workers: int | None = None) -> None:
    """Remove a field from a dataset.

    If the shards hold it, new ones are written. The old tars stay until clean removes them.

    Args:
        dataset: A folder or URL.
        field: A layer, or a field of the shards.
        workers: Processes to use, by default one per core.
    """
    from shardtts.building.commands.rewrite import drop_field
    from shardtts.building.options import RunOptions

    print("\n".join(drop_field(dataset, field, RunOptions(workers, progress=True))))
