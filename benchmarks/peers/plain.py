"""The script that people write today, on all cores: python -m benchmarks.peers.plain CORPUS OUT WORKERS

It is given every easy advantage: torch is imported once and forked, each process has one thread, and the WAV
bytes are stored as they are. It checks nothing and sorts nothing.
"""

import io
import itertools
import multiprocessing
import random
import string
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import soundfile
import torch
import torchaudio
import webdataset

SYMBOL_IDS = {symbol: number for number, symbol in enumerate("_!'(),-.:;? " + string.ascii_letters)}
SHARD_UTTERANCES = 275  # Many shards, so that a loader's workers have equal shares.
_SORT_BUFFER = 1000
_TO_MEL = torchaudio.transforms.MelSpectrogram(
    22050, n_fft=1024, hop_length=256, n_mels=80, power=1, norm="slaney", mel_scale="slaney"
)

Decode = Callable[[dict[str, bytes]], dict[str, np.ndarray]]


def mel_of(audio: np.ndarray) -> np.ndarray:
    return _TO_MEL(torch.from_numpy(audio)).clamp(min=1e-5).log().numpy()


def tokens_of(text: str) -> np.ndarray:
    ids = [SYMBOL_IDS[symbol] for symbol in text.lower() if symbol in SYMBOL_IDS]
    tokens = np.zeros(2 * len(ids) + 1, np.int32)
    tokens[1::2] = ids
    return tokens


def pack_share(corpus: Path, out: Path, rows: list[str], share: int) -> None:
    torch.set_num_threads(1)
    with (
        webdataset.ShardWriter(f"{out}/train-{share}-%06d.tar", maxcount=SHARD_UTTERANCES, verbose=0) as sink,
        torch.no_grad(),
    ):
        for row in rows:
            key, _, text = row.split("|")
            wav = (corpus / "wavs" / f"{key}.wav").read_bytes()
            audio, _ = soundfile.read(io.BytesIO(wav), dtype="float32")
            mel, tokens = mel_of(audio), tokens_of(text)
            meta = {"id": key, "num_samples": len(audio)}
            sink.write({"__key__": key, "wav": wav, "txt": text, "mel.npy": mel, "tokens.npy": tokens, "meta.mp": meta})


def in_processes(pack: Callable[[Path, Path, list[str], int], None]) -> None:
    corpus, out, workers = Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])
    out.mkdir()
    rows = (corpus / "metadata.csv").read_text(encoding="utf-8").splitlines()
    with multiprocessing.get_context("fork").Pool(workers) as pool:
        pool.starmap(pack, [(corpus, out, rows[share::workers], share) for share in range(workers)])


def padded(items: list[dict[str, np.ndarray]]) -> dict[str, torch.Tensor]:
    batch = {}
    for name in ("audio", "mel", "tokens"):
        first = items[0][name]
        values = np.zeros((len(items), *first.shape[:-1], max(item[name].shape[-1] for item in items)), first.dtype)
        for row, item in zip(values, items, strict=True):
            row[..., : item[name].shape[-1]] = item[name]
        batch[name] = torch.from_numpy(values)
    return batch


def decode_wav(sample: dict[str, bytes]) -> dict[str, np.ndarray]:
    arrays = {name: np.load(io.BytesIO(sample[f"{name}.npy"])) for name in ("mel", "tokens")}
    return arrays | {"audio": soundfile.read(io.BytesIO(sample["wav"]), dtype="float32")[0]}


def loader(folder: Path, max_seconds: float, workers: int, decode: Decode = decode_wav) -> torch.utils.data.DataLoader:
    """webdataset, with a buffer that is sorted by length."""

    def by_length(items: Iterator[dict[str, np.ndarray]]) -> Iterator[dict[str, torch.Tensor]]:
        while buffer := sorted(itertools.islice(items, _SORT_BUFFER), key=lambda item: -len(item["audio"])):
            batches = []
            while buffer:
                size = int(max_seconds * 22050 // len(buffer[0]["audio"]))
                batches.append(buffer[:size])
                del buffer[:size]
            yield from map(padded, random.sample(batches, len(batches)))

    shards = webdataset.WebDataset(sorted(map(str, folder.glob("*.tar"))), shardshuffle=100)
    return torch.utils.data.DataLoader(shards.map(decode).compose(by_length), batch_size=None, num_workers=workers)


if __name__ == "__main__":
    in_processes(pack_share)
