import numpy as np
import pytest
import torch

import shardtts
from tests.loading.sequences.batches import (
    DELAYED,
    PLAIN,
    PROMPTED,
    bound,
    flattened,
    language_model,
    rows_of,
    small_llama,
    with_prompts,
)

CONTINUED = {**PLAIN, "layout": [7, "prompt_tokens", "tokens", 8, "prompt_codes", "codes", 9]}
UNMARKED = {**PLAIN, "layout": ["tokens", "codes"]}
UNMARKED_PROMPT = {**PLAIN, "layout": ["prompt_codes", "tokens", "codes", 9]}
PARALLEL = {**PROMPTED, "arrangement": "parallel"}
CODES = np.array([[1, 2], [3, 4], [5, 6]])


def examples(data, settings):
    """Each utterance's codes, training sequence, and prefix."""
    layout, items = data.layout(language_model(**settings)), with_prompts(data[:])
    takes_prompt = "prompt_codes" in settings.get("layout", ())
    for item, row in zip(items, rows_of(bound(data, settings)(items)), strict=True):
        prompt = data[item["prompt_id"]] if takes_prompt and item["prompt_id"] else None
        yield item["codes"].tolist(), row, layout.prefix(item["tokens"].tolist(), prompt).tolist()


@pytest.mark.parametrize("settings", [{}, PLAIN, PROMPTED, UNMARKED, UNMARKED_PROMPT, PARALLEL])
def test_a_sequence_is_its_prefix_and_what_becomes_its_codes_again(data, settings):
    layout = data.layout(language_model(**settings))
    for codes, row, prefix in examples(data, settings):
        assert row[: len(prefix)] == prefix
        assert layout.to_codes(row).tolist() == codes
        assert layout.to_codes(row, prefix).tolist() == codes
        assert layout.to_codes(row[len(prefix) :]).tolist() == codes
        assert layout.to_codes(torch.tensor([row])).tolist() == codes
        assert layout.to_codes(prefix).shape == (3, 0)


def test_codes_that_continue_a_prompts_need_the_prefix_to_be_told_apart(data):
    layout = data.layout(language_model(**CONTINUED))
    for codes, row, prefix in examples(data, CONTINUED):
        assert layout.to_codes(row, prefix).tolist() == layout.to_codes(row[len(prefix) :]).tolist() == codes
        with pytest.raises(shardtts.UsageError, match="where prompt_codes ends, so give to_codes the prefix"):
            layout.to_codes(row)
        with pytest.raises(shardtts.UsageError, match="do not begin with the prefix"):
            layout.to_codes(row[1:], prefix)


def test_delays_are_undone_up_to_the_last_frame_that_every_codebook_reached(data):
    layout = data.layout(language_model(**DELAYED))
    for codes, row, prefix in examples(data, DELAYED):
        assert layout.to_codes(row).tolist() == layout.to_codes(row, prefix).tolist() == codes
        assert layout.to_codes(row[:-2]).tolist() == [codebook[:-1] for codebook in codes]
        with pytest.raises(shardtts.UsageError, match="give the whole sequence"):
            layout.to_codes(row[len(prefix) :])


@pytest.mark.parametrize(
    ("ids", "frames"),
    [
        ([7, 8, 9, 7, 8, 8, *flattened(CODES), 9], 2),  # Tokens that equal the special ids.
        ([9, 9, 7, 20, 8, *flattened(CODES), 9, 9], 2),  # Padding on both sides.
        ([7, 20, 8, *flattened(CODES), 9, 7, 20, 8, *flattened(CODES), 9], 2),
        ([*flattened(CODES), 9, 5000], 2),
        (flattened(CODES), 2),
        (flattened(CODES)[:-1], 1),
        ([*flattened(CODES)[:-2], 9], 1),
        ([9], 0),
        ([], 0),
    ],
)
def test_it_stops_at_the_end_id_and_drops_an_unfinished_frame(data, ids, frames):
    assert data.layout(language_model(**PLAIN)).to_codes(ids).tolist() == CODES[:, :frames].tolist()


def test_a_model_that_says_nothing_is_not_given_its_prompts_codes(data):
    layout = data.layout(language_model(**PROMPTED))
    assert layout.to_codes([*layout.prefix([20], data[0]), 9]).shape == (3, 0)


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        ([7, 20, 8, 1000, 1016, 1032, 1000, 1032], "1032 at position 7 is no code of codebook 1, .* 1016 to 1031$"),
        ([1000, 20, 1032, 9], "the id 20 at position 1"),
        ([6, 20, 8, 1000, 1016, 1032], "the id 6 at position 0 .* nor the start of this layout's prefix"),
        ([[1000], [1000]], r"shape \(2, 1\); give one sequence"),
        ([1000.0], "float64"),
        (1000, r"shape \(\)"),
    ],
)
def test_an_id_in_the_wrong_place_is_named(data, ids, message):
    with pytest.raises(shardtts.UsageError, match=message):
        data.layout(language_model(**PLAIN)).to_codes(ids)


def test_a_prefix_needs_what_the_layout_places_and_takes_no_prompt_without_a_place(data):
    plain, prompted = (data.layout(language_model(**settings)) for settings in (PLAIN, PROMPTED))
    with pytest.raises(shardtts.UsageError, match="needs tokens"):
        plain.prefix()
    with pytest.raises(shardtts.UsageError, match="no place for a prompt"):
        plain.prefix([20], data[0])
    with pytest.raises(shardtts.UsageError, match="needs the prompt's tokens"):
        prompted.prefix([20], {"codes": CODES})


def test_a_model_that_learnt_a_packed_row_generates_its_codes(data):
    layout, items = data.layout(), [data[0], data[1]]
    model, batch = small_llama(layout.vocab_size, initializer_range=0.02), bound(data, {}, packing=True)(items)
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(80):
        optimizer.zero_grad()
        model(**layout.model_inputs(batch)).loss.backward()
        optimizer.step()
    for item in items:
        prefix = torch.from_numpy(layout.prefix(item["tokens"]))[None]
        ids = model.generate(prefix, max_new_tokens=99, eos_token_id=layout.end_id, pad_token_id=layout.pad_id)
        assert layout.to_codes(ids).tolist() == item["codes"].tolist()


def test_a_prompt_that_ends_with_the_end_id_is_not_taken_for_the_speech(data):
    layout = data.layout(language_model(**{**PLAIN, "layout": ["prompt_codes", 9, "codes", 9]}))
    assert layout.to_codes([*flattened(CODES + 1), 9, *flattened(CODES), 9]).tolist() == CODES.tolist()
