"""Whatever a user's model returns is stored, or is refused with the shapes that are allowed."""

import numpy as np
import pytest
import torch

import shardtts
from shardtts.models.own import OwnModel
from shardtts.models.running import place, run_batch
from tests.corpora import add, manifest, pack, write_wav
from tests.small_models import share_equal, values_of

ALLOWED = r"a pair of a padded tensor and its lengths, or a list .* \(frames,\) or \(1, frames\).* whole multiple.*"


def stored(function, count):
    model = place(lambda: OwnModel(lambda: function, None, {}, "cpu"), "cpu")
    return [output.value.tolist() for output in run_batch(model, [({"id": "a"}, {})] * count)]


def ones(*shape):
    return torch.ones(shape, dtype=torch.int64)


@pytest.fixture
def three_clips(tmp_path):
    corpus = [shardtts.Utterance(id=str(s), audio=write_wav(tmp_path / f"{s}.wav", s)) for s in (0.5, 0.7, 1)]
    pack(corpus, tmp_path / "out", fields=["audio"], overrides={"audio.sample_rate": 24000})
    return tmp_path / "out"


def test_three_tensors_of_different_lengths_are_stored_as_the_built_in_snac_is(three_clips, model):
    keys = {"factory": "tests.factories:snac_levels", "needs": ["audio"], "classes": 4096}
    add("levels", three_clips, **keys, arguments={"folder": str(model("snac"))})
    add("codes", three_clips, model=model("snac"))
    assert values_of(three_clips, "levels")["1"].shape == (7, 12)
    assert share_equal(values_of(three_clips, "levels"), values_of(three_clips, "codes")) == 1


def test_three_levels_of_a_batch_of_three_are_not_taken_for_its_utterances(three_clips, model):
    arguments = {"folder": str(model("snac")), "whole_batch": True}
    with pytest.raises(shardtts.UsageError, match=ALLOWED):
        add("codes", three_clips, factory="tests.factories:snac_levels", needs=["audio"], arguments=arguments)
    assert manifest(three_clips)["layers"] == {}


def test_utterances_that_look_like_levels_are_stored():
    found = stored(lambda batch: [ones(3, 2**number) for number in range(len(batch["id"]))], 3)
    assert [np.shape(value) for value in found] == [(3, 1), (3, 2), (3, 4)]


@pytest.mark.parametrize("form", [list, np.array, torch.tensor, lambda level: torch.tensor([level])])
@pytest.mark.parametrize(
    ("levels", "frames"),
    [
        ([[1], [2, 3], [4, 5, 6, 7]], [[1, 2, 4, 5, 3, 6, 7]]),
        ([[1, 2], [3, 4, 5, 6, 7, 8]], [[1, 3, 4, 5], [2, 6, 7, 8]]),
        ([[1, 2], [3, 4], [5, 6, 7, 8]], [[1, 3, 5, 6], [2, 4, 7, 8]]),
        ([[1], [2, 3], [4, 5]], [[1, 2, 4, 3, 5]]),
        ([[1, 2], [3, 4]], [[1, 3], [2, 4]]),
    ],
)
def test_levels_are_stored_depth_first(levels, frames, form):
    for container in (list, tuple):
        entry = container(map(form, levels))
        assert stored(lambda batch, entry=entry: [entry], 1) == [np.transpose(frames).tolist()]


@pytest.mark.parametrize(
    ("entry", "described"),
    [
        ([ones(2), ones(3), ones(6)], r"a list of \[int64 \(2,\), int64 \(3,\), int64 \(6,\)\]"),
        ((ones(8), ones(4), ones(2)), r"a tuple of \[int64 \(8,\)"),
        ([ones(0), ones(2)], r"\(0,\)"),
        ([ones(2, 2), ones(2, 4)], r"\(2, 4\)"),
        ([ones(2), torch.ones(4)], r"float32 \(4,\)"),
        ([ones(2), None], "None"),
        ([ones(2), 5], "the type int"),
        ([[ones(2), ones(4)]], r"a list of \[a list of"),
        ({"codes": ones(2)}, "a dict of 1"),
        ("text", "the type str"),
        (None, "None"),
        (np.array(["a"]), r"<U1 \(1,\)"),
        (ones(2).to_sparse(), "sparse"),
    ],
)
def test_any_other_entry_is_refused(entry, described):
    with pytest.raises(shardtts.UsageError, match=f"{ALLOWED}this one returned .*{described}.* for an utterance"):
        stored(lambda batch: [entry] * 2, 2)


@pytest.mark.parametrize(
    "result",
    [
        [ones(2, 2), ones(2, 4), ones(2, 8)],
        (ones(2, 2), ones(2, 4), ones(2, 8)),
        (ones(2, 2), ones(2, 4)),
        ([ones(2, 2), ones(2, 4), ones(2, 8)], ones(2)),
        ([ones(2), ones(3)], [2, 3]),
        (ones(2, 2), None),
        (ones(2, 2), []),
        (ones(2, 2), [1, -1]),
        (ones(2, 2), [1.0, 2.0]),
        (ones(2, 2), [1, 3]),
        {"codes": ones(2, 2)},
        [],
        None,
    ],
)
def test_any_other_result_is_refused(result):
    with pytest.raises(shardtts.UsageError, match=f"{ALLOWED}a batch of 2"):
        stored(lambda batch: result, 2)


def test_lengths_that_are_multiples_by_chance_are_refused():
    with pytest.raises(shardtts.UsageError, match=r"as \[1, 2\] for one utterance and as \[1, 3\] for another"):
        stored(lambda batch: [[ones(2), ones(4)], [ones(2), ones(6)]], 2)
