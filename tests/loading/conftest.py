import pytest

from tests.voiced import pack_voices


@pytest.fixture(scope="session")
def voices(tmp_path_factory):
    """200 utterances of six speakers. Do not change it."""
    return pack_voices(tmp_path_factory.mktemp("voices"), 200)
