"""Piper's own model and training step, on batches from shardtts. It needs Piper, installed for training.

shardtts pack CORPUS DATASET --recipe voice.onnx.json
python examples/trainers/train_piper.py DATASET FOLDER [CHECKPOINT]
"""

import dataclasses
import sys

import lightning
from piper.train.vits.dataset import Batch
from piper.train.vits.lightning import VitsModel

import shardtts


class ShardPiper(VitsModel):
    def on_after_batch_transfer(self, batch: dict, dataloader_idx: int) -> Batch:
        return Batch(**{field.name: batch[field.name] for field in dataclasses.fields(Batch)})


def train(url: str, trainer: lightning.Trainer, max_seconds: float = 200, **model_settings: object) -> ShardPiper:
    loader = shardtts.Loader(url, collate="piper", max_seconds=max_seconds)
    num_speakers = max(loader.speakers.values()) + 1
    model = ShardPiper(sample_rate=loader.sample_rate, num_speakers=num_speakers, mos_metric=None, **model_settings)
    trainer.fit(model, loader)
    return model


if __name__ == "__main__":
    dataset, folder, *checkpoint = sys.argv[1:]
    trainer = lightning.Trainer(default_root_dir=folder, max_epochs=1000, use_distributed_sampler=False)
    train(dataset, trainer, warmstart_ckpt=checkpoint[0] if checkpoint else None)
