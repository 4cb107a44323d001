"""A dataset as a pipeline of the `webdataset` library."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import webdataset

from shardtts.format.members import Array, suffix_in_tar
from shardtts.format.names import key_for
from shardtts.reading.fetch import fetch_in_tar_order
from shardtts.reading.packed import Packed


def stock_pipeline(packed: Packed, included: Array, members: Sequence[str], shardshuffle: bool) -> Any:
    numbers = np.unique(packed.shards_of(np.flatnonzero(included))).tolist()
    shards = {packed.store.url(packed.manifest.shards[number].path): number for number in numbers}
    pipeline = webdataset.FluidWrapper(webdataset.SimpleShardList(list(shards)))
    shuffle = [webdataset.shuffle(len(shards))] if shardshuffle else []
    read = functools.partial(_samples, packed, included, members, shards)
    return pipeline.compose(webdataset.split_by_node, webdataset.split_by_worker, *shuffle, read)


def _samples(
    packed: Packed, included: Array, members: Sequence[str], shards: dict[str, int], chosen: Iterable[dict[str, str]]
) -> Iterator[dict[str, Any]]:
    for url in (shard["url"] for shard in chosen):
        rows = packed.rows_in_shard(shards[url])
        # The tar's order mixes lengths.
        for utterance_id, found in fetch_in_tar_order(packed, rows[included[rows]], members):
            contents = {suffix_in_tar(packed.suffix_of(member), data): bytes(data) for member, data in found.items()}
            yield {"__key__": key_for(utterance_id), "__url__": url, **contents}
