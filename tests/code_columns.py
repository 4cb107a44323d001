"""Fields of codes of a user's own, and a check of what the table says of them."""

import itertools
import shutil

import numpy as np
import pytest

from shardtts.reading.code_shapes import count_codebooks, unrepeated_lengths
from shardtts.reading.packed import Packed
from tests.in_process import advised, run, values_of
from tests.release.pinned import tar_identities

OWN_FIELDS = """
import numpy as np
import shardtts

@shardtts.register_field("spelt")
class Spelt(shardtts.Field):
    def num_classes(self):
        return 4

    def compute(self, text):
        if "gap" in text:
            raise shardtts.Rejected("no codes: on purpose")
        letters = np.frombuffer(text.encode(), np.uint8)
        return np.stack([letters % 2, letters % 3, letters % 4])

@shardtts.register_field("sideways")
class Sideways(Spelt):
    def compute(self, text):
        return super().compute(text).T
"""
RECIPE = """
base = "none"
imports = ["own_fields"]
[tokens]
phonemizer = "none"
symbols = "corpus"
"""


def counted_by_hand(dataset, name):
    first_codes = {key: np.atleast_2d(item[name])[0] for key, item in values_of(dataset).items() if name in item}
    return {key: len(list(itertools.groupby(codes))) for key, codes in first_codes.items()}


def by_id(packed, lengths):
    rows = np.flatnonzero(lengths)
    return dict(zip(packed.ids(rows), lengths[rows].tolist(), strict=True))


def assert_table_knows(dataset, name="spelt", codebooks=3):
    """On a copy without tars, so that none can be read."""
    run(f"verify {dataset}")
    bare = shutil.copytree(dataset, dataset.with_name("bare"), ignore=shutil.ignore_patterns("*.tar", "*.idx"))
    packed = Packed(bare)
    assert count_codebooks(packed, name) == codebooks
    assert by_id(packed, unrepeated_lengths(packed, name)) == counted_by_hand(dataset, name)
    shutil.rmtree(bare)


def follow_the_warning(dataset, name):
    """The lengths are right before, too."""
    packed, tars = Packed(dataset), tar_identities(dataset)
    with pytest.warns(UserWarning, match="all of its codes are read") as caught:
        assert by_id(packed, unrepeated_lengths(packed, name)) == counted_by_hand(dataset, name)
    output = run(advised(str(caught[0].message), "mend"))
    assert tar_identities(dataset) == tars
    return output
