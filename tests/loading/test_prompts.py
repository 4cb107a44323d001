"""Another utterance of the same voice."""

import numpy as np
import pytest

import shardtts
from shardtts.reading.packed import Packed
from tests.corpora import all_ids, digest, flip_byte
from tests.servers import FaultyServer
from tests.voiced import PROMPTED, laid_out, pack_voices


def pairs(loader):
    return {name: prompt for batch in loader for name, prompt in zip(batch["id"], batch["prompt_id"], strict=True)}


def test_a_prompt_has_the_fields_of_another_utterance_of_the_speaker(voices):
    data = shardtts.Dataset(voices)
    prompts = shardtts.Prompts(fields=["audio", "codes", "text", "labels"])
    for batch in shardtts.Loader(voices, fields=["tokens"], prompts=prompts):
        assert "prompt_tokens" not in batch
        for row, (own, prompt) in enumerate(zip(batch["id"], map(data.__getitem__, batch["prompt_id"]), strict=True)):
            assert (prompt["id"] != own, prompt["speaker"]) == (True, data[own]["speaker"])
            assert (batch["prompt_text"][row], batch["prompt_labels"][row]) == (prompt["text"], prompt["labels"])
            for name in ("audio", "codes"):
                length = batch[f"prompt_{name}_lengths"][row]
                assert np.array_equal(batch[f"prompt_{name}"][row, ..., :length], prompt[name])


def test_prompts_change_with_the_epoch_and_not_with_ranks_workers_or_caps(voices):
    options = {"fields": ["tokens"], "prompts": shardtts.Prompts()}
    loader = shardtts.Loader(voices, **options)
    first, second = pairs(loader), pairs(loader)
    assert not first.items() & second.items()
    assert pairs(shardtts.Loader(voices, batch_size=7, rank=1, world_size=2, **options)).items() <= first.items()
    assert digest(shardtts.Loader(voices, num_workers=1, **options)) == digest(shardtts.Loader(voices, **options))
    evaluation = shardtts.Loader(voices, shuffle=False, **options)
    assert pairs(evaluation) == pairs(evaluation)


def test_a_prompt_is_in_the_range_in_the_split_and_neither_filtered_out_nor_removed(tmp_path):
    out = pack_voices(tmp_path, 120, speakers=2, split=["train", "train", "val"] * 40)
    shardtts.remove(out, ids=[f"u{number}" for number in range(0, 120, 5)])
    data, val = shardtts.Dataset(out), set(shardtts.Dataset(out, "val").ids)
    prompts, filters = shardtts.Prompts(min_seconds=1, max_seconds=3), shardtts.Filter(labels={"snr": (8, None)})
    loader = shardtts.Loader(out, None, fields=[], prompts=prompts, filters=filters)
    for _ in range(5):
        for own, prompt in pairs(loader).items():
            assert (own in val) == (prompt in val)
            assert 1000 <= data[prompt]["num_samples"] <= 3000
            assert data[prompt]["labels"]["snr"] >= 8


def test_a_label_can_make_the_voice_and_those_without_it_have_no_prompt(voices):
    book_of = {item["id"]: item["labels"].get("book") for item in shardtts.Dataset(voices, fields=[])}
    with pytest.warns(UserWarning, match="for 29 utterances"):
        loader = shardtts.Loader(voices, fields=[], prompts=shardtts.Prompts(by="book"))
    assert {own: prompt and book_of[prompt] for own, prompt in pairs(loader).items()} == book_of


@pytest.fixture(scope="module")
def with_lone_voice(tmp_path_factory):
    return pack_voices(tmp_path_factory.mktemp("lone"), 9, speaker=["lone"] + ["ana", "bo"] * 4)


@pytest.mark.parametrize("batch_size", [1, 9])
def test_a_voice_with_one_clip_comes_with_an_empty_prompt_and_is_counted(with_lone_voice, batch_size):
    with pytest.warns(UserWarning, match="for 1 utterance, such as 'u0', .* given an empty prompt"):
        loader = shardtts.Loader(with_lone_voice, batch_size=batch_size, prompts=shardtts.Prompts())
    [batch] = [batch for batch in loader if "u0" in batch["id"]]
    row = batch["id"].index("u0")
    assert (batch["prompt_id"][row], batch["prompt_text"][row], batch["prompt_codes_lengths"][row]) == (None, "", 0)
    assert batch["prompt_codes"].shape[:2] == (batch_size, 2)
    assert (loader.stats.utterances, loader.stats.without_prompt) == (9, 1)


