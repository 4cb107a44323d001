"""Many datasets and many columns, under the usual limit on open files."""

import resource
import shutil

import pytest

import shardtts
from tests.corpora import all_ids, pack_lengths
from tests.servers import FaultyServer


@pytest.fixture(autouse=True)
def _usual_limit():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, limits[1]))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)


@pytest.fixture(params=["folder", "http"])
def root(request, tmp_path, own_node):
    """Where `tmp_path` is read from."""
    with FaultyServer(tmp_path) as server:
        yield tmp_path if request.param == "folder" else f"{server.endpoint}/bucket"


def test_a_mix_of_70_datasets_is_read(tmp_path, root):
    first = pack_lengths(tmp_path / "first", [0.5], fields=["audio", "mel", "mulaw"])
    for number in range(70):
        shutil.copytree(first, tmp_path / str(number))
    assert len(all_ids(shardtts.Loader(shardtts.Mix([f"{root}/{number}" for number in range(70)])))) == 70


def test_1100_labels_are_filtered_by(tmp_path, root):
    names = [f"label{number}" for number in range(1100)]
    pack_lengths(tmp_path, [0.5, 0.6], labels=[dict.fromkeys(names, 1), dict.fromkeys(names, 2)])
    filters = shardtts.Filter(labels=dict.fromkeys(names, (2, None)))
    assert all_ids(shardtts.Loader(f"{root}/out", filters=filters)) == ["u1"]
