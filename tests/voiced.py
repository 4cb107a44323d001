"""Tiny datasets of many utterances, with speakers, labels, tokens and codes."""

import itertools
import json

import numpy as np
import torch

import shardtts
from tests.corpora import pack_lengths

PLAIN = [107, "tokens", 108, "codes", 109]
PROMPTED = [107, "prompt_tokens", "tokens", 108, "prompt_codes", "codes", 109]


def two_codebooks():
    def codes_of(num_samples):
        return torch.from_numpy(np.random.default_rng(num_samples).integers(3, size=(2, num_samples // 80)))

    return lambda batch: [codes_of(count) for count in batch["num_samples"].tolist()]


CODES = {
    "tokens.phonemizer": "none",
    "codes.factory": "tests.voiced:two_codebooks",
    "codes.needs": ["num_samples"],
    "codes.classes": 3,
}


def pack_voices(folder, count, seed=0, *, speakers=6, shards=3, prefix="u", **columns):
    """Of 0.2 to 4 s, with up to 100 codes and 30 tokens. The labels are `snr`, and `book` in all but every seventh."""
    random = np.random.default_rng(seed)
    columns = {
        "text": ["a" * length for length in random.integers(1, 15, count)],
        "speaker": [f"s{number}" for number in random.integers(speakers, size=count)],
        "labels": [
            {"snr": number % 30} | ({"book": f"b{number % 4}"} if number % 7 else {}) for number in range(count)
        ],
        **columns,
    }
    fields, seconds = ("audio", "tokens", "codes"), random.uniform(0.2, 4, count)
    return pack_lengths(folder, seconds, fields=fields, shards=shards, prefix=prefix, recipe_keys=CODES, **columns)


def laid_out(layout=PLAIN, **settings):
    return shardtts.Collate("language_model", layout=layout, codes_offset=1000, **settings)


def world(out, size, state=None, *, strict=True, **options):
    """A loader for each rank."""
    loaders = [shardtts.Loader(out, rank=rank, world_size=size, **options) for rank in range(size)]
    for loader in loaders if state else ():
        loader.load_state_dict(json.loads(json.dumps(state)), strict=strict)
    return loaders


def take_steps(loaders, steps):
    """The batches of all ranks, and the state after them."""
    passes = [iter(loader) for loader in loaders]
    batches = [batch for running in passes for batch in itertools.islice(running, steps)]
    states = [loader.state_dict() for loader in loaders]
    assert states == [states[0]] * len(loaders)
    return batches, states[0]
