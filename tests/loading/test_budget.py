"""Batches that are capped in tokens."""

import re

import numpy as np
import pytest

import shardtts
from tests.corpora import all_ids
from tests.voiced import PLAIN, PROMPTED, laid_out, pack_voices


@pytest.mark.parametrize("packing", [False, True])
@pytest.mark.parametrize("collate", ["language_model", laid_out(drop_repeats=True), laid_out(PROMPTED)])
def test_the_planned_lengths_are_exact(voices, collate, packing):
    loader = shardtts.Loader(voices, collate=collate, max_tokens=900, packing=packing, prompts=shardtts.Prompts())
    laid = [batch["input_ids"].numel() if packing else int(batch["attention_mask"].sum()) for batch in loader]
    assert loader.stats.tokens == sum(laid)
    assert loader.stats.tokens / (loader.stats.batches * 900) > (0.9 if packing else 0.7)


def test_a_packed_row_has_its_utterances_in_the_order_of_their_ids(voices):
    data = shardtts.Dataset(voices)
    for batch in shardtts.Loader(voices, collate=laid_out(), max_tokens=600, packing=True):
        alone = [
            [107, *item["tokens"], 108, *(item["codes"].T + np.array([1000, 1003])).ravel(), 109]
            for item in map(data.__getitem__, batch["id"])
        ]
        assert batch["input_ids"].tolist() == [np.concatenate(alone).tolist()]
        assert batch["position_ids"].tolist() == [[place for ids in alone for place in range(len(ids))]]


@pytest.mark.parametrize(("layout", "max_tokens"), [(PLAIN, 100), (PLAIN, 126), (PROMPTED, 200)])
def test_an_utterance_that_cannot_fit_is_an_error_whose_way_out_works(voices, layout, max_tokens):
    options = {"collate": laid_out(layout), "max_tokens": max_tokens, "packing": True, "prompts": shardtts.Prompts()}
    with pytest.raises(shardtts.UsageError, match=rf"max_tokens={max_tokens} cannot hold 'u\d+'") as error:
        shardtts.Loader(voices, **options)
    way_out = eval(re.search("filters=(.*)", str(error.value))[1])
    loader = shardtts.Loader(voices, filters=way_out, **options)
    assert max(batch["input_ids"].numel() for _ in range(3) for batch in loader) <= max_tokens


def test_a_filter_s_max_tokens_counts_the_text(voices):
    short = sorted(item["id"] for item in shardtts.Dataset(voices) if len(item["tokens"]) <= 9)
    assert (
        all_ids(shardtts.Loader(voices, collate=laid_out(), max_tokens=500, filters=shardtts.Filter(max_tokens=9)))
        == short
    )


def test_a_corrected_text_counts_with_its_new_length(tmp_path):
    out = pack_voices(tmp_path, 20)
    shardtts.edit(out, [{"id": "u3", "text": "b" * 100}], workers=0)
    with pytest.raises(shardtts.UsageError, match=r"exclude_ids=\['u3'\]"):
        shardtts.Loader(out, collate=laid_out(), max_tokens=200)


def test_a_weighted_mix_is_packed_by_its_shares_of_seconds(voices, tmp_path):
    mix = shardtts.Mix({voices: 0.5, pack_voices(tmp_path, 40, prefix="v"): 0.5})
    loader = shardtts.Loader(mix, collate=laid_out(PROMPTED), max_tokens=2000, packing=True, prompts=shardtts.Prompts())
    batches = list(loader)
    frames = np.bincount(*(np.concatenate([batch[key] for batch in batches]) for key in ("dataset", "codes_lengths")))
    assert frames[0] / frames.sum() == pytest.approx(0.5, abs=0.02)
    assert loader.stats.tokens == sum(batch["input_ids"].numel() for batch in batches)


def test_a_state_of_another_layout_is_refused_by_name(voices):
    state = shardtts.Loader(voices, collate=laid_out(), max_tokens=500).state_dict()
    with pytest.raises(shardtts.UsageError, match=r"layout's length was '3 \+ 1 \* tokens \+ 2 \* codes' and is now"):
        shardtts.Loader(voices, collate=laid_out(codebooks=1), max_tokens=500).load_state_dict(state)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_tokens": None, "packing": True}, "max_tokens is None; it must be set with packing"),
        ({"max_tokens": 0}, "above 0"),
        ({"max_tokens": 512.5}, "a whole number"),
        ({"max_tokens": 2**31}, "at most"),
        ({"max_seconds": 20}, "two caps on a batch"),
        ({"collate": "pad"}, 'needs collate="language_model"'),
        ({"collate": list}, 'needs collate="language_model"'),
    ],
)
def test_impossible_budgets_fail_at_the_start(voices, options, message):
    with pytest.raises(shardtts.UsageError, match=message):
        shardtts.Loader(voices, **{"collate": laid_out(), "max_tokens": 512, **options})
