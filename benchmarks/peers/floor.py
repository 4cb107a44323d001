"""Only what packing cannot do without: read, torch's FFT, and write as many bytes. It prints its time less imports."""

import time
from pathlib import Path

import numpy as np
import torch

from benchmarks.peers.plain import in_processes


def pack_share(corpus: Path, out: Path, rows: list[str], share: int) -> None:
    torch.set_num_threads(1)
    with open(out / str(share), "wb", buffering=0) as file:
        for row in rows:
            wav = (corpus / "wavs" / f"{row.partition('|')[0]}.wav").read_bytes()
            frames = torch.from_numpy(np.frombuffer(wav, "<i2", offset=44).astype(np.float32)).unfold(0, 1024, 256)
            for block in frames.split(128):
                torch.fft.rfft(block)
            file.write(wav)
            file.write(memoryview(wav)[: 80 * 4 * len(frames)])


if __name__ == "__main__":
    started = time.perf_counter()
    in_processes(pack_share)
    print(time.perf_counter() - started)
