"""Packed rows for a language model, as people make them today: webdataset, a shuffle buffer and a plain packer.

Its rows have the ids, labels and positions of shardtts's default layout. It checks nothing.
"""

import io
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import torch
import webdataset

_SHARD_UTTERANCES = 275  # Many shards, so that a loader's workers have equal shares.
_SHUFFLE_BUFFER = 1000
_NO_LOSS = -100


def write_shards(utterances: Iterable[dict], out: Path) -> None:
    """With only what the loader needs, as webdataset's time goes by the number of members."""
    out.mkdir()
    with webdataset.ShardWriter(f"{out}/train-%06d.tar", maxcount=_SHARD_UTTERANCES, verbose=0) as sink:
        for item in utterances:
            sink.write({"__key__": item["id"], "tokens.npy": item["tokens"], "codes.npy": item["codes"]})


def loader(folder: Path, max_tokens: int, codebooks: int, classes: int, workers: int) -> torch.utils.data.DataLoader:
    start, end, first_token = range(codebooks * classes, codebooks * classes + 3)
    first_codes = classes * np.arange(codebooks)

    def lay_out(sample: dict[str, bytes]) -> tuple[np.ndarray, np.ndarray]:
        tokens, codes = (np.load(io.BytesIO(sample[f"{name}.npy"])).astype(np.int64) for name in ("tokens", "codes"))
        ids = np.concatenate([tokens + first_token, [start], (codes.T + first_codes).ravel(), [end]])
        labels = ids.copy()
        labels[: len(tokens) + 1] = _NO_LOSS
        return ids, labels

    def packed(sequences: Iterator[tuple[np.ndarray, np.ndarray]]) -> Iterator[dict[str, torch.Tensor]]:
        row, room = [], max_tokens
        for ids, labels in sequences:
            if len(ids) > room:
                yield _joined(row)
                row, room = [], max_tokens
            row.append((ids, labels, np.arange(len(ids))))
            room -= len(ids)
        if row:
            yield _joined(row)

    shards = webdataset.WebDataset(sorted(map(str, folder.glob("*.tar"))), shardshuffle=100)
    rows = shards.shuffle(_SHUFFLE_BUFFER).map(lay_out).compose(packed)
    return torch.utils.data.DataLoader(rows, batch_size=None, num_workers=workers)


def _joined(row: list[tuple[np.ndarray, ...]]) -> dict[str, torch.Tensor]:
    columns = zip(("input_ids", "labels", "position_ids"), zip(*row, strict=True), strict=True)
    return {name: torch.from_numpy(np.concatenate(pieces))[None] for name, pieces in columns}
