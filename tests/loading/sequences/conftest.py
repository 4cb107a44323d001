import pytest

import shardtts
from tests.coded import make_coded


@pytest.fixture(scope="session")
def coded(tmp_path_factory):
    """12 utterances with 3 codebooks of 16 codes. Do not change it."""
    return make_coded(tmp_path_factory.mktemp("coded"), 3, 16)


@pytest.fixture(scope="session")
def data(coded):
    return shardtts.Dataset(coded, fields=["tokens", "codes"])
