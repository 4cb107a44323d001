"""Models of a user's own, as recipes name them."""

import os
import signal
import threading
import uuid
from pathlib import Path

import numpy as np
import torch

import shardtts


def scaled_tokens(checkpoint):
    def run(batch):
        if len(batch["tokens"]) > int(os.environ.get("CLIPS_THAT_FIT", "1000")):
            raise torch.OutOfMemoryError
        return batch["tokens"] * checkpoint["scale"], batch["tokens_lengths"]

    return run


def batch_facts(device):
    def run(batch):
        assert batch["audio"].device == torch.empty(0, device=device).device
        assert not torch.is_grad_enabled()
        size, longest = batch["audio"].shape
        return [torch.tensor([size, longest, length]) for length in batch["audio_lengths"]]

    return run


class Overflowing(torch.nn.Module):
    """Its layer's output is the clip's samples times 2, which float16 cannot hold from 32,760 samples on."""

    def __init__(self, codes=False):
        super().__init__()
        self.double_it, self.codes = torch.nn.Linear(1, 1, bias=False), codes
        torch.nn.init.constant_(self.double_it.weight, 2)

    def forward(self, batch):
        values = self.double_it(batch["num_samples"][:, None].float()).float()
        return list((values > 100_000).long() if self.codes else values)


def dies_once(marker, at):
    def run(batch):
        if at in batch["id"] and not Path(marker).exists():
            Path(marker).mkdir()
            os.kill(os.getpid(), signal.SIGKILL)
        return list(batch["num_samples"][:, None])

    return run


def one_buffer():
    buffer = np.zeros((100, 1), np.int64)

    def run(batch):
        size = len(batch["num_samples"])
        buffer[:size, 0] = batch["num_samples"].tolist()
        return list(buffer[:size])

    return run


def process_ids():
    return lambda batch: [torch.tensor([os.getpid()])] * len(batch["id"])


def choosy():
    def run(batch):
        if "u4" in batch["id"]:
            raise shardtts.Rejected("no alignment: it is too fast")
        return [torch.zeros(1)] * len(batch["id"])

    return run


def unpadded():
    return lambda batch: batch["tokens"]


def greedy(device):
    """Each utterance takes 30 % of the GPU's memory."""

    def run(batch):
        size = len(batch["id"])
        torch.empty(int(0.3 * size * torch.cuda.mem_get_info(device)[1]), dtype=torch.uint8, device=device)
        return [torch.tensor([size])] * size

    return run


def time_first():
    return lambda batch: (torch.ones(*batch["tokens"].shape, 768), batch["tokens_lengths"])


def dropout_in_a_closure():
    dropout = torch.nn.Dropout(0.5)
    return lambda batch: (dropout(batch["audio"]), batch["audio_lengths"])


def mishears():
    """A recogniser that is right, but for a little of u4 and all of u7, and that gives up on u2."""

    def run(batch):
        if "u2" in batch["id"]:
            raise shardtts.Rejected("no speech: it is a cough")
        wrong = {"u4": "A <i>ed", "u7": "<i>süß"}
        heard = (wrong.get(name, text) for name, text in zip(batch["id"], batch["text"], strict=True))
        return [torch.tensor(list(text.encode()), dtype=torch.uint8) for text in heard]

    return run


def snac_levels(folder, whole_batch=False):
    """SNAC by its own package, for a dataset at its rate."""
    import snac

    codec = snac.SNAC.from_pretrained(folder)

    def run(batch):
        if whole_batch:
            return codec.encode(batch["audio"][:, None])
        clips = zip(batch["audio"], batch["audio_lengths"], strict=True)
        return [codec.encode(audio[None, None, :length]) for audio, length in clips]

    return run


def whereabouts():
    """Its process, its thread, which copy of the model it is, and whether cuDNN's attention is on."""
    copy = uuid.uuid4().int % 2**62

    def run(batch):
        facts = [os.getpid(), threading.get_native_id(), copy, torch.backends.cuda.cudnn_sdp_enabled()]
        return [torch.tensor(facts)] * len(batch["id"])

    return run
