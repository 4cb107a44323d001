"""With Accelerate, the loader is not prepared: it already gives each process its own batches.

accelerate launch examples/train_accelerate.py DATASET FOLDER
"""

import json
import sys
from pathlib import Path

import torch
from accelerate import Accelerator
from acoustic_model import FIELDS, AcousticModel

import shardtts


def train(url: str, folder: Path, epochs: int = 2, max_seconds: float = 30, on_step=lambda batch: None) -> None:
    accelerator = Accelerator()
    loader = shardtts.Loader(url, fields=FIELDS, max_seconds=max_seconds, device=accelerator.device)
    model = AcousticModel(url)
    model, optimizer = accelerator.prepare(model, torch.optim.Adam(model.parameters()))
    position = folder / "loader.json"  # Not register_for_checkpointing, which would load it as a pickle.
    if folder.exists():
        accelerator.load_state(folder)
        loader.load_state_dict(json.loads(position.read_text()))

    for epoch in range(loader.epoch, epochs):
        loader.set_epoch(epoch)
        for batch in loader:
            optimizer.zero_grad()
            accelerator.backward(sum(model(batch).values()))
            optimizer.step()
            accelerator.save_state(folder)
            if accelerator.is_main_process:
                position.write_text(json.dumps(loader.state_dict()))
            on_step(batch)
    accelerator.end_training()


if __name__ == "__main__":
    train(sys.argv[1], Path(sys.argv[2]))
