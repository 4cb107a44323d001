"""Stream one epoch of a dataset and say what came: python examples/stream_epoch.py DATASET"""

import sys
import time

import torch

import shardtts


def main(url: str) -> None:
    loader = shardtts.Loader(url, max_seconds=60)
    started = time.monotonic()
    utterances = 0
    for step, batch in enumerate(loader):
        utterances += len(batch["id"])
        if step == 0:
            print("the first batch:")
            for name, value in batch.items():
                shown = f"{value.dtype} {tuple(value.shape)}" if torch.is_tensor(value) else f"list of {len(value)}"
                print(f"  {name:<16}{shown}")
    print(f"streamed {utterances:,} utterances in {step + 1:,} batches ({time.monotonic() - started:.2f} s)")


if __name__ == "__main__":
    main(sys.argv[1])
