"""The command that checks transcripts against their audio."""

import time
from typing import Any

from shardtts.cli.results import report_layer, report_work

_WORST_SHOWN = 5
_CHARACTERS_SHOWN = 200


def extract_cer(
    dataset: str,
    *,
    recipe: str | None = None,
    overrides: dict[str, Any] | None = None,
    device: str = "auto",
    workers: int | None = None,
    cluster: str | None = None,
    part: str | None = None,
    max_rejected: float = 0.1,
    retry_rejected: bool = False,
) -> None:
    """Check each transcript with a speech recogniser, and show the worst.

    It adds the layers heard and cer, the character error rate. A mended transcript needs no new recognition.

    Args:
        dataset: A folder or URL.
        recipe: A TOML file that sets up heard. By default the dataset's.
        overrides: Any recipe key, such as --heard.model openai/whisper-small.
        device: cpu, cuda for every GPU, or some, such as cuda:0,cuda:1. auto prefers CUDA.
        workers: Processes to use, by default one per core or two per GPU. 0 works in this process.
        cluster: A Dask scheduler's address, to run on its workers instead.
        part: I/N, from 0/N: listen only to this share of the shards. A last run without it publishes them all.
        max_rejected: Fail if more than this share of the utterances is left out.
        retry_rejected: Try rejected utterances again although nothing about them has changed.
    """
    from shardtts.building.commands.add_field import add_field
    from shardtts.building.options import RunOptions

    options = RunOptions(workers, device, max_rejected, retry_rejected, progress=True, cluster=cluster, part=part)
    started = time.monotonic()
    result = add_field("cer", dataset, recipe, overrides=overrides, **vars(options))
    report_work(result, started)
    if not part:
        report_layer(result, "cer", dataset)
        _report_worst(dataset)


def _report_worst(dataset: str) -> None:
    import numpy as np

    from shardtts.fields.builtin.heard import heard_text
    from shardtts.loading.dataset import Dataset
    from shardtts.reading.packed import Packed

    packed, data = Packed(dataset), Dataset(dataset, fields=["heard"])
    rates = packed.table_of("cer")["cer.value"]
    rows = np.flatnonzero(~np.isnan(rates))
    worst = rows[np.argsort(-rates[rows], kind="stable")[:_WORST_SHOWN]]
    print(f"the median is {np.median(rates[rows]):.3f}, and the worst are:")
    for rate, utterance_id in zip(rates[worst], packed.ids(worst), strict=True):
        item = data[utterance_id]
        heard = heard_text(item["heard"])
        print(f"  {rate:.3f}  {utterance_id!r}\n    text:  {_shown(item['text'])}\n    heard: {_shown(heard)}")


def _shown(text: str) -> str:
    return repr(text[:_CHARACTERS_SHOWN]) + "..." * (len(text) > _CHARACTERS_SHOWN)
