import itertools
import json

import numpy as np
import pytest
import torch

import shardtts
from tests.corpora import ALL_FIELDS, RATE, pack


def loader_of(packed, **options):
    return shardtts.Loader(packed, **{"fields": ["tokens"], "max_seconds": 8, **options})


def ids(batches):
    return [batch["id"] for batch in batches]


def flat(batches):
    return sorted(itertools.chain.from_iterable(batches))


def test_a_batch_is_the_dataset_padded_with_zeros(packed):
    data = shardtts.Dataset(packed)
    for batch in shardtts.Loader(packed, max_seconds=8):
        assert batch["audio"].numel() <= 8 * RATE
        for row, item in enumerate(data[name] for name in batch["id"]):
            assert (batch["text"][row], batch["speaker"][row]) == (item["text"], data.speakers[item["speaker"]])
            for name in ALL_FIELDS:
                value, padded = item[name], batch[name][row].numpy()
                assert padded.dtype == (np.float32 if value.dtype.kind == "f" else np.int64)
                assert batch[f"{name}_lengths"][row] == value.shape[-1]
                assert np.array_equal(padded, np.pad(value, [(0, n) for n in np.subtract(padded.shape, value.shape)]))


def test_tokens_are_padded_with_the_pad_id(corpus, tmp_path):
    pack(corpus, tmp_path, fields=["tokens"], overrides={"tokens.pad": "?"})
    (batch,) = shardtts.Loader(tmp_path)
    assert batch["tokens"][batch["tokens_lengths"].argmin(), -1] == 10


@pytest.mark.parametrize("world_size", [1, 3, 8])
def test_an_epoch_has_every_utterance_once_in_equal_steps(packed, world_size):
    loaders = [loader_of(packed, rank=rank, world_size=world_size) for rank in range(world_size)]
    promised = len(loaders[0])
    epochs = [ids(loader) for loader in loaders]
    assert [len(epoch) for epoch in epochs] == [promised] * world_size
    assert flat(itertools.chain(*epochs)) == sorted(shardtts.Dataset(packed, "train").ids)


def test_each_pass_is_the_next_epoch_even_after_a_break(packed):
    loader = loader_of(packed)
    first, second = ids(loader), ids(loader)
    assert (first != second, flat(first) == flat(second)) == (True, True)
    loader.set_epoch(0)
    assert ids(itertools.islice(loader, 2)) == first[:2]
    assert len(loader) == len(second)
    assert ids(loader) == second


def test_resuming_at_every_step_gives_the_same_rest(packed):
    loader = loader_of(packed)
    states = [loader.state_dict()] + [loader.state_dict() for _ in loader]
    loader.set_epoch(0)
    epochs = [ids(loader) for _ in range(3)]
    for done, state in enumerate(states):
        resumed = loader_of(packed)
        resumed.load_state_dict(json.loads(json.dumps(state)))
        resumed.set_epoch(0)  # As a training loop does.
        assert resumed.state_dict() == state
        assert [ids(resumed) for _ in range(3)] == [epochs[0][done:], *epochs[1:]]


def test_a_state_from_other_settings_or_data_is_refused(corpus, packed, tmp_path):
    state = loader_of(packed).state_dict()
    pack(corpus, tmp_path, fields=["tokens"])
    with pytest.raises(shardtts.UsageError, match="max_seconds was 8 and is now 9"):
        loader_of(packed, max_seconds=9).load_state_dict(state)
    with pytest.raises(shardtts.UsageError, match="dataset was"):
        loader_of(tmp_path).load_state_dict(state)
    with pytest.raises(shardtts.UsageError, match="not a state"):
        loader_of(packed).load_state_dict({"epoch": -1})


def test_workers_change_no_batch_and_leave_the_random_state_alone(packed):
    random_state = torch.get_rng_state()
    for ours, theirs in zip(loader_of(packed), loader_of(packed, num_workers=2), strict=True):
        assert ours["id"] == theirs["id"]
        assert torch.equal(ours["tokens"], theirs["tokens"])
    assert torch.equal(torch.get_rng_state(), random_state)


def test_a_collate_gets_utterances_as_the_dataset_gives_them(packed):
    data = shardtts.Dataset(packed)
    for items in loader_of(packed, fields=["audio"], collate=list):
        for item in items:
            np.testing.assert_array_equal(item["audio"], data[item["id"]]["audio"], strict=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_seconds": 1.5}, r"cannot hold 'u\d+', which lasts"),
        ({"split": "dev"}, "no split 'dev'"),
        ({"fields": "mel"}, "a list of names"),
        ({"rank": 2, "world_size": 2}, "rank is 2"),
        ({"world_size": 2}, "rank is None"),
        ({"split": "val", "rank": 0, "world_size": 8}, "6 utterances cannot give each of 8 ranks"),
    ],
)
def test_impossible_settings_fail_at_the_start(packed, options, message):
    with pytest.raises(shardtts.UsageError, match=message):
        loader_of(packed, **options)
