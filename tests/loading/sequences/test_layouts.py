import json
import pickle

import numpy as np
import pytest

import shardtts
from tests.coded import make_coded
from tests.loading.sequences.batches import (
    DELAYED,
    PLAIN,
    PROMPTED,
    bound,
    flattened,
    language_model,
    rows_of,
    with_prompts,
)


def ignored(ids):
    return [-100] * len(ids)


def test_a_number_is_that_id_and_a_name_that_field_with_loss_from_the_codes_on(coded, data):
    [batch] = shardtts.Loader(coded, collate=language_model(**PLAIN))
    assert len(batch["id"]) == 12
    for name, ids, labels in zip(batch["id"], rows_of(batch), rows_of(batch, "labels"), strict=True):
        text, speech = [7, *data[name]["tokens"].tolist(), 8], [*flattened(data[name]["codes"]), 9]
        assert ids == text + speech
        assert labels == ignored(text) + speech
    is_padding = batch["attention_mask"] == 0
    assert batch["input_ids"][is_padding].unique().tolist() == [9]
    assert batch["labels"][is_padding].unique().tolist() == [-100]
    assert batch["vocab_size"] == data.layout(language_model(**PLAIN)).vocab_size == 1048


@pytest.mark.parametrize("text_loss", [False, True])
def test_no_layout_is_the_list_with_the_codes_lowest(data, text_loss):
    layout = [{"field": "tokens", "offset": 50}, 48, "codes", 49]
    usual, listed = (bound(data, {"text_loss": text_loss, **more})(data[:]) for more in ({}, {"layout": layout}))
    for key in ("input_ids", "labels", "attention_mask"):
        assert usual[key].equal(listed[key])


def test_a_part_can_state_its_loss_and_offset_in_json(data):
    settings = """{"codes_offset": 10, "codebooks": 2, "pad_id": 5000, "layout":
        [1, {"field": "tokens", "offset": 100, "loss": true}, 2, "codes", 3, {"id": 4, "loss": false}]}"""
    collate = pickle.loads(pickle.dumps(language_model(**json.loads(settings))))  # As for a worker process.
    batch, item = data.collate(collate)([data[0], data[-1]]), data[0]
    tokens, codes = (item["tokens"] + 100).tolist(), flattened(item["codes"][:2], 10)
    assert rows_of(batch)[0] == [1, *tokens, 2, *codes, 3, 4]
    assert rows_of(batch, "labels")[0] == [-100, *tokens, -100, *codes, 3, -100]
    assert batch["input_ids"][batch["attention_mask"] == 0].unique().tolist() == [5000]
    assert batch["vocab_size"] == 5001


def test_a_repeat_is_a_frame_with_the_first_code_of_the_one_before(data):
    item = data[0] | {"codes": np.array([[0, 0, 3, 3, 3, 0], [1, 2, 3, 4, 5, 6]])}
    batch = bound(data, {"layout": ["codes"], "drop_repeats": True})([item])
    assert rows_of(batch) == [[0, 17, 3, 19, 0, 22]]


@pytest.mark.parametrize("text_loss", [False, True])
def test_a_prompts_fields_have_the_ids_of_the_utterances_own_and_no_loss(data, text_loss):
    layout = ["prompt_tokens", "prompt_codes", {"field": "tokens", "offset": 100}, "codes", 9]
    collate = bound(data, {"layout": layout, "codes_offset": 1000, "text_loss": text_loss})
    assert collate.collate.needed_fields() == collate.collate.needed_prompt_fields() == ("tokens", "codes")
    items = with_prompts(data[:3])
    batch = collate(items)
    for item, ids, labels in zip(items, rows_of(batch), rows_of(batch, "labels"), strict=True):
        prompt = (item["prompt_tokens"] + 100).tolist() + flattened(item["prompt_codes"])
        text, speech = (item["tokens"] + 100).tolist(), [*flattened(item["codes"]), 9]
        assert ids == prompt + text + speech
        assert labels == ignored(prompt) + (text if text_loss else ignored(text)) + speech


