"""Coqui's VITS and Coqui's trainer, on batches from shardtts. It needs `coqui-tts`.

shardtts pack CORPUS DATASET --recipe config.json
python examples/coqui_vits.py config.json DATASET FOLDER
"""

import os
import sys

from trainer import Trainer, TrainerArgs
from TTS.config import load_config
from TTS.tts.configs.vits_config import VitsConfig
from TTS.tts.models.vits import Vits

import shardtts

os.environ["TRAINER_TELEMETRY"] = "0"

FIELDS = ["tokens", "linear", "mel", "audio"]


class ShardVits(Vits):
    def format_batch(self, batch: dict) -> dict:
        return {
            "tokens": batch["tokens"],
            "token_lens": batch["tokens_lengths"],
            "waveform": batch["audio"],
            "spec": batch["linear"],
            "spec_lens": batch["linear_lengths"],
            "mel": batch["mel"],
            "speaker_ids": None,  # For a model of several speakers, batch["speaker"].
            "language_ids": None,
            "d_vectors": None,
        }

    def format_batch_on_device(self, batch: dict) -> dict:
        return batch  # Vits would compute the spectrograms here.


def make_trainer(config: VitsConfig, url: str, folder: str, max_seconds: float = 200) -> Trainer:
    options = {"fields": FIELDS, "collate": "vits", "max_seconds": max_seconds}
    loader = shardtts.Loader(url, "train", **options)
    model = ShardVits(config)
    if loader.vocabularies["tokens"] != model.tokenizer.characters.vocab:  # It would train well, and speak nonsense.
        raise ValueError(f"{url} has other symbols than the model; pack it with a config that lists its `characters`")
    loaders = {"train_loader": loader, "eval_loader": shardtts.Loader(url, "val", shuffle=False, **options)}
    return Trainer(TrainerArgs(), config, folder, model=model, parse_command_line_args=False, **loaders)


if __name__ == "__main__":
    make_trainer(load_config(sys.argv[1]), sys.argv[2], sys.argv[3]).fit()
