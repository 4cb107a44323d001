"""With Accelerate, the loader is not prepared: it already gives each process its own batches.

accelerate launch examples/train_accelerate.py DATASET FOLDER
"""

import sys
from pathlib import Path

import torch
from accelerate import Accelerator
from next_frame import NextFrame

import shardtts


def train(url: str, folder: Path, epochs: int = 2, max_seconds: float = 200, on_step=lambda batch: None) -> None:
    accelerator = Accelerator()
    loader = shardtts.Loader(url, fields=["mel"], max_seconds=max_seconds, device=accelerator.device)
    model = NextFrame()
    model, optimizer = accelerator.prepare(model, torch.optim.Adam(model.parameters()))
    accelerator.register_for_checkpointing(loader)
    if folder.exists():
        accelerator.load_state(folder)

    for epoch in range(loader.epoch, epochs):
        loader.set_epoch(epoch)
        for batch in loader:
            optimizer.zero_grad()
            accelerator.backward(model(batch))
            optimizer.step()
            accelerator.save_state(folder)
            on_step(batch)
    accelerator.end_training()


if __name__ == "__main__":
    train(sys.argv[1], Path(sys.argv[2]))
