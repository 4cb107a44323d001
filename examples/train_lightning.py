"""Lightning takes the loader as it is. The hooks here are only needed to resume on another number of devices.

python examples/train_lightning.py DATASET FOLDER
"""

import sys
from pathlib import Path

import lightning
import torch
from acoustic_model import FIELDS, AcousticModel
from lightning.pytorch.callbacks import ModelCheckpoint

import shardtts


class Model(lightning.LightningModule):
    def __init__(self, url: str) -> None:
        super().__init__()
        self.network = AcousticModel(url)

    def training_step(self, batch: dict) -> torch.Tensor:
        return sum(self.network(batch).values())

    def validation_step(self, batch: dict) -> None:
        self.log("val_loss", sum(self.network(batch).values()), batch_size=len(batch["id"]), sync_dist=True)

    def on_train_start(self) -> None:
        # Resumed from an epoch's last step on fewer devices, Lightning would take that many steps off the next epoch.
        progress = self.trainer.fit_loop.epoch_loop.batch_progress
        if progress.is_last_batch and progress.current.completed < progress.current.ready:
            steps = progress.current
            steps.ready = steps.started = steps.processed = self.trainer.num_training_batches
            steps.completed = steps.ready - 1

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters())


class Data(lightning.LightningDataModule):
    """Restores the loader before Lightning asks for its length, which is then that of the resumed epoch."""

    def __init__(self, url: str, max_seconds: float) -> None:
        super().__init__()
        self.loader = shardtts.Loader(url, "train", FIELDS, max_seconds=max_seconds)
        self.val_loader = shardtts.Loader(url, "val", FIELDS, max_seconds=max_seconds, shuffle=False)

    def train_dataloader(self) -> shardtts.Loader:
        return self.loader

    def val_dataloader(self) -> shardtts.Loader:
        return self.val_loader

    def state_dict(self) -> dict:
        return self.loader.state_dict()

    def load_state_dict(self, state: dict) -> None:
        self.loader.load_state_dict(state)


def train(url: str, folder: Path, epochs: int = 2, max_seconds: float = 30, callbacks=(), **options) -> None:
    trainer = lightning.Trainer(
        max_epochs=epochs,
        reload_dataloaders_every_n_epochs=1,  # The epochs after a resumed one may have another length.
        callbacks=[*callbacks, ModelCheckpoint(folder, "latest", every_n_train_steps=1, enable_version_counter=False)],
        logger=False,
        **options,
    )
    checkpoint = folder / "latest.ckpt"
    resume_from = checkpoint if checkpoint.exists() else None
    trainer.fit(Model(url), Data(url, max_seconds), ckpt_path=resume_from, weights_only=True)


if __name__ == "__main__":
    train(sys.argv[1], Path(sys.argv[2]))
