"""The script that people write today, on all cores: python -m benchmarks.plain_pack CORPUS OUT WORKERS

It is given every easy advantage: torch is imported once and forked, each process has one thread, and the WAV
bytes are stored as they are. It checks nothing and sorts nothing.
"""

import io
import multiprocessing
import string
import sys
from pathlib import Path

import numpy as np
import soundfile
import torch
import torchaudio
import webdataset

SYMBOL_IDS = {symbol: number for number, symbol in enumerate("_!'(),-.:;? " + string.ascii_letters)}


def pack_share(corpus: Path, out: Path, rows: list[str], share: int) -> None:
    torch.set_num_threads(1)
    to_mel = torchaudio.transforms.MelSpectrogram(
        22050, n_fft=1024, hop_length=256, n_mels=80, power=1, norm="slaney", mel_scale="slaney"
    )
    with webdataset.ShardWriter(f"{out}/train-{share}-%06d.tar", maxsize=1e9, verbose=0) as sink, torch.no_grad():
        for row in rows:
            key, _, text = row.split("|")
            wav = (corpus / "wavs" / f"{key}.wav").read_bytes()
            audio, _ = soundfile.read(io.BytesIO(wav), dtype="float32")
            mel = to_mel(torch.from_numpy(audio)).clamp(min=1e-5).log().numpy()
            ids = [SYMBOL_IDS[symbol] for symbol in text.lower() if symbol in SYMBOL_IDS]
            tokens = np.zeros(2 * len(ids) + 1, np.int32)
            tokens[1::2] = ids
            meta = {"id": key, "num_samples": len(audio)}
            sink.write({"__key__": key, "wav": wav, "txt": text, "mel.npy": mel, "tokens.npy": tokens, "meta.mp": meta})


def main(corpus: Path, out: Path, workers: int) -> None:
    out.mkdir()
    rows = (corpus / "metadata.csv").read_text(encoding="utf-8").splitlines()
    with multiprocessing.get_context("fork").Pool(workers) as pool:
        pool.starmap(pack_share, [(corpus, out, rows[share::workers], share) for share in range(workers)])


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
