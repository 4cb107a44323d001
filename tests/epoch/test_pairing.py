"""Who is whose prompt, on random voices."""

import numpy as np
import pytest

from shardtts.epoch.pairing import NO_PROMPT, Pairing


@pytest.mark.parametrize("seed", range(40))
def test_each_row_goes_through_all_the_other_candidates_of_its_voice(seed):
    random = np.random.default_rng(seed)
    count = int(random.integers(1, 60))
    rows = np.sort(random.choice(1000, count, replace=False)).astype(np.uint32)
    voices = random.integers(random.integers(1, 20), size=count).astype(np.uint32)
    is_candidate = random.random(count) < random.choice([0.3, 1])
    is_candidate[0] = True
    lengths = random.integers(1, 6, count).astype(np.uint8)
    pairing = Pairing.of(rows, voices, is_candidate, lengths, seed)
    turns = np.stack([pairing.prompts(rows, turn) for turn in range(count)], axis=1)
    added = np.stack([pairing.prompt_lengths(slice(None), turn) for turn in range(count)], axis=1)

    length_of = dict(zip(rows.tolist(), lengths.tolist(), strict=True)) | {NO_PROMPT: 0}
    for position, prompts in enumerate(turns.tolist()):
        others = rows[is_candidate & (voices == voices[position]) & (rows != rows[position])].tolist()
        assert pairing.has_prompt[position] == bool(others)
        assert sorted(prompts[: len(others) or 1]) == (others or [NO_PROMPT])
        assert added[position].tolist() == [length_of[row] for row in prompts]
    assert np.array_equal(pairing.longest_prompts(), added.max(axis=1))


def test_in_one_epoch_every_candidate_serves_once():
    rows, voices = np.arange(500, dtype=np.uint32), np.arange(500, dtype=np.uint32) % 7
    pairing = Pairing.of(rows, voices, np.ones(500, bool), np.ones(500, np.uint8), seed=0)
    assert sorted(pairing.prompts(rows, turn=3)) == rows.tolist()
