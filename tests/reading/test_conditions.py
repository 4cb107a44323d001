import numpy as np
import pytest

import shardtts
from shardtts.reading.choosing import rows_meeting
from shardtts.reading.conditions import Conditions
from shardtts.reading.packed import Packed
from tests.corpora import pack_lengths


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """Utterance n lasts n + 1 seconds, and has n + 1 letters."""
    labels = [
        {"snr": 10, "mood": "calm", "seconds": 9},
        {"snr": 15, "mood": "it's sad, too", "checked": True},
        {"snr": 20.5, "checked": False},
        {"mood": "calm", "noise level": -3},
    ]
    out = pack_lengths(
        tmp_path_factory.mktemp("conditions"),
        [1, 2, 3, 4],
        fields=["audio", "tokens"],
        recipe_keys={"tokens.phonemizer": "none"},
        text=["a", "ab", "abc", "abcd"],
        speaker=["ana", "Bo Li", "7", "ana"],
        language=["en", "en", "de", "de"],
        split=["train", "train", "train", "test"],
        labels=labels,
    )
    return Packed(out)


def chosen(dataset, conditions):
    return "".join(sorted(name[1:] for name in dataset.ids(np.flatnonzero(rows_meeting(dataset, conditions)))))


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        (Conditions(), "0123"),
        (Conditions(min_seconds=2, max_seconds=3), "12"),
        (Conditions(speakers=["ana", 7], languages=["de"]), "23"),
        (Conditions(ids=iter(["u0", "u1"]), exclude_ids=["u1"]), "0"),
        (Conditions(speakers=["ana"], where="snr<15"), "0"),
        (shardtts.Filter(labels={"mood": ["calm"]}), "03"),
    ],
)
def test_an_utterance_must_meet_every_condition(dataset, conditions, expected):
    assert chosen(dataset, conditions) == expected


def test_tokens_are_counted(dataset):
    counts = sorted(dataset.column("tokens.length").tolist())
    assert chosen(dataset, Conditions(min_tokens=counts[1], max_tokens=counts[2])) == "12"


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("snr<15", "0"),
        ("snr <= 15", "01"),
        ("snr>15", "2"),
        ("snr >= 1.5e1", "12"),
        ("snr == 15", "1"),
        ("snr != 15", "02"),
        ("snr > 10 AND snr < 20, language = en", "1"),
        ("mood != calm", "1"),
        ("mood = 'it''s sad, too'", "1"),
        ('"noise level" < -2', "3"),
        ("checked = false", "2"),
        ("seconds > 3", "3"),
        ("label.seconds > 3", "0"),
        ('speaker = "Bo Li"', "1"),
        ("speaker != 7", "013"),
        ("split = test", "3"),
    ],
)
def test_where_compares_values_and_passes_over_those_that_are_absent(dataset, where, expected):
    assert chosen(dataset, Conditions(where=where)) == expected


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("snr < 15 or snr > 20", "cannot be read from 'or snr > 20' on"),
        ("10 < snr < 20", "cannot be read from '< 20' on"),
        ("snr < 15,", "ends where a comparison should follow"),
        ("snr < 15,5", "cannot be read from '5' on"),
        ("print(1)", "cannot be read"),
        ("snr < 5+5", "it must be a number"),
        ("snr < nan", "it must be a number"),
        ("srn < 15", "did you mean 'snr'"),
        ("mood < calm", "it is text; use = or !="),
        ("mood != clam", "did you mean 'calm'"),
        ("speaker != anna", "did you mean 'ana'"),
        ("split != tset", "unknown split 'tset'"),
    ],
)
def test_a_where_that_is_not_understood_whole_is_refused(dataset, where, message):
    with pytest.raises(shardtts.UsageError, match=message):
        chosen(dataset, Conditions(where=where))


def test_ids_that_are_not_in_the_dataset_are_counted(dataset, tmp_path):
    (tmp_path / "spare.txt").write_text("u1\nu9\n")
    with pytest.warns(UserWarning, match="1 of the 2 in --exclude_ids are not in the dataset, such as 'u9'"):
        assert chosen(dataset, Conditions(exclude_ids=tmp_path / "spare.txt")) == "023"
    with pytest.warns(UserWarning, match="--ids lists no ids"):
        assert chosen(dataset, Conditions(ids=[])) == ""


def test_conditions_are_falsy_only_if_none_is_given():
    assert not Conditions()
    assert Conditions(min_seconds=0)
    assert Conditions(ids=[])


@pytest.mark.parametrize(
    "given",
    [
        {"min_seconds": 3, "max_seconds": 2},
        {"max_cer": float("nan")},
        {"speakers": "ana"},
        {"speakers": []},
        {"ids": ""},
    ],
)
def test_an_impossible_condition_is_refused(given):
    with pytest.raises(shardtts.UsageError, match=next(iter(given))):
        Conditions(**given)
