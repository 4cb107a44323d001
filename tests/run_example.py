"""One process of a training example under torchrun, logging each step's ids: FRAMEWORK DATASET FOLDER KILL_AFTER"""

import copy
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

example = importlib.import_module(f"train_{framework}")
if framework == "hugging_face":
    from transformers import LlamaConfig, LlamaForCausalLM, TrainerCallback

    class Logging(example.SpeechTrainer):
        def __init__(self, *args, train_dataset):
            evaluation = {"train_dataset": train_dataset, "eval_dataset": copy.copy(train_dataset)}
            super().__init__(*args, **evaluation, callbacks=[AfterSaving()])

        def training_step(self, model, batch, *args):
            accumulated.extend(batch["id"])
            return super().training_step(model, batch, *args)

    class AfterSaving(TrainerCallback):
        def on_save(self, args, state, control, **others):
            if accumulated:
                on_step({"id": accumulated.copy()})
            accumulated.clear()

    accumulated, example.SpeechTrainer = [], Logging
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    arguments = {"save_steps": 1, "gradient_accumulation_steps": 2, "eval_strategy": "epoch", "use_cpu": True}
    model = LlamaForCausalLM(LlamaConfig(vocab_size=9, **sizes))
    example.train(url, folder / "checkpoint", model, 900, num_train_epochs=3, **arguments)
else:
    example.train(url, folder / "checkpoint", epochs=3, max_seconds=16, **options)
