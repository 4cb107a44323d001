"""One machine, a Dask cluster and a job array give the same dataset."""

import socket
import subprocess
import sys

import distributed
import pytest

import shardtts
from shardtts.building.options import Notices
from shardtts.building.output import scratch
from tests.archives import CLIP_SECONDS, write_archive
from tests.corpora import ALL_FIELDS, add, cli, content_of, manifest, pack, read_rows, tar_bytes
from tests.servers import FaultyServer
from tests.small_models import values_of

AS_PACKED = {"fields": ALL_FIELDS, "val": 6, "shard_hours": 20 / 3600}
FLAGS = ["--recipe=coqui_vits", f"--fields={','.join(ALL_FIELDS)}", "--val=6", f"--shard_hours={20 / 3600}"]


def local_cluster(workers=2, **options):
    place = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    return distributed.LocalCluster(n_workers=workers, threads_per_worker=1, processes=True, **place, **options)


@pytest.fixture(scope="module")
def client():
    with local_cluster() as cluster, distributed.Client(cluster, set_as_default=False) as client:
        yield client


def contents(out):
    return content_of(out), {path.relative_to(out): path.read_bytes() for path in out.rglob("*.tar")}


def test_a_cluster_gives_the_same_bytes(corpus, packed, client, tmp_path):
    done = cli("pack", corpus, tmp_path, *FLAGS, "--cluster", client.scheduler.address)
    assert done.returncode == 0, done.stderr
    assert contents(tmp_path) == contents(packed)
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize(("suffix", "most_passes"), [("tar", 2.3), ("parquet", 1.3)])
def test_workers_read_only_their_shares_of_a_remote_corpus(client, tmp_path, suffix, most_passes):
    size = write_archive(tmp_path / f"corpus/a.{suffix}", range(400)).stat().st_size
    options = {"fields": ["audio"], "shard_hours": 130 * CLIP_SECONDS / 3600, "overrides": {"limits.min_seconds": 0.1}}
    with FaultyServer(tmp_path / "corpus") as server:
        pack(f"{server.endpoint}/bucket/a.{suffix}", tmp_path / "far", **options, cluster=client, workers=None)
    assert sum(request.size for request in server.requests) < most_passes * size
    assert len(server.requests) < 150
    pack(tmp_path / "corpus", tmp_path / "near", **options)
    assert tar_bytes(tmp_path / "far") == tar_bytes(tmp_path / "near")


@pytest.mark.slow
def test_a_worker_that_is_killed_in_the_middle_changes_nothing(corpus, client, tmp_path):
    keys = {"factory": "tests.factories:dies_once", "needs": ["id", "num_samples"], "batch_seconds": 3}
    keys["arguments"] = {"marker": str(tmp_path / "died"), "at": "u031"}
    options = AS_PACKED | {"fields": ["audio", "mark"], "overrides": {f"mark.{key}": keys[key] for key in keys}}
    before = set(client.nthreads())
    result = pack(corpus, tmp_path / "cluster", **options, cluster=client, workers=None)
    assert before - set(client.nthreads())
    assert result.computed == {"audio": 60, "mark": 60}
    pack(corpus, tmp_path / "alone", **options)
    assert contents(tmp_path / "cluster") == contents(tmp_path / "alone")


def test_workers_write_straight_to_object_storage(corpus, packed, s3_url, tmp_path):
    with local_cluster() as cluster:  # Its workers must inherit the server's address.
        pack(corpus, s3_url, **AS_PACKED, cluster=cluster.scheduler_address, workers=None)
        result = shardtts.add_field("energy", s3_url, cluster=cluster.scheduler_address)
    assert result.computed == {"energy": 60}
    assert cli("copy", s3_url, tmp_path).returncode == 0
    assert tar_bytes(tmp_path) == tar_bytes(packed)


