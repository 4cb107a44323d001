"""gs://, against gcp-storage-emulator on loopback."""

import functools
import os
import socketserver
import uuid

import fsspec
import numpy as np
import pytest
from gcp_storage_emulator.handlers.buckets import create_bucket
from gcp_storage_emulator.server import RequestHandler
from gcp_storage_emulator.storage import Storage

import shardtts
from shardtts import StorageOptions
from shardtts.storage import Range, fsspec_client, open_store
from tests.corpora import digest, pack
from tests.in_process import run
from tests.proxy import FaultyProxy, Refusal
from tests.servers import LoopbackServer

pytestmark = pytest.mark.slow

SHARDS = {"fields": ["audio"], "shard_hours": 20 / 3600}


class Emulator(LoopbackServer):
    """One request at a time, as in the emulator's own server, but with a queue that holds a loader's."""

    process_request = socketserver.TCPServer.process_request

    def __init__(self):
        storage = Storage(use_memory_fs=True)
        create_bucket("bucket", storage)
        super().__init__(functools.partial(RequestHandler, storage))


@pytest.fixture
def gcs(monkeypatch, own_node):
    """gs:// leads only to the emulator, with no credentials, in this process and in those that it starts."""
    assert os.environ["NO_GCE_CHECK"] == "true"
    with Emulator() as emulator, FaultyProxy(emulator.endpoint) as proxy:
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", proxy.endpoint)
        monkeypatch.setenv("GCSFS_NO_TELEMETRY", "1")
        monkeypatch.setenv("FSSPEC_GS_TOKEN", "anon")
        monkeypatch.setitem(fsspec.config.conf, "gs", {"token": "anon"})
        proxy.url = f"gs://bucket/{uuid.uuid4().hex}"
        yield proxy


def with_origin(items):
    """A collate. A forked worker would have the test's change to this module."""
    return IS_IMPORTED_AFRESH, [item["id"] for item in items]


IS_IMPORTED_AFRESH = True


def test_a_dataset_is_packed_appended_to_loaded_and_resumed(corpus, gcs, tmp_path):
    for out in (gcs.url, tmp_path):
        pack(shardtts.Corpus(corpus, limit=50), out, **SHARDS, part="0/2")
        assert 0 < pack(shardtts.Corpus(corpus, limit=50), out, **SHARDS).computed["audio"] < 50
        assert pack(corpus, out, None, append=True).computed == {"audio": 10}
    run(f"clean {gcs.url} --delete", f"verify {gcs.url}")
    assert [name for name in open_store(gcs.url).entries() if name.startswith(".")] == []
    expected = list(shardtts.Loader(tmp_path, max_seconds=10))
    loader, resumed = (shardtts.Loader(gcs.url, max_seconds=10) for _ in range(2))
    batches, states = zip(*((batch, loader.state_dict()) for batch in loader), strict=True)
    resumed.load_state_dict(states[2])
    assert (digest(batches), digest(resumed)) == (digest(expected), digest(expected[3:]))


def test_a_loaders_workers_are_not_forked(corpus, gcs, monkeypatch):
    pack(corpus, gcs.url, **SHARDS)
    monkeypatch.setattr(f"{__name__}.IS_IMPORTED_AFRESH", False)
    on_threads, on_workers = (
        list(shardtts.Loader(gcs.url, collate=with_origin, num_workers=count)) for count in (0, 1)
    )
    assert on_workers == [(True, ids) for _, ids in on_threads]
    with pytest.raises(shardtts.UsageError, match=r"on gs://.* must be importable.*lambda"):
        list(shardtts.Loader(gcs.url, collate=lambda items: items, num_workers=1))


def test_an_upload_that_stalls_is_made_again(gcs, tmp_path, waits, monkeypatch):
    monkeypatch.setattr(fsspec_client, "_SLOWEST_BYTES_PER_SECOND", 1e9)
    monkeypatch.setattr(fsspec_client, "_GCS_CHUNK_BYTES", 4 << 20)
    (tmp_path / "file").write_bytes(content := np.random.default_rng(0).bytes(6 << 20))
    gcs.fail_once("stop reading", lambda request: "Content-Range" in request.headers)
    open_store(gcs.url, StorageOptions(timeout_seconds=2)).publish(tmp_path / "file", "file")
    assert (open_store(gcs.url).read("file") == content, len(waits) > 0) == (True, True)


def test_a_range_beyond_the_end_is_empty_and_not_logged(gcs, caplog):
    gcs.fault = lambda request: Refusal(416)  # As Google answers, and the emulator does not.
    assert (open_store(gcs.url).read_ranges([Range("empty", 0, 1)]), caplog.text) == ([b""], "")
