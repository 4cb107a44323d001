import os
from pathlib import Path

import pytest

import shardtts
from tests.corpora import ALL_FIELDS, make_corpus, pack

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


@pytest.fixture(scope="session")
def test_data():
    """The folder with reference/ and corpora/, which are not part of the project."""
    path = Path(os.environ.get("SHARDTTS_TEST_DATA", Path(__file__).parents[2] / "shared"))
    if not (path / "reference").is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no test data at {path}; set SHARDTTS_TEST_DATA")
    return path


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """60 clips of three speakers. Do not change it."""
    return make_corpus(tmp_path_factory.mktemp("corpus"), 60)


@pytest.fixture(scope="session")
def packed(corpus, tmp_path_factory):
    """`corpus` with every field, in a few shards, 6 clips held out. Do not change it."""
    out = tmp_path_factory.mktemp("packed")
    pack(corpus, out, fields=ALL_FIELDS, val=6, shard_hours=20 / 3600)
    return out


@pytest.fixture
def register_field():
    """`shardtts.register_field`, undone after the test."""
    from shardtts.fields.base import FIELDS

    before = dict(FIELDS)
    yield shardtts.register_field
    FIELDS.clear()
    FIELDS.update(before)
