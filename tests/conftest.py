import functools
import os
import shutil
import sys
import tempfile
import uuid
from pathlib import Path

import pytest

import shardtts
from tests.corpora import ALL_FIELDS, make_corpus, pack, write_wav
from tests.proxy import FaultyProxy
from tests.servers import moto_server, s3_environment, seaweedfs_server

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["NO_GCE_CHECK"] = "true"  # Google's libraries would ask a metadata server too.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Some tests import Piper themselves.
os.environ.setdefault("OMP_NUM_THREADS", "1")  # The tests run side by side.


def pytest_collection_modifyitems(items):
    for item in items:
        if {"hub_model", "s3_endpoint", "moto_endpoint"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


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
def own_node(monkeypatch, tmp_path_factory):
    """An empty temporary folder for this process and its children, as on a machine that has fetched nothing yet."""
    tmp_path_factory.getbasetemp()  # Or pytest would keep its own folders in this one.
    folder = tempfile.mkdtemp()  # A short path, since multiprocessing puts sockets there.
    monkeypatch.setenv("TMPDIR", folder)
    monkeypatch.setattr(tempfile, "tempdir", folder)
    yield Path(folder)
    shutil.rmtree(folder)


@pytest.fixture
def use_s3(monkeypatch, own_node):
    """Points s3:// at an endpoint, through the environment as users do."""

    def use(endpoint):
        for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_ENDPOINT_URL_S3", "FSSPEC_S3_ENDPOINT_URL"):
            monkeypatch.delenv(name, raising=False)
        for name, value in s3_environment(endpoint).items():
            monkeypatch.setenv(name, value)
        if s3fs := sys.modules.get("s3fs"):
            s3fs.S3FileSystem.clear_instance_cache()

    return use


@pytest.fixture(scope="session")
def s3_endpoint(tmp_path_factory):
    """SeaweedFS where it is installed, as it must be in CI, and otherwise moto's imitation."""
    program = shutil.which("weed")
    if not program and os.environ.get("CI"):
        pytest.fail("SeaweedFS's weed is not on the PATH")
    with seaweedfs_server(program, tmp_path_factory.mktemp("weed")) if program else moto_server() as url:
        yield url


@pytest.fixture
def s3_url(s3_endpoint, use_s3):
    """A new prefix on a real S3 server."""
    use_s3(s3_endpoint)
    return f"s3://bucket/{uuid.uuid4().hex}"


@pytest.fixture(scope="session")
def moto_endpoint():
    with moto_server() as url:
        yield url


@pytest.fixture
def s3_proxy(moto_endpoint, use_s3):
    """A `FaultyProxy` for S3, whose `url` is a new prefix. Behind it is moto, as SeaweedFS has stalls of its own."""
    with FaultyProxy(moto_endpoint) as proxy:
        use_s3(proxy.endpoint)
        proxy.url = f"s3://bucket/{uuid.uuid4().hex}"
        yield proxy


@pytest.fixture
def waits(monkeypatch):
    """The seconds that this process would have waited before each retry. None of them pass."""
    seconds = []
    monkeypatch.setattr("shardtts.storage.remote._sleep", lambda wait, unless: seconds.append(wait))
    return seconds


@pytest.fixture
def register_field():
    """`shardtts.register_field`, undone after the test."""
    from shardtts.fields.base import FIELDS

    before = dict(FIELDS)
    yield shardtts.register_field
    FIELDS.clear()
    FIELDS.update(before)


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """The folder of a small random model of a kind in `tests.small_models`. Do not change it."""
    from tests.small_models import save_model

    return functools.cache(lambda kind: save_model(kind, tmp_path_factory.mktemp(kind)))


@pytest.fixture(scope="session")
def recogniser(tmp_path_factory):
    """The folder of a small random `ctc` or `whisper`. Do not change it."""
    from tests.small_models import save_recogniser

    return functools.cache(lambda kind: save_recogniser(kind, tmp_path_factory.mktemp(kind)))


@pytest.fixture(scope="session")
def hub_model():
    """The name of a pretrained model, once it is known to download."""
    from shardtts.models.files import Pretrained

    def available(name, with_text=False):
        try:
            Pretrained.find(name, with_text=with_text)
        except shardtts.Error as error:
            pytest.skip(str(error))
        return name

    return available


@pytest.fixture(scope="session")
def _clips_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    corpus = [
        shardtts.Utterance(
            id=f"u{number}",
            audio=write_wav(folder / f"{number}.wav", seconds, number),
            text="A red fox."[: 3 + number],
            speaker=["ana", "bo"][number % 2],
            language="en" if number < 3 else "zh-CN",
        )
        for number, seconds in enumerate([1, 10, 0.4137, 0.7, 1.2801, 1.5, 2.013, 2.2, 0.96, 3.333])
    ]
    pack(corpus, folder / "out", fields=["audio", "tokens"], overrides={"tokens.phonemizer": "none"})
    return folder / "out"


@pytest.fixture
def clips(_clips_once, tmp_path):
    """A dataset to add layers to: ten clips of very different lengths, 1 s and 10 s among them, in one shard."""
    return shutil.copytree(_clips_once, tmp_path / "clips")


@pytest.fixture(params=["cpu", pytest.param("cuda:0", marks=pytest.mark.cuda)])
def device(request):
    import torch

    if request.param.startswith("cuda") and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    return request.param


@pytest.fixture(scope="session")
def start():
    """`start(function, *arguments)` calls it in a process that stops before each write. See `Actor`."""
    from tests.building.actors import stage

    with stage() as start_actor:
        yield start_actor


@pytest.fixture(scope="session")
def to_edit(tmp_path_factory):
    """See `make_unedited`. Do not change it."""
    from tests.edited import make_unedited

    return make_unedited(tmp_path_factory.mktemp("to_edit"))


@pytest.fixture
def editable(to_edit, tmp_path):
    """A copy of the dataset in `to_edit`."""
    return shutil.copytree(to_edit / "out", tmp_path / "out")
