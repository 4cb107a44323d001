"""A user's functions on each utterance."""

import numpy as np
import pytest
import torch

import shardtts
from tests.corpora import all_ids, digest
from tests.voiced import laid_out, take_steps, world


def louder(item):
    gain = np.random.default_rng(item["seed"]).uniform(1, 2)
    return item | {"audio": item["audio"] * np.float32(gain), "gains": (*item.get("gains", ()), gain)}


def test_they_run_in_order_each_with_its_own_seed_before_any_collate(voices):
    data = shardtts.Dataset(voices)
    options = {"fields": ["audio"], "transforms": [louder, louder]}
    gains = []
    for items, batch in zip(
        shardtts.Loader(voices, collate=list, **options), shardtts.Loader(voices, **options), strict=True
    ):
        for item, padded in zip(items, batch["audio"], strict=True):
            assert np.allclose(item["audio"], data[item["id"]]["audio"] * np.prod(item["gains"]))
            assert np.array_equal(padded[: item["num_samples"]], item["audio"])
            gains += item["gains"]
    assert len(set(gains)) == 400


def test_a_resume_and_workers_give_the_same_values(voices):
    options = {"fields": ["audio"], "transforms": [louder], "max_seconds": 40}
    whole = list(shardtts.Loader(voices, **options))
    _, state = take_steps(world(voices, 1, **options), 3)
    assert digest(*world(voices, 1, state, num_workers=2, **options)) == digest(whole[3:])


def test_one_that_changes_nothing_leaves_the_crops_as_they_are(voices):
    options = {"fields": ["audio"], "collate": "crop"}
    assert digest(shardtts.Loader(voices, transforms=[dict], **options)) == digest(shardtts.Loader(voices, **options))


def test_what_they_add_is_padded_cropped_and_stacked(voices):
    def add(item):
        return item | {"negated": -item["audio"], "rate": item["sample_rate"], "note": item["id"], "pair": np.ones(2)}

    for batch in shardtts.Loader(voices, fields=["audio"], transforms=[add], collate="crop"):
        assert torch.equal(batch["negated"], -batch["audio"])
        assert (batch["rate"].tolist(), batch["note"]) == ([1000] * len(batch["id"]), batch["id"])
        assert batch["pair"].shape == (len(batch["id"]), 2)


def test_they_may_return_tensors(voices):
    def in_torch(item):
        audio = torch.from_numpy(item["audio"])
        return item | {"audio": 2 * audio, "negated": -audio, "peak": audio.abs().max()}

    options = {"fields": ["audio"], "collate": "crop", "max_seconds": 100}
    batch, plain = (next(iter(shardtts.Loader(voices, transforms=each, **options))) for each in ([in_torch], None))
    assert torch.equal(batch["audio"], 2 * plain["audio"])
    assert torch.equal(batch["negated"], -plain["audio"])
    assert batch["peak"].shape == (len(batch["id"]),)


@pytest.mark.parametrize("packing", [False, True])
def test_one_that_changes_lengths_never_takes_a_batch_beyond_max_tokens(voices, packing):
    def with_codes(change):
        transforms = [lambda item: item | {"codes": change(item["codes"])}]
        return shardtts.Loader(voices, collate=laid_out(), max_tokens=900, packing=packing, transforms=transforms)

    assert len(all_ids(with_codes(lambda codes: codes[:, 1:]))) == 200
    sizes = []
    with pytest.raises(shardtts.UsageError, match="a transform must not lengthen"):
        sizes.extend(batch["input_ids"].numel() for batch in with_codes(lambda codes: np.pad(codes, [(0, 0), (0, 1)])))
    assert max(sizes, default=0) <= 900


@pytest.mark.parametrize(
    ("transforms", "message"),
    [
        (louder, "a list of functions"),
        ([louder, lambda item: None], r"transforms\[1\] returned NoneType for 'u\d+'"),
        ([lambda item: item | {"odd": 1} if item["id"] == "u5" else item], "adds 'odd' to some utterances"),
        ([lambda item: {"id": item["id"], "audio": item["audio"]}], r"returned 'u\d+' without .*codes"),
    ],
)
def test_a_transform_that_breaks_a_rule_is_told_which(voices, transforms, message):
    options = {"fields": ["audio", "tokens", "codes"], "collate": laid_out(), "max_tokens": 900}
    with pytest.raises(shardtts.UsageError, match=message):
        list(shardtts.Loader(voices, transforms=transforms, **options))


def test_its_own_error_names_the_utterance(voices):
    with pytest.raises(KeyError, match=r"in transforms\[0\], on the utterance 'u\d+'"):
        list(shardtts.Loader(voices, fields=["tokens"], transforms=[louder]))
