"""A scheduler and workers that are started as on machines of their own: they share only servers."""

import json
import os
import subprocess
import sys
import tarfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

import shardtts
from shardtts.storage import open_store
from tests.corpora import ROOT, pack, tar_bytes
from tests.proxy import FaultyProxy, Refusal
from tests.servers import FaultyServer

SETTINGS = {"fields": ["audio"], "shard_hours": 15 / 3600}
ON_LOOPBACK = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
PATIENCE_SECONDS = 120

# The folders of the test and of the coordinator are not there for a worker.
OWN_DISK = """
import os, sys

def refuse(event, arguments):
    path = str(arguments[0]) if event in ("open", "os.mkdir", "os.scandir", "os.listdir") else ""
    if path.startswith({others!r}) and not path.startswith(os.environ["TMPDIR"]):
        raise FileNotFoundError(path)

sys.addaudithook(refuse)
"""


@pytest.fixture
def start_dask(tmp_path, tmp_path_factory, own_node):
    """`start_dask(name, *arguments)` runs `dask` in a folder of that name, with no keys in its environment."""
    with ExitStack() as running:

        def start(name, *arguments):
            (home := tmp_path / name).mkdir()
            (home / "own_disk.py").write_text(
                OWN_DISK.format(others=(str(tmp_path_factory.getbasetemp()), str(own_node)))
            )
            environment = {key: value for key, value in os.environ.items() if "ACCESS_KEY" not in key}
            environment |= {"TMPDIR": str(home), "HOME": str(home), "PYTHONPATH": str(ROOT)}
            command = [sys.executable, "-m", "dask", *arguments, *ON_LOOPBACK, "--preload=own_disk.py"]
            log = running.enter_context(open(home / "log", "wb"))
            process = running.enter_context(
                subprocess.Popen(command, cwd=home, env=environment, stdout=log, stderr=log)
            )
            running.callback(process.kill)
            return process

        yield start


def wait_for(found):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := found()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def is_upload_of_shard(request):
    return request.method == "PUT" and request.name.endswith(".tar")


def test_workers_that_come_late_and_lose_one_of_their_number_give_the_same_bytes(
    corpus, s3_proxy, start_dask, tmp_path, capsys
):
    scheduler = start_dask("scheduler", "scheduler", "--port=0", "--scheduler-file=address.json")
    with tarfile.open(tmp_path / "corpus.tar", "w") as tar:
        tar.add(corpus / "wavs", ".")
    note = tmp_path / "scheduler/address.json"
    address = json.loads(wait_for(lambda: note.exists() and note.read_text()))["address"]

    uploading, killed = threading.Semaphore(0), threading.Event()

    def hold_uploads(request):
        if is_upload_of_shard(request) and not killed.is_set():
            uploading.release()
            killed.wait(PATIENCE_SECONDS)
            return "hang up"
        return None

    s3_proxy.fault = hold_uploads
    with FaultyServer(tmp_path) as server, FaultyProxy(server.endpoint) as source, ExitStack() as ending:
        source.fault = lambda request: None if request.headers["Authorization"] == "hush" else Refusal(401)
        client = {"s3://": {"key": "test", "secret": "hush"}, "http://": {"headers": {"Authorization": "hush"}}}
        storage = shardtts.StorageOptions(timeout_seconds=PATIENCE_SECONDS, client=client)
        url = f"{source.endpoint}/bucket/corpus.tar?token=hush"
        options = SETTINGS | {"cluster": address, "workers": None, "storage": storage}
        pack(url, tmp_path / "local", **SETTINGS, storage=storage)

        background = ending.enter_context(ThreadPoolExecutor(1))
        ending.callback(scheduler.kill)  # Or after a failure the build would go on waiting.
        packing = background.submit(pack, url, s3_proxy.url, **options, progress=True)
        wait_for(lambda: packing.done() or "the Dask cluster has no workers" in capsys.readouterr().out)
        assert not packing.done(), packing.exception()
        workers = [start_dask(name, "worker", address, "--no-nanny", "--nthreads=1") for name in ("one", "two")]
        for _ in workers:  # Then each is in the middle of a shard.
            assert uploading.acquire(timeout=PATIENCE_SECONDS)
        workers[0].kill()
        killed.set()
        assert packing.result().computed == {"audio": 60}
        store = open_store(s3_proxy.url)
        assert {name: store.read(name) for name in store.entries() if name.endswith(".tar")} == tar_bytes(
            tmp_path / "local"
        )

        s3_proxy.fault = lambda request: Refusal(403, "AccessDenied") if is_upload_of_shard(request) else None
        with pytest.raises(shardtts.StorageError, match="access denied"):
            pack(url, f"{s3_proxy.url}-denied", **options)
    logs = "".join(path.read_text() for path in tmp_path.glob("*/log"))
    assert ("access denied" in logs, "hush" in logs) == (True, False)
