"""The examples of training loops, on several processes, killed and resumed."""

import itertools
import json
import os
import socket

import pytest

import shardtts
from tests.corpora import ROOT, make_corpus, pack, python, read_rows, write_rows
from tests.servers import FaultyServer

LEAK_SCRIPT = """
import gc, sys, threading
import psutil, shardtts

loader = shardtts.Loader(sys.argv[1], fields=["audio", "mel"], max_seconds=4, num_workers=int(sys.argv[2]))
process = psutil.Process()

def in_use():
    return threading.active_count(), process.num_fds(), len(process.children()), len(gc.get_objects()) // 2000

def exercise(breaks, epochs):
    for _ in range(breaks):
        for step, batch in enumerate(loader):
            if step == 2:
                break
    for _ in range(epochs):
        for batch in loader:
            pass
    gc.collect()
    return in_use()

before = exercise(2, 1)
after = exercise(int(sys.argv[3]), int(sys.argv[4]))
assert all(now <= then + slack for now, then, slack in zip(after, before, (0, 0, 0, 1))), (before, after)
left_running = iter(loader)
next(left_running)
"""


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    rows = read_rows(make_corpus(folder, 210) / "metadata.jsonl")
    write_rows(folder / "metadata.jsonl", rows[:200] + [{**row, "split": "val"} for row in rows[200:]])
    pack(folder, folder / "out", fields=["mel"], shard_hours=80 / 3600)
    return folder / "out"


def run_steps(framework, dataset, folder, processes, kill_after=0):
    """For each step, the ids of all ranks."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launch = ["--nproc-per-node", processes, "--master-addr", "127.0.0.1", "--master-port", port]
    loopback = {
        "GLOO_SOCKET_IFNAME": socket.if_indextoname(1),
        "CUDA_VISIBLE_DEVICES": "",
        "ACCELERATE_USE_CPU": "true",
    }
    script = [ROOT / "tests/run_example.py", framework, dataset, folder, kill_after]
    result = python("-m", "torch.distributed.run", *launch, *script, env=os.environ | loopback)
    assert (result.returncode == 0) == (kill_after == 0), result.stderr
    ranks = [json.loads((folder / f"rank-{rank}.json").read_text()) for rank in range(processes)]
    return [list(itertools.chain(*step)) for step in zip(*ranks, strict=True)]


@pytest.mark.parametrize("framework", ["torchrun", "lightning", "accelerate"])
def test_killed_on_two_processes_and_resumed_on_three(dataset, tmp_path, framework):
    steps = run_steps(framework, dataset, tmp_path, 2, kill_after=4)
    assert len(steps) == 4
    seen = list(itertools.chain(*steps, *run_steps(framework, dataset, tmp_path, 3)))
    epochs = [seen[start : start + 200] for start in range(0, len(seen), 200)]
    assert [sorted(epoch) for epoch in epochs] == [[f"u{number:03d}" for number in range(200)]] * 3
    assert epochs[1] != epochs[2]


def test_lightning_resumes_from_the_last_step_of_an_epoch_on_fewer_processes(dataset, tmp_path):
    steps_per_epoch = len(shardtts.Loader(dataset, max_seconds=16, rank=0, world_size=2))
    steps = run_steps("lightning", dataset, tmp_path, 2, kill_after=steps_per_epoch)
    steps += run_steps("lightning", dataset, tmp_path, 1)
    assert sorted(itertools.chain(*steps)) == sorted([f"u{number:03d}" for number in range(200)] * 3)


@pytest.mark.parametrize(
    ("where", "workers", "breaks", "epochs"), [("local", 0, 50, 30), ("http", 0, 50, 3), ("http", 2, 8, 2)]
)
def test_breaks_and_epochs_leave_nothing_behind(packed, own_node, where, workers, breaks, epochs):
    with FaultyServer(packed) as server:
        url = packed if where == "local" else f"{server.endpoint}/bucket"
        result = python("-c", LEAK_SCRIPT, url, workers, breaks, epochs)
    assert (result.returncode, result.stderr) == (0, "")
