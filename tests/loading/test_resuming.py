"""Finishing an epoch after the settings or the dataset have changed."""

import collections
import itertools
import json
import shutil

import numpy as np
import pytest

import shardtts
from tests.corpora import add, all_ids, batch_ids, cli, digest, pack, pack_lengths
from tests.edited import pack_own_copy, update
from tests.voiced import PROMPTED, laid_out, pack_voices, take_steps, world

SMALL = {"fields": [], "max_seconds": 20}


def rest_of(dataset, state, size=3, **options):
    return all_ids(itertools.chain(*world(dataset, size, state, strict=False, **SMALL | options)))


def unseen(dataset, seen):
    return sorted(set(shardtts.Dataset(dataset, "train", []).ids) - set(all_ids(seen)))


@pytest.fixture
def living(tmp_path):
    """A dataset that a test may change, what two ranks have seen of it, and their state."""
    out = pack_lengths(tmp_path, np.random.default_rng(0).uniform(0.2, 4, 120), shards=4)
    return out, *take_steps(world(out, 2, **SMALL), 3)


def more_clips(out, ids):
    return [
        shardtts.Utterance(id=name, audio=out.parent / "long.wav", seconds=1 + n / 100) for n, name in enumerate(ids)
    ]


def test_the_strict_default_names_the_way_out(living):
    out, _, state = living
    with pytest.raises(shardtts.UsageError, match=r"max_seconds was 20 and is now 9\. .*strict=False"):
        world(out, 1, state, fields=[], max_seconds=9)


def test_where_nothing_has_changed_the_rest_is_identical(living):
    out, _, state = living
    lax, strict = (world(out, 2, state, strict=strict, **SMALL) for strict in (False, True))
    assert list(map(digest, lax)) == list(map(digest, strict))


def test_an_edit_that_keeps_the_epoch_s_batches_and_changes_how_they_are_split_is_noticed(tmp_path):
    out = pack_voices(tmp_path, 40, shards=1)
    shardtts.edit(out, [{"id": "u3", "text": shardtts.Dataset(out)["u3"]["text"] + "aa"}], workers=0)
    options = {"collate": laid_out(), "max_tokens": 194, "packing": True}
    before, after = (shardtts.Loader(out, version=version, **options) for version in (1, 2))
    before.set_epoch(1)
    after.set_epoch(1)
    assert (before.state_dict()["plan"] == after.state_dict()["plan"], len(before) == len(after)) == (True, False)
    seen, state = take_steps([before], 8)
    with pytest.raises(shardtts.UsageError, match="It fits version 1"):
        after.load_state_dict(state)
    after.load_state_dict(state, strict=False)
    assert all_ids(after) == unseen(out, seen)


def test_after_an_append_and_a_removal(living):
    out, seen, state = living
    pack(more_clips(out, [f"new{number}" for number in range(30)]), out, None, append=True)
    shardtts.remove(out, ids=[all_ids(seen)[0], unseen(out, seen)[-1]])
    assert rest_of(out, state) == unseen(out, seen)


def test_after_all_was_packed_again_into_other_shards(living):
    out, seen, state = living
    pack_lengths(out.parent, np.random.default_rng(1).uniform(0.2, 4, 140), shards=2)
    assert rest_of(out, state) == unseen(out, seen)


def test_an_utterance_that_left_and_came_back_is_still_seen(living):
    out, seen, state = living
    pack_lengths(out.parent, np.ones(60))
    more, state = take_steps(world(out, 1, state, strict=False, **SMALL), 1)
    shardtts.restore(out, 1)
    assert rest_of(out, state) == unseen(out, seen + more)


def test_an_utterance_that_an_update_gave_new_audio_is_still_seen(to_edit, tmp_path):
    out = pack_own_copy(to_edit, tmp_path)
    seen, state = take_steps(world(out, 1, fields=[], batch_size=3), 1)
    update(to_edit, out, new_audio=all_ids(seen)[:1])
    assert rest_of(out, state, 1) == unseen(out, seen)


def test_in_a_dataset_that_has_moved(living, tmp_path):
    out, seen, state = living
    assert cli("copy", out, tmp_path / "copy").returncode == 0
    shutil.rmtree(out)
    assert rest_of(tmp_path / "copy", state, max_seconds=9) == unseen(tmp_path / "copy", seen)


def test_after_the_id_file_has_changed(voices, tmp_path):
    suspects = tmp_path / "suspects.txt"
    suspects.write_text("".join(f"u{number}\n" for number in range(0, 200, 2)))
    filters = shardtts.Filter(exclude_ids=suspects)
    seen, state = take_steps(world(voices, 2, filters=filters, **SMALL), 2)
    assert len(json.dumps(state)) < 700
    suspects.write_text("u1\n")
    assert rest_of(voices, state, filters=filters) == [name for name in unseen(voices, seen) if name != "u1"]