def test_a_prompt_can_have_loss_and_ids_of_its_own(data):
    layout = [{"field": "prompt_codes", "offset": 48, "loss": True}, "codes"]
    item = with_prompts(data[:2])[1]
    labels = rows_of(bound(data, {"layout": layout})([item]), "labels")
    assert labels == [flattened(item["prompt_codes"], 48) + flattened(item["codes"], 0)]


def test_parallel_codebooks_are_columns_and_text_takes_the_first(data):
    item = data[0] | {"tokens": np.array([20, 21]), "codes": np.array([[1, 2], [3, 4], [5, 6]])}
    batch = bound(data, {**PLAIN, "arrangement": "parallel", "pad_id": 0})([item])
    speech = [[1001, 1003, 1005], [1002, 1004, 1006], [9, 9, 9]]
    assert rows_of(batch) == [[[7, 7, 7], [20, 0, 0], [21, 0, 0], [8, 8, 8], *speech]]
    assert rows_of(batch, "labels") == [[[-100] * 3] * 4 + speech]
    assert batch["vocab_size"] == 1016


def test_delayed_codebooks_are_packed_along_time(data):
    alone, batch = bound(data, DELAYED)(data[:3]), bound(data, DELAYED, packing=True)(data[:3])
    assert batch["input_ids"][0].tolist() == [position for row in rows_of(alone) for position in row]
    assert batch["labels"][0].tolist() == [position for row in rows_of(alone, "labels") for position in row]
    assert batch["position_ids"].shape == batch["input_ids"].shape[:2]


@pytest.mark.parametrize("drop_repeats", [False, True])
@pytest.mark.parametrize("settings", [{}, {"codebooks": 2}, PLAIN, PROMPTED, DELAYED, {"arrangement": "parallel"}])
def test_the_sequence_size_is_exact(data, settings, drop_repeats):
    collate = bound(data, {**settings, "drop_repeats": drop_repeats})
    size = collate.collate.sequence_size(collate.context)
    items = with_prompts(data[:])
    assert [length_by(size, item) for item in items] == [len(row) for row in rows_of(collate(items))]


def length_by(size, item):
    length = size.fixed
    for term in size.terms:
        first = np.atleast_2d(item[f"prompt_{term.field}" if term.of_prompt else term.field])[0].tolist()
        repeats = sum(code == earlier for code, earlier in zip(first[1:], first, strict=False))
        length += term.ids_per_frame * (len(first) - repeats if term.without_repeats else len(first))
    return length


