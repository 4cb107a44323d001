"""The plain script for tars of MP3, which it keeps: python -m benchmarks.peers.kept_mp3 CORPUS OUT WORKERS [WORK]

WORK is `mel`, to store that too; `tokens`, to leave the mel to the loader; or `decode`, to do nothing but decode.
"""

import io
import json
import multiprocessing
import sys
from pathlib import Path

import numpy as np
import soundfile
import torch
import webdataset

from benchmarks.peers import plain


def _decode(mp3: bytes) -> np.ndarray:
    return soundfile.read(io.BytesIO(mp3), dtype="float32")[0]


def pack_share(tars: list[str], out: Path, share: int, work: str) -> None:
    torch.set_num_threads(1)
    pattern = f"{out}/train-{share}-%06d.tar"
    with webdataset.ShardWriter(pattern, maxcount=plain.SHARD_UTTERANCES, verbose=0) as sink:
        for sample in webdataset.WebDataset(tars, shardshuffle=False):
            audio = _decode(sample["mp3"])
            if work == "decode":
                continue
            key, text = sample["__key__"], json.loads(sample["json"])["text"]
            fields = {"tokens.npy": plain.tokens_of(text), "meta.mp": {"id": key, "num_samples": len(audio)}}
            if work == "mel":
                fields["mel.npy"] = plain.mel_of(audio)
            sink.write({"__key__": key, "mp3": sample["mp3"], "txt": text, **fields})


def decode_and_derive(sample: dict[str, bytes]) -> dict[str, np.ndarray]:
    """For `plain.loader`."""
    audio = _decode(sample["mp3"])
    return {"audio": audio, "mel": plain.mel_of(audio), "tokens": np.load(io.BytesIO(sample["tokens.npy"]))}


def main(corpus: str, out: str, workers: str, work: str = "mel") -> None:
    Path(out).mkdir()
    tars, count = sorted(map(str, Path(corpus).glob("*.tar"))), int(workers)
    with multiprocessing.get_context("fork").Pool(count) as pool:
        pool.starmap(pack_share, [(tars[share::count], Path(out), share, work) for share in range(count)])


if __name__ == "__main__":
    main(*sys.argv[1:])
