"""Lightning takes the loader as it is. The data module is only needed to resume on another number of devices.

python examples/train_lightning.py DATASET FOLDER
"""

import sys
from pathlib import Path

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from next_frame import NextFrame

import shardtts


class Model(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.network = NextFrame()

    def training_step(self, batch: dict) -> torch.Tensor:
        return self.network(batch)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters())


class Data(lightning.LightningDataModule):
    """Restores the loader before Lightning asks for its length, which is then that of the resumed epoch."""

    def __init__(self, loader: shardtts.Loader) -> None:
        super().__init__()
        self.loader = loader

    def train_dataloader(self) -> shardtts.Loader:
        return self.loader

    def state_dict(self) -> dict:
        return self.loader.state_dict()

    def load_state_dict(self, state: dict) -> None:
        self.loader.load_state_dict(state)


def train(url: str, folder: Path, epochs: int = 2, max_seconds: float = 200, callbacks=(), **options) -> None:
    loader = shardtts.Loader(url, fields=["mel"], max_seconds=max_seconds)
    trainer = lightning.Trainer(
        max_epochs=epochs,
        reload_dataloaders_every_n_epochs=1,  # The epochs after a resumed one may have another length.
        callbacks=[*callbacks, ModelCheckpoint(folder, "latest", every_n_train_steps=1, enable_version_counter=False)],
        logger=False,
        **options,
    )
    checkpoint = folder / "latest.ckpt"
    trainer.fit(Model(), Data(loader), ckpt_path=checkpoint if checkpoint.exists() else None)


if __name__ == "__main__":
    train(sys.argv[1], Path(sys.argv[2]))
