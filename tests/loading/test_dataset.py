import numpy as np
import pytest

import shardtts
from tests.corpora import add


@pytest.fixture
def with_a_gap(clips, register_field):
    """The layer `mark` has every utterance but u3."""

    @register_field("mark")
    class Mark(shardtts.Field):
        def compute(self, id):
            if id == "u3":
                raise shardtts.Rejected("unmarked")
            return np.ones(2, np.float32)

    add("mel", clips)
    add("mark", clips, max_rejected=0.5)
    return clips


@pytest.mark.parametrize("collate", ["pad", "crop"])
def test_a_collate_that_misses_a_field_names_the_fields_to_pass(with_a_gap, collate):
    data = shardtts.Dataset(with_a_gap)
    with pytest.raises(shardtts.UsageError, match="'u3' has no mark") as caught:
        data.collate(collate)(data[:])
    assert f"fields={data.fields}" in str(caught.value)
    complete = shardtts.Dataset(with_a_gap, fields=data.fields)
    assert complete.collate(collate)(complete[:])["mark"].shape == (9, 2)


def test_a_gap_that_a_batch_does_not_meet_is_no_error(with_a_gap):
    data = shardtts.Dataset(with_a_gap)
    assert data.collate()([data["u0"], data["u1"]])["mark"].shape == (2, 2)
    assert len(data.collate("transformer_tts")(data[:])["id"]) == 10
