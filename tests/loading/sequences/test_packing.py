import itertools

import numpy as np
import pytest
import torch
import transformers

import shardtts
from tests.loading.sequences.batches import (
    DELAYED,
    PLAIN,
    PROMPTED,
    bound,
    language_model,
    rows_of,
    small_llama,
    with_prompts,
)

LAYOUTS = [{}, PLAIN, {**PLAIN, "text_loss": True}]


@pytest.mark.parametrize("settings", LAYOUTS)
def test_a_packed_row_is_its_utterances_in_order_with_no_loss_across_a_boundary(data, settings):
    alone = bound(data, settings)(data[:5])
    batch = bound(data, settings, packing=True, max_tokens=1000)(data[:5])
    lengths = [len(row) for row in rows_of(alone)]

    assert batch["id"] == data.ids[:5]
    assert batch["input_ids"].tolist() == [list(itertools.chain(*rows_of(alone)))]
    assert batch["labels"].tolist() == [[label for row in rows_of(alone, "labels") for label in [-100, *row[1:]]]]
    assert batch["position_ids"].tolist() == [[position for length in lengths for position in range(length)]]
    for side in "qk":
        assert batch[f"cu_seq_lens_{side}"].dtype == torch.int32
        assert batch[f"cu_seq_lens_{side}"].tolist() == [0, *itertools.accumulate(lengths)]
        assert batch[f"max_length_{side}"] == max(lengths)
    assert "attention_mask" not in batch


@pytest.mark.parametrize("attention", ["sdpa", "eager"])
@pytest.mark.parametrize("fixed_shape", [False, True])
@pytest.mark.parametrize("settings", LAYOUTS)
def test_llama_has_the_same_loss_on_a_packed_row_as_on_its_utterances_alone(data, settings, fixed_shape, attention):
    layout = data.layout(language_model(**settings))
    model = small_llama(layout.vocab_size, attn_implementation=attention)
    alone = [bound(data, settings)([item]) for item in data[:5]]
    losses = [model(**layout.model_inputs(batch)).loss.item() for batch in alone]
    expected = np.average(losses, weights=[int((batch["labels"][:, 1:] != -100).sum()) for batch in alone])

    batch = bound(data, {**settings, "fixed_shape": fixed_shape}, packing=True, max_tokens=400)(data[:5])
    assert model(**layout.model_inputs(batch)).loss.item() == pytest.approx(expected, abs=1e-4)
    without_boundaries = model(batch["input_ids"], labels=batch["labels"])
    assert without_boundaries.loss.item() != pytest.approx(expected, abs=1e-3)


def test_a_model_that_ignores_the_boundaries_is_found_out(data):
    layout = data.layout()
    llama = small_llama(layout.vocab_size, initializer_range=0.02, attention_dropout=0.5)
    llama.lm_head.eval()
    layout.check_packing(llama)
    assert (llama.training, llama.lm_head.training) == (True, False)

    config = transformers.MambaConfig(vocab_size=layout.vocab_size, hidden_size=16, num_hidden_layers=1)
    with pytest.raises(
        shardtts.UsageError, match="MambaForCausalLM lets a sequence of a packed row see the one before"
    ):
        layout.check_packing(transformers.MambaForCausalLM(config))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_so_is_an_untrained_llama_that_does_not_get_the_positions(data, dtype):
    layout = data.layout(language_model(**PLAIN))
    llama = small_llama(layout.vocab_size, initializer_range=0.02).to(dtype)
    layout.check_packing(llama)
    llama.register_forward_pre_hook(lambda _, args, inputs: (args, inputs | {"position_ids": None}), with_kwargs=True)
    with pytest.raises(shardtts.UsageError, match="lets a sequence"):
        layout.check_packing(llama)


def test_it_is_found_out_while_all_the_codes_have_one_embedding(data):
    layout = data.layout(language_model(**PLAIN))
    config = transformers.MambaConfig(vocab_size=layout.vocab_size, hidden_size=16, num_hidden_layers=1)
    mamba = transformers.MambaForCausalLM(config)
    mamba.get_input_embeddings().weight.data[PLAIN["codes_offset"] :] = 0.01
    with pytest.raises(shardtts.UsageError, match="lets a sequence"):
        layout.check_packing(mamba)


def test_a_fixed_shape_is_filled_by_a_sequence_of_padding(data):
    loose = bound(data, PLAIN, packing=True)(data[:2])
    length = loose["input_ids"].shape[1]
    for room in (0, 1, 200):
        batch = bound(data, {**PLAIN, "fixed_shape": True}, packing=True, max_tokens=length + room)(data[:2])
        assert batch["input_ids"][0].tolist() == loose["input_ids"][0].tolist() + [9] * room
        assert batch["labels"][0].tolist() == loose["labels"][0].tolist() + [-100] * room
        assert batch["position_ids"][0, length:].tolist() == list(range(room))
        assert batch["cu_seq_lens_q"].tolist() == sorted({*loose["cu_seq_lens_q"].tolist(), length + room})
        assert batch["max_length_q"] == max(loose["max_length_q"], room)


@pytest.mark.parametrize("settings", [{}, {**PROMPTED, "drop_repeats": True}, DELAYED])
def test_a_loader_packs_every_utterance_as_it_is_laid_out_alone(coded, data, settings):
    collate = language_model(**settings, fixed_shape=True)
    prompts = shardtts.Prompts(fields=["tokens", "codes"])
    seen = []
    for batch in shardtts.Loader(coded, collate=collate, max_tokens=300, packing=True, prompts=prompts):
        assert batch["input_ids"].shape[1] == 300
        sequences = batch["input_ids"][0].split(batch["cu_seq_lens_q"].diff().tolist())
        for name, prompt, ids in zip(batch["id"], batch["prompt_id"], sequences, strict=False):
            item = with_prompts([data[prompt], data[name]])[1]
            assert [ids.tolist()] == rows_of(bound(data, settings)([item]))
            seen.append(name)
    assert sorted(seen) == sorted(data.ids)


def test_a_fixed_shape_needs_packing(data):
    with pytest.raises(shardtts.UsageError, match=r"fixed_shape .* packing=True"):
        data.collate(language_model(fixed_shape=True))


@pytest.mark.parametrize(("fixed_shape", "length"), [(False, 1), (True, 50)])
def test_a_packed_row_without_utterances_is_padding_that_moves_no_weight(data, fixed_shape, length):
    batch = bound(data, {"fixed_shape": fixed_shape}, packing=True, max_tokens=50)([])
    assert batch["id"] == []
    assert batch["labels"].tolist() == [[-100] * length]
    model = small_llama(batch["vocab_size"])
    model(**data.layout().model_inputs(batch)).loss.backward()
    assert not any(parameter.grad.any() for parameter in model.parameters())


def test_a_padded_batch_without_utterances_has_no_rows_and_the_same_vocabulary(data):
    batch = bound(data, {})([])
    assert batch["input_ids"].shape == batch["labels"].shape == batch["attention_mask"].shape == (0, 0)
    assert batch["vocab_size"] == bound(data, {})(data[:1])["vocab_size"]


@pytest.mark.parametrize("packing", [False, True])
def test_a_batch_beyond_max_tokens_is_refused(data, packing):
    size = bound(data, PLAIN, packing=packing)(data[:3])["input_ids"].numel()
    assert bound(data, PLAIN, packing=packing, max_tokens=size)(data[:3])["input_ids"].numel() == size
    with pytest.raises(shardtts.UsageError, match=f"has {size} ids, and max_tokens is {size - 1}.*transform"):
        bound(data, PLAIN, packing=packing, max_tokens=size - 1)(data[:3])