@pytest.mark.slow
def test_models_go_to_the_workers_that_declare_a_gpu(corpus, client, tmp_path):
    pack(corpus, tmp_path / "out", **AS_PACKED)
    (tmp_path / "beside.py").write_text("import os\ndef load():\n    return lambda b: [[os.getpid()]] * len(b['id'])\n")
    (tmp_path / "my.toml").write_text('[pid]\nfactory = "beside:load"\nneeds = ["id"]\n')
    command = [sys.executable, "-m", "distributed.cli.dask_worker", client.scheduler.address, "--host=127.0.0.1"]
    command += ["--no-nanny", "--no-dashboard", "--dashboard-address=127.0.0.1:0", "--nthreads=2", "--resources=GPU=1"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as worker:
        try:
            client.wait_for_workers(3, timeout=60)
            result = shardtts.add_field("pid", tmp_path / "out", tmp_path / "my.toml", cluster=client)
        finally:
            worker.kill()
    assert {int(pid) for (pid,) in values_of(tmp_path / "out", "pid").values()} == {worker.pid}
    assert any("one shard at a time" in notice for notice in result.notices)


def test_a_workers_error_reaches_the_user(clips, client):
    keys = {"codes.factory": "tests.factories:unpadded", "codes.needs": ["tokens"]}
    with pytest.raises(shardtts.UsageError, match="a pair of a padded tensor"):
        shardtts.add_field("codes", clips, overrides=keys, cluster=client)


def test_a_scheduler_that_is_not_there_is_named(corpus, tmp_path, monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "0.2s")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        done = cli("pack", corpus, tmp_path, "--fields=audio", "--cluster", address)
    assert (done.returncode, f"error: cannot reach a Dask scheduler at {address}" in done.stderr) == (1, True)


def test_a_cluster_that_closes_while_it_has_no_workers_is_named(corpus, tmp_path, monkeypatch):
    with local_cluster(0) as cluster, distributed.Client(cluster, set_as_default=False) as client:
        monkeypatch.setattr(Notices, "__call__", lambda self, *told: "no workers" in str(told) and client.close())
        with pytest.raises(shardtts.Error, match="the cluster went away"):
            pack(corpus, tmp_path, fields=["audio"], cluster=client, workers=None)


def test_parts_at_once_and_a_last_run_give_the_same_bytes(corpus, packed, tmp_path):
    command = [sys.executable, "-m", "shardtts.pack", corpus, tmp_path, *FLAGS, "--workers=0"]
    parts = [subprocess.Popen([*command, f"--part={index}/3"], stdout=subprocess.PIPE, text=True) for index in range(3)]
    assert all("run this once without --part" in part.communicate()[0] for part in parts)
    assert not (tmp_path / "manifest.json").exists()
    assert pack(corpus, tmp_path, **AS_PACKED).computed == {}
    assert contents(tmp_path) == contents(packed)


def test_the_last_run_builds_what_a_lost_part_did_not(corpus, packed, tmp_path):
    built = pack(corpus, tmp_path, **AS_PACKED, part="1/2").utterances
    assert 0 < built < 60
    assert pack(corpus, tmp_path, **AS_PACKED).computed["audio"] == 60 - built
    assert contents(tmp_path) == contents(packed)


def test_tools_run_in_parts_too(corpus, tmp_path):
    for index in range(2):
        shardtts.precompute_field("mel", corpus, tmp_path, "coqui_vits", part=f"{index}/2", workers=0)
    assert "mel" not in pack(corpus, tmp_path, **AS_PACKED).computed
    counts = [shardtts.add_field("energy", tmp_path, part=f"{index}/2", workers=0).utterances for index in range(2)]
    assert (sum(counts), min(counts) > 0, "energy" in manifest(tmp_path)["fields"]) == (60, True, False)
    assert add("energy", tmp_path).computed == {}
    assert len(values_of(tmp_path, "energy")) == 60
    assert read_rows(tmp_path / "layers/energy/rejected.jsonl") == []


@pytest.mark.parametrize("part", ["3/3", "1", "a/b", "-1/2", "0/0", ""])
def test_a_part_counts_from_zero(corpus, tmp_path, part):
    with pytest.raises(shardtts.UsageError, match="I counts from 0 to N - 1"):
        pack(corpus, tmp_path, part=part)


def test_another_machines_scratch_is_left_although_its_lock_does_not_show(corpus, tmp_path, monkeypatch):
    (theirs := tmp_path / f"{scratch.PREFIX}00000000-x").mkdir()
    (theirs / "lock").touch()
    pack(corpus, tmp_path, fields=["audio"])
    assert theirs.exists()
    monkeypatch.setattr(scratch, "_IDLE_SECONDS", 0)
    pack(corpus, tmp_path, fields=["audio"])
    assert not theirs.exists()
