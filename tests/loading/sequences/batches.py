"""Batches of chosen utterances, as a `Loader` with some settings would make them."""

import dataclasses

import torch
from transformers import LlamaConfig, LlamaForCausalLM

import shardtts
from shardtts.loading.collate import BoundCollate, built_in_collate

PLAIN = {"layout": [7, "tokens", 8, "codes", 9], "codes_offset": 1000}
PROMPTED = {**PLAIN, "layout": [7, "prompt_tokens", 8, "prompt_codes", 9, 7, "tokens", 8, "codes", 9]}
DELAYED = {"layout": [18, "codes", 16], "arrangement": "delayed", "delays": [0, 2, 3], "pad_id": 17}


def language_model(**settings):
    return shardtts.Collate("language_model", **settings)


def bound(data, settings, **context):
    context = dataclasses.replace(data.collate().context, **context)
    return BoundCollate(built_in_collate(language_model(**settings)), context)


def rows_of(batch, key="input_ids"):
    """Each row without its padding, as a list."""
    return [row[mask == 1].tolist() for row, mask in zip(batch[key], batch["attention_mask"], strict=True)]


def flattened(codes, offset=1000, classes=16):
    return [offset + number * classes + code for frame in codes.T.tolist() for number, code in enumerate(frame)]


def with_prompts(items):
    """Each has the one before as its prompt, and the first has none."""
    nobody = {"id": None, "tokens": items[0]["tokens"][:0], "codes": items[0]["codes"][:, :0]}
    return [
        item | {f"prompt_{key}": prompt[key] for key in nobody}
        for item, prompt in zip(items, [nobody, *items], strict=False)
    ]


def small_llama(vocab_size, initializer_range=0.5, **settings):
    """By default its weights are large, so that what a position attends to shows in the loss."""
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    return LlamaForCausalLM(
        LlamaConfig(vocab_size=vocab_size, initializer_range=initializer_range, **sizes, **settings)
    )
