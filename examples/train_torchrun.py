"""Data-parallel training of the acoustic model, from a folder or a URL. It resumes on any number of processes.

torchrun --standalone --nproc-per-node 2 examples/train_torchrun.py DATASET CHECKPOINT [--epochs N]
"""

import os
from collections import defaultdict
from statistics import mean

import fire
import torch
import torch.distributed as distributed
from acoustic_model import FIELDS, AcousticModel

import shardtts


@fire.decorators.SetParseFn(str, "url", "checkpoint")
def train(url: str, checkpoint: str, epochs: int = 10, max_seconds: float = 30, save_every: int = 100, on_step=None):
    on_gpu = torch.cuda.is_available()
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"])) if on_gpu else torch.device("cpu")
    if on_gpu:
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if on_gpu else "gloo")
    is_first = distributed.get_rank() == 0
    torch.manual_seed(0)

    loader = shardtts.Loader(url, fields=FIELDS, max_seconds=max_seconds, pin_memory=True, device=device)
    model = AcousticModel(url).to(device)
    optimizer = torch.optim.Adam(model.parameters(), 2e-3)
    parts = {"model": model, "optimizer": optimizer, "loader": loader}
    if os.path.exists(checkpoint):
        for name, state in torch.load(checkpoint, map_location="cpu", weights_only=True).items():
            parts[name].load_state_dict(state)
    parallel_model = torch.nn.parallel.DistributedDataParallel(model)

    def save() -> None:
        if is_first:  # The loader's state is the same on every rank.
            torch.save({name: part.state_dict() for name, part in parts.items()}, f"{checkpoint}.new")
            os.replace(f"{checkpoint}.new", checkpoint)

    for epoch in range(loader.epoch, epochs):
        loader.set_epoch(epoch)
        history = defaultdict(list)
        for step, batch in enumerate(loader, 1):
            losses = parallel_model(batch)
            optimizer.zero_grad()
            sum(losses.values()).backward()
            optimizer.step()
            for name, loss in losses.items():
                history[name].append(loss.item())
            if step % save_every == 0:
                save()
            if on_step:
                on_step(batch)
        save()
        if is_first and history:
            print(f"epoch {epoch}:", *(f"{name} {mean(values):.3f}" for name, values in history.items()), flush=True)
    distributed.destroy_process_group()


if __name__ == "__main__":
    fire.Fire(train)
