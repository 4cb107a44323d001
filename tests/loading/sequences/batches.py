"""Batches of chosen utterances, as a `Loader` with some settings would make them."""

import dataclasses

import shardtts
from shardtts.loading.collate import BoundCollate, built_in_collate

PLAIN = {"layout": [7, "tokens", 8, "codes", 9], "codes_offset": 1000}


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
