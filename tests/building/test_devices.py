"""Who runs a model, and what happens when a process dies. `cpu:0` is used as a GPU is."""

import os
import shutil
import signal
import sys
from multiprocessing import AuthenticationError

import numpy as np
import psutil
import pytest
import torch

import shardtts
from shardtts.building.executors import pool
from shardtts.errors import Rejected
from shardtts.models import devices, sharing
from shardtts.models.running import Model
from tests.building.test_latents import own
from tests.corpora import add, manifest, pack, tar_bytes
from tests.devices import as_on_a_gpu, on_every_device
from tests.small_models import values_of


@pytest.fixture
def out(packed, tmp_path):
    """60 clips in a few shards."""
    return shutil.copytree(packed, tmp_path / "out")


def children():
    """Less the helpers that clean up after loky and multiprocessing, which stay."""
    return {child.pid for child in psutil.Process().children() if "resource_tracker" not in " ".join(child.cmdline())}


@on_every_device
def test_one_thread_runs_every_batch_of_every_shard_and_build(out, device):
    for name in ("first", "second"):
        add(name, out, device=device, **own("whereabouts", "id", batch_seconds=3))
    facts = [tuple(value) for name in ("first", "second") for value in values_of(out, name).values()]
    _, threads, copies, cudnn_attention = map(set, zip(*facts, strict=True))
    assert (len(threads), len(copies)) == (1, 2)
    assert cudnn_attention == {device == "cpu"}
    assert torch.backends.cuda.cudnn_sdp_enabled()


@as_on_a_gpu
def test_all_workers_feed_one_copy_and_need_no_torch(corpus, tmp_path, register_field, device):
    @register_field("worker")
    class Worker(shardtts.Field):
        def compute(self, where):
            return [os.getpid(), "torch" in sys.modules]

    keys = {f"where.{key}": value for key, value in own("whereabouts", "id", batch_seconds=3).items()}
    before = children()
    pack(corpus, tmp_path, fields=["where", "worker"], overrides=keys, device=device, workers=2, shard_hours=20 / 3600)
    [(process, *_)] = {tuple(value) for value in values_of(tmp_path, "where").values()}
    workers = dict(map(tuple, values_of(tmp_path, "worker").values()))
    assert list(workers.values()) == [False, False]
    assert process not in (os.getpid(), *workers)
    assert children() <= before


@pytest.mark.slow
def test_the_bytes_are_the_same_for_any_number_of_workers(corpus, model, tmp_path):
    options = {"fields": ["ssl"], "overrides": {"ssl.model": model("hubert"), "ssl.batch_seconds": 4}}
    for workers in (0, 2):
        pack(corpus, tmp_path / str(workers), **options, device="cpu:0", workers=workers, shard_hours=20 / 3600)
    assert tar_bytes(tmp_path / "0") == tar_bytes(tmp_path / "2")


@pytest.mark.slow
def test_a_killed_model_process_is_named_and_leaves_no_other(out, tmp_path):
    marker = {"marker": str(tmp_path / "died"), "at": shardtts.Dataset(out).ids[-1]}
    keys, before = own("dies_once", "id", "num_samples", arguments=marker), children()
    with pytest.raises(shardtts.Error, match="the process that runs the models on cpu:0 died"):
        add("codes", out, device="cpu:0", workers=2, **keys)
    assert (tmp_path / "died").exists()
    assert manifest(out)["layers"] == {}
    assert children() <= before
    add("codes", out, device="cpu:0", **keys)
    assert all(item["codes"][0] == item["num_samples"] for item in shardtts.Dataset(out))


@pytest.mark.slow
def test_a_killed_worker_ends_the_model_process(corpus, tmp_path, register_field):
    @register_field("fatal")
    class Fatal(shardtts.Field):
        def compute(self, where):
            os.kill(os.getpid(), signal.SIGKILL)

    keys, before = {f"where.{key}": value for key, value in own("whereabouts", "id").items()}, children()
    with pytest.raises(shardtts.Error, match="a worker process died"):
        pack(corpus, tmp_path, fields=["where", "fatal"], overrides=keys, device="cpu:0", workers=2)
    assert children() <= before


class Echo(Model):
    def __init__(self, device):
        super().__init__()

    def forward(self, clips):
        if errors := [clip for clip in clips if isinstance(clip, BaseException)]:
            raise errors[0]
        return list(map(self.moved, clips))


def test_arrays_rejects_and_errors_reach_the_worker_as_they_are():
    address = sharing.serve("cpu:0")
    with pytest.raises(AuthenticationError):
        sharing.open_host("cpu:0", address._replace(secret=b"another")).run("echo", Echo, [], "float32")

    host = sharing.open_host("cpu:0", address)
    arrays = [np.arange(3_000_000, dtype=np.float32), np.zeros((2, 0), np.uint8), np.eye(6, dtype=int)[::2].T]
    *outputs, rejected = host.run("echo", Echo, [*arrays, Rejected("odd: it is")], "float32")
    for output, array in zip(outputs, arrays, strict=True):
        np.testing.assert_array_equal(output.value, array, strict=True)
    assert rejected.reason.kind == "odd"
    with pytest.raises(shardtts.UsageError, match=r"^a bad setting$"):
        host.run("echo", Echo, [shardtts.UsageError("a bad setting")], "float32")
    for kind in (EOFError, SystemExit):
        with pytest.raises(RuntimeError, match=rf"(?s)in forward.*{kind.__name__}: a bug"):
            host.run("echo", Echo, [kind("a bug")], "float32")


def test_a_model_may_fill_the_same_buffer_for_every_batch(out):
    add("length", out, **own("one_buffer", "num_samples", batch_seconds=3))
    assert all(item["length"][0] == item["num_samples"] for item in shardtts.Dataset(out))


def test_every_core_feeds_the_gpus_and_each_has_at_least_two_workers(monkeypatch):
    monkeypatch.setattr(pool, "available_cores", lambda: 3)
    counts = [pool.count_workers(None, names) for names in (["cpu"], ["cuda:0"], ["cuda:0", "cuda:1"])]
    assert counts == [3, 3, 4]


@pytest.mark.parametrize("wanted", ["auto", "cuda:1"])
def test_a_driver_that_is_too_old_leaves_the_cpu_and_says_why(clips, monkeypatch, wanted):
    def refuse():
        raise RuntimeError("The NVIDIA driver on your system is too old\n(found version 11040).")

    monkeypatch.setattr(devices, "_count_gpus", lambda: 2)
    monkeypatch.setattr(torch.cuda, "init", refuse)
    result = add("codes", clips, device=wanted, **own("process_ids", "id"))
    [notice] = [notice for notice in result.notices if "CPU" in notice]
    assert notice.endswith("on the CPU: The NVIDIA driver on your system is too old (found version 11040).")
    assert result.computed == {"codes": 10}
