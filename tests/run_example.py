"""One process of a training example under torchrun, logging each step's ids: FRAMEWORK DATASET FOLDER KILL_AFTER"""

import importlib
import json
import os
import signal
import sys
from pathlib import Path

import torch.distributed

framework, url, folder, kill_after = sys.argv[1], sys.argv[2], Path(sys.argv[3]), int(sys.argv[4])
sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))
steps = []


def on_step(batch):
    steps.append(batch["id"])
    (folder / f"rank-{os.environ['RANK']}.json").write_text(json.dumps(steps))
    torch.distributed.barrier()
    if len(steps) == kill_after:
        os.kill(os.getpid(), signal.SIGKILL)


options = {"on_step": on_step}
if framework == "torchrun":
    options["save_every"] = 1
elif framework == "lightning":
    from lightning.pytorch.callbacks import Checkpoint

    class AfterTheCheckpoint(Checkpoint):  # Checkpoint callbacks run last, in the order given.
        def on_fit_start(self, trainer, module):
            trainer.callbacks.append(trainer.callbacks.pop(trainer.callbacks.index(self)))

        def on_train_batch_end(self, trainer, module, outputs, batch, index):
            on_step(batch)

    devices = {"accelerator": "cpu", "strategy": "ddp", "devices": int(os.environ["WORLD_SIZE"])}
    options = {"callbacks": [AfterTheCheckpoint()], "enable_progress_bar": False, **devices}

importlib.import_module(f"train_{framework}").train(url, folder / "checkpoint", epochs=3, max_seconds=16, **options)