def test_collapsed_codes_have_a_known_size_only_with_one_codebook(coded, tmp_path):
    def open_collapsed(dataset):
        shardtts.add_field("collapsed_codes", dataset, workers=0)
        data = shardtts.Dataset(dataset, fields=["tokens", "codes", "collapsed_codes"])
        return data[:], bound(data, {"codes": "collapsed_codes"})

    items, collate = open_collapsed(make_coded(tmp_path / "one", 1, 16, count=3))
    size = collate.collate.sequence_size(collate.context)
    assert [length_by(size, item) for item in items] == [len(row) for row in rows_of(collate(items))]

    _, collate = open_collapsed(make_coded(tmp_path / "two", 2, 16, count=3))
    with pytest.raises(shardtts.UsageError, match="drop_repeats=True"):
        collate.collate.sequence_size(collate.context)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"layout": "orfeus"}, "did you mean 'orpheus'"),
        ({"layout": []}, "has 'codes' 0 times"),
        ({"layout": ["tokens", "units"]}, "name it with codes="),
        ({"layout": ["codes", "codes"]}, "has 'codes' 2 times"),
        ({"layout": [-1, "codes"]}, r"layout\[0\] is -1; it must be 0 or more"),
        ({"layout": [{"field": "tokens", "offset": -1}, "codes"]}, "offset is -1"),
        ({**PLAIN, "codes_offset": 2**63}, "codes_offset is 9223372036854775808"),
        ({"pad_id": -100}, "pad_id is -100"),
        ({**DELAYED, "delays": [0, -1, 2]}, "0 or more each"),
        ({"layout": [1.5, "codes"]}, "got `float`"),
        ({"layout": [True, "codes"]}, "got `bool`"),
        ({"layout": [{"id": 1, "los": True}, "codes"]}, "unknown field `los`"),
        ({"layout": ["codes", {"loss": True}]}, r"layout\[1\] must have either an id or a field"),
        ({"layout": [{"id": 1, "field": "codes"}]}, "either an id or a field"),
        ({"layout": [{"id": 1, "offset": 5}, "codes"]}, "cannot have an offset"),
        ({"layout": [{"field": "codes", "offset": 5}]}, "codes take codes_offset"),
        ({"codes_offset": 5}, "along with a layout"),
        ({"arrangement": "delayed"}, "a delay for each codebook"),
        ({"delays": [0, 1]}, "'delayed' if there are delays"),
    ],
)
def test_an_impossible_layout_is_refused_at_once(settings, message):
    with pytest.raises(shardtts.UsageError, match=message):
        language_model(**settings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({**PLAIN, "layout": [7, "tokens", 1047, "codes"]}, r"id 1047 is also one of codes \(1000 to 1047\)"),
        ({**PLAIN, "pad_id": 1000}, "id 1000 is also one of codes"),
        ({"layout": [{"field": "tokens", "offset": 47}, "codes"]}, r"tokens \(47 to .* collide with .* \(0 to 47\)"),
        ({"layout": ["codes"], "codebooks": 4}, "at most the dataset's 3"),
        ({**DELAYED, "delays": [0, 1]}, "one for each of the 3 codebooks"),
        ({"layout": "orpheus"}, "7 to a frame with 4096 classes each, and these are 3 to a frame with 16"),
        ({"layout": "llasa", "codebooks": 1}, "65536 classes each, and these are 1 to a frame with 16"),
        ({"layout": ["audio", "codes"]}, "does not say how many audio"),
    ],
)
def test_a_layout_that_does_not_fit_the_dataset_is_refused_before_any_batch(coded, data, settings, message):
    with pytest.raises(shardtts.UsageError, match=message):
        shardtts.Loader(coded, collate=language_model(**settings))
    with pytest.raises(shardtts.UsageError, match=message):
        data.layout(language_model(**settings))


def test_a_vocabulary_may_hold_the_codes_as_long_as_no_text_uses_them(data):
    collate = bound(data, PLAIN, vocabularies={"tokens": [str(number) for number in range(2000)]})
    item = data[0] | {"tokens": np.array([999, 1048])}
    assert rows_of(collate([item])) == [[7, 999, 1048, 8, *flattened(item["codes"]), 9]]
    with pytest.raises(shardtts.UsageError, match=r"id 1047, which is also one of codes .* offset of 2000 or more"):
        collate([item | {"tokens": np.array([1047])}])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"codes": np.full((3, 2), 16)}, "'u.*': codes holds 16, and its values must be from 0 to 15"),
        ({"codes": np.full((3, 2), -1)}, "codes holds -1"),
        ({"codes": np.full((3, 2), 0.5)}, "only whole numbers"),
        ({"codes": np.zeros((2, 2), int)}, "differ in their codebooks.* codebooks=2"),
        ({"prompt_codes": np.zeros((2, 2), int)}, r"prompt_codes has the shape \(2, 2\)"),
        ({"tokens": np.array([999])}, "tokens holds 999"),
        ({"tokens": np.zeros((2, 2), int)}, "only the codes may have several rows"),
    ],
)
def test_values_that_a_layout_cannot_place_are_refused(data, change, message):
    first, second = with_prompts(data[:2])
    with pytest.raises(shardtts.UsageError, match=message):
        bound(data, PROMPTED)([first, second | change])


def test_a_layout_with_a_prompt_says_where_prompts_come_from(coded, data):
    with pytest.raises(shardtts.UsageError, match="Prompts"):
        shardtts.Loader(coded, collate=language_model(**PROMPTED))
    with pytest.raises(shardtts.UsageError, match=r"has no prompt_tokens; .*Prompts"):
        data.collate(language_model(**PROMPTED))(data[:1])


def test_only_the_language_model_has_a_layout(data):
    with pytest.raises(shardtts.UsageError, match="only the collate language_model"):
        data.layout("pad")