@pytest.mark.parametrize("required", [False, True])
def test_a_lone_voice_is_packed_without_a_prompt_or_left_out(with_lone_voice, required):
    options = {"collate": laid_out(PROMPTED), "max_tokens": 600, "packing": True}
    with pytest.warns(UserWarning, match="Each is left out" if required else "empty prompt"):
        loader = shardtts.Loader(with_lone_voice, prompts=shardtts.Prompts(required=required), **options)
    batches = list(loader)
    assert all_ids(batches) == [f"u{number}" for number in range(required, 9)]
    assert loader.stats.tokens == sum(batch["input_ids"].numel() for batch in batches)


@pytest.mark.parametrize("shared", [False, True])
def test_in_a_mix_a_voice_spans_the_datasets_that_share_its_speaker(voices, tmp_path, shared):
    mix = shardtts.Mix([voices, pack_voices(tmp_path, 60, prefix="v")], shared_speakers=shared)
    found = pairs(shardtts.Loader(mix, fields=["tokens"], prompts=shardtts.Prompts()))
    assert any(own[0] != prompt[0] for own, prompt in found.items()) == shared


def test_prompts_cost_twice_the_bytes_and_for_one_voice_about_twice_the_requests(tmp_path, own_node):
    with FaultyServer(pack_voices(tmp_path, 300, speakers=1)) as server:
        plain, prompted = (
            shardtts.Loader(f"{server.endpoint}/bucket", fields=["audio"], prompts=prompts)
            for prompts in (None, shardtts.Prompts())
        )
        assert all_ids(plain) == all_ids(prompted)
    assert prompted.stats.bytes_read == pytest.approx(2 * plain.stats.bytes_read, rel=0.05)  # Gaps are read too.
    assert prompted.stats.requests <= 2.2 * plain.stats.requests


def test_a_damaged_prompt_is_an_error_or_skips_its_utterance(tmp_path):
    out = pack_voices(tmp_path, 10, speakers=1, shards=1)
    packed = Packed(out)
    flip_byte(out / packed.manifest.shards[0].path, int(packed.table["audio.offset"][0]) + 50)
    options = {"fields": ["tokens"], "prompts": shardtts.Prompts(fields=["audio"])}
    with pytest.raises(shardtts.DamageError):
        list(shardtts.Loader(out, **options))
    loader = shardtts.Loader(out, skip_damaged=True, **options)
    with pytest.warns(UserWarning, match="skipped an utterance"):
        assert len(pairs(loader)) == 9
    assert loader.stats.skipped == 1


@pytest.mark.filterwarnings("ignore:skipped an utterance", "ignore:for 1 utterance")
def test_damage_to_the_first_prompt_spares_a_lone_voice_and_every_batch_has_the_same_keys(tmp_path):
    out = pack_voices(tmp_path, 10, speaker=["ana"] * 9 + ["lone"], shards=1)
    packed = Packed(out)
    first = min(packed.rows_of([f"u{number}" for number in range(9)]))
    flip_byte(out / packed.manifest.shards[0].path, int(packed.table["audio.offset"][first]) + 50)
    prompts = shardtts.Prompts(fields=["audio"])
    batches = list(shardtts.Loader(out, fields=["tokens"], prompts=prompts, batch_size=1, skip_damaged=True))
    assert (len(pairs(batches)), pairs(batches)["u9"]) == (9, None)
    assert len({frozenset(batch) for batch in batches}) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (lambda: {"prompts": "speaker"}, "a shardtts.Prompts"),
        (lambda: {"prompts": shardtts.Prompts(by="bok")}, "did you mean 'book'"),
        (lambda: {"prompts": shardtts.Prompts(fields="codes")}, "a list of names"),
        (lambda: {"prompts": shardtts.Prompts(min_seconds=5, max_seconds=2)}, "at most max_seconds"),
        (lambda: {"prompts": shardtts.Prompts(min_seconds=9)}, "no utterance can have a prompt"),
        (lambda: {"collate": laid_out(PROMPTED)}, "give the loader prompts="),
        (lambda: {"collate": laid_out(PROMPTED), "prompts": shardtts.Prompts(fields=["codes"])}, "needs tokens among"),
    ],
)
def test_impossible_prompts_fail_at_the_start(voices, options, message):
    with pytest.raises(shardtts.UsageError, match=message):
        shardtts.Loader(voices, **options())
