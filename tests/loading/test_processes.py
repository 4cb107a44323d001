"""The loader among other processes: its workers, and its peers."""

import itertools
import json
import multiprocessing
import os
import signal
import socket
import time
import warnings

import pytest
import torch.distributed
import torch.multiprocessing
from torch.utils.data._utils.pin_memory import pin_memory

import shardtts
from shardtts.loading import prefetch
from tests.corpora import all_ids, batch_ids

SMALL = {"fields": ["tokens"], "max_seconds": 8}


@pytest.mark.parametrize("sets_epoch", [False, True])
@pytest.mark.parametrize("holds_iterator", [False, True])
def test_after_a_worker_is_killed_during_a_step_the_next_pass_goes_on(packed, sets_epoch, holds_iterator):
    loader, others = shardtts.Loader(packed, num_workers=1, **SMALL), set(multiprocessing.active_children())
    seen, held = [], []

    def start_pass():
        running = iter(loader)
        if holds_iterator:
            held.append(running)
        return running

    def train():
        for batch in start_pass():
            seen.append(batch)
            if len(seen) == 2:
                [worker] = set(multiprocessing.active_children()) - others
                os.kill(worker.pid, signal.SIGKILL)
                time.sleep(30)  # The step, which torch interrupts.

    with pytest.raises(RuntimeError, match="killed by signal"):
        train()
    if sets_epoch:
        loader.set_epoch(0)
    seen.extend(loader)
    assert batch_ids(seen) == batch_ids(shardtts.Loader(packed, **SMALL))


def test_a_break_with_workers_still_ends_the_epoch(packed):
    loader = shardtts.Loader(packed, num_workers=1, **SMALL)
    next(iter(loader))
    assert (len(all_ids(loader)), loader.epoch) == (54, 2)


def test_torch_s_pinning_leaves_the_counters_right(packed, monkeypatch):
    """The batches have no tensor, so the pinning runs without a GPU."""
    on_processes = prefetch.on_processes
    monkeypatch.setattr(prefetch, "on_processes", lambda *given: (pin_memory(made) for made in on_processes(*given)))
    loader = shardtts.Loader(packed, num_workers=1, collate=len, **SMALL)
    assert sum(loader) == loader.stats.utterances == 54


def test_peers_without_a_process_group_are_warned_of(packed, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "8")
    with warnings.catch_warnings(action="error"):
        loader = shardtts.Loader(packed, **SMALL)  # The group may yet be made.
        list(shardtts.Loader(packed, world_size=1, **SMALL))
    with pytest.warns(UserWarning, match="WORLD_SIZE is 8 .* rank= and world_size="):
        list(loader)


def read_in_two_replicas_of_two_processes(rank, dataset, folder):
    torch.distributed.init_process_group("gloo", f"file://{folder}/meeting", rank=rank, world_size=4)
    data_parallel, _ = torch.distributed.new_subgroups_by_enumeration([[0, 2], [1, 3]])
    ids = batch_ids(shardtts.Loader(dataset, process_group=data_parallel, **SMALL))
    (folder / f"{rank}.json").write_text(json.dumps(ids))
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()


@pytest.mark.slow
def test_the_processes_of_one_replica_get_the_same_batches(packed, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", socket.if_indextoname(1))
    torch.multiprocessing.spawn(read_in_two_replicas_of_two_processes, (packed, tmp_path), nprocs=4)
    ranks = [json.loads((tmp_path / f"{rank}.json").read_text()) for rank in range(4)]
    assert (ranks[0], ranks[2]) == (ranks[1], ranks[3])
    assert sorted(itertools.chain(*ranks[0], *ranks[2])) == sorted(shardtts.Dataset(packed, "train").ids)