@pytest.mark.parametrize(
    "options",
    [
        {"filters": shardtts.Filter(labels={"snr": (np.float32(5.5), np.inf), "book": {"b1", "b2", np.str_("b3")}})},
        {
            "filters": shardtts.Filter(
                labels={"snr": list(np.arange(3, 25))}, speakers=["s1", "s2"], max_tokens=np.int64(25)
            )
        },
        {"filters": shardtts.Filter(min_seconds=1, max_seconds=np.inf, ids=[f"u{number}" for number in range(150)])},
        {"seed": np.int64(5), "batch_size": 4, "quadratic_seconds": 7.5, "run_seconds": 0, "noise_batches": 1},
        {"shuffle": False, "split": None, "longest_first": True},
        {"prompts": shardtts.Prompts("book", max_seconds=2, required=True)},
    ],
)
@pytest.mark.filterwarnings("ignore:for 29 utterances")
def test_a_state_holds_every_setting_that_its_plan_needs(voices, options):
    seen, state = take_steps(world(voices, 2, **SMALL | options), 2)
    assert rest_of(voices, state) == unseen(voices, seen)


def test_from_packed_rows_with_prompts_to_seconds_and_back(voices):
    packing = {"collate": laid_out(PROMPTED), "max_tokens": 900, "packing": True, "prompts": shardtts.Prompts()}
    seen, state = take_steps(world(voices, 2, **packing), 4)
    more, state = take_steps(world(voices, 3, state, strict=False, **SMALL), 2)
    rest = all_ids(itertools.chain(*world(voices, 2, state, strict=False, **packing)))
    assert rest == unseen(voices, seen + more)


def test_a_layer_that_left_utterances_out_is_remembered(tmp_path):
    out = pack_voices(tmp_path, 60)
    add("extra", out, factory="tests.factories:choosy", needs=["id"])
    seen, state = take_steps(world(out, 1, **SMALL | {"fields": ["extra"]}), 2)
    assert rest_of(out, state) == unseen(out, seen)


def test_with_weights_each_comes_as_often_as_is_still_due(voices):
    weights = shardtts.Balance("snr", 1, {3: 4, 4.0: 0, "5": 0.5})
    seen, state = take_steps(world(voices, 2, weights=weights, **SMALL), 5)
    due = collections.Counter(all_ids(shardtts.Loader(voices, weights=weights, **SMALL)))
    assert max(due.values()) > 2
    assert collections.Counter(rest_of(voices, state, weights=weights, max_seconds=9)) == due - collections.Counter(
        all_ids(seen)
    )


def test_a_mix_may_gain_a_dataset_and_change_its_order(living, tmp_path):
    out, seen, state = living
    other = pack_lengths(tmp_path / "other", np.ones(30), prefix="v")
    more, state = take_steps(world(shardtts.Mix([other, out]), 2, state, strict=False, **SMALL), 1)
    assert rest_of(shardtts.Mix([out, other]), state) == unseen(out, seen + more) + unseen(other, more)


def test_a_mix_that_has_lost_a_dataset_is_an_error(living, tmp_path):
    out, other = living[0], pack_lengths(tmp_path / "other", np.ones(30), prefix="v")
    _, state = take_steps(world(shardtts.Mix([out, other]), 1, **SMALL), 1)
    with pytest.raises(shardtts.UsageError, match="the loader lacks that dataset"):
        rest_of(out, state)


def test_an_epoch_with_nothing_left_is_empty_and_the_next_is_whole(living):
    out, seen, state = living
    [loader] = world(out, 1, state, strict=False, filters=shardtts.Filter(ids=all_ids(seen)), **SMALL)
    assert (batch_ids(loader), all_ids(loader), loader.epoch) == ([], all_ids(seen), 2)


def test_set_epoch_keeps_the_rest_and_later_epochs_are_the_loader_s_own(living):
    out, seen, state = living
    [loader] = world(out, 1, state, strict=False, fields=[], max_seconds=9)
    loader.set_epoch(0)
    assert all_ids(loader) == unseen(out, seen)
    fresh = shardtts.Loader(out, fields=[], max_seconds=9)
    fresh.set_epoch(1)
    assert (len(loader), digest(loader)) == (len(fresh), digest(fresh))


def test_a_version_that_is_gone_or_another_dataset_is_an_error(living, tmp_path):
    out, _, state = living
    pack_lengths(out.parent, np.ones(60))
    assert cli("clean", out, "--delete").returncode == 0
    with pytest.raises(shardtts.UsageError, match=r"it read version 1 .* has no such version.*set_epoch\(1\)"):
        rest_of(out, state)


def test_a_state_of_the_release_says_how_to_make_it_hold_enough(living):
    out, seen, state = living
    del state["replay"], state["batches"]
    with pytest.raises(
        shardtts.UsageError, match="holds too little for strict=False: load it into a loader that it fits"
    ):
        rest_of(out, state, max_seconds=9)
    renewed = world(out, 1, state, **SMALL)[0].state_dict()
    assert rest_of(out, renewed, max_seconds=9) == unseen(out, seen)
