"""Data-parallel training that resumes on any number of processes.

torchrun --standalone --nproc-per-node 2 examples/train_torchrun.py DATASET CHECKPOINT
"""

import os
import sys
from pathlib import Path

import torch
import torch.distributed as distributed
from next_frame import NextFrame

import shardtts


def train(url: str, checkpoint: Path, epochs: int = 2, max_seconds: float = 200, on_step=lambda batch: None) -> None:
    on_gpu = torch.cuda.is_available()
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"])) if on_gpu else torch.device("cpu")
    if on_gpu:
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if on_gpu else "gloo")

    loader = shardtts.Loader(url, fields=["mel"], max_seconds=max_seconds, pin_memory=True, device=device)
    model = torch.nn.parallel.DistributedDataParallel(NextFrame().to(device))
    optimizer = torch.optim.Adam(model.parameters())
    parts = {"model": model, "optimizer": optimizer, "loader": loader}
    if checkpoint.exists():
        for name, state in torch.load(checkpoint, map_location=device, weights_only=True).items():
            parts[name].load_state_dict(state)

    for epoch in range(loader.epoch, epochs):
        loader.set_epoch(epoch)
        for batch in loader:
            optimizer.zero_grad()
            model(batch).backward()
            optimizer.step()
            if distributed.get_rank() == 0:  # The loader's state is the same on every rank.
                torch.save({name: part.state_dict() for name, part in parts.items()}, f"{checkpoint}.new")
                os.replace(f"{checkpoint}.new", checkpoint)
            on_step(batch)
    distributed.destroy_process_group()


if __name__ == "__main__":
    train(sys.argv[1], Path(sys.argv[2]))
