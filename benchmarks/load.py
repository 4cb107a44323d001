"""Loading, beside peers, bare reads and batches in memory: python -m benchmarks.load [--hours 12] [--repeats 5]"""

import asyncio
import itertools
import multiprocessing
import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import fire
import fsspec
import torch

import shardtts
from benchmarks.corpus import grow_corpus
from benchmarks.measure import in_turn, own_megabytes, run_function, run_module, spread, watching_own_memory
from benchmarks.peers import plain, shar
from shardtts.building.executors.pool import available_cores
from shardtts.maintenance.copy import copy_dataset
from tests.servers import FaultyServer, s3_environment, seaweedfs_server

MAX_SECONDS = 200
_BATCHES_A_SECOND, _STEPS_A_TURN = 10, 2


def epoch_of(batches: Iterable[dict], utterances: int) -> Callable[[], None]:
    def run() -> None:
        assert sum(len(batch["audio"]) for batch in batches) == utterances

    return run


def beside_peers(corpus: Path, out: Path, repeats: int) -> None:
    contenders, count = {"shardtts": shardtts.Loader(out)}, len(shardtts.Dataset(out))
    with tempfile.TemporaryDirectory() as folder:
        for name, peer in {"webdataset": plain, "Lhotse Shar": shar}.items():
            run_module(peer.__name__, corpus, Path(folder, name), available_cores())
            contenders[name] = peer.loader(Path(folder, name), MAX_SECONDS, workers=2)
        os.sync()
        seconds = in_turn({name: epoch_of(loader, count) for name, loader in contenders.items()}, repeats)
    print("One epoch from a folder")
    for name, times in seconds.items():
        ratio = statistics.median(times) / statistics.median(seconds["shardtts"])
        print(f"  {name:<20} {spread(times)}  {ratio:5.1f} times shardtts's")


def from_s3(out: Path, repeats: int) -> None:
    program = shutil.which("weed")
    if program is None:
        print("S3 is left out: SeaweedFS's weed is not on the PATH")
        return
    with tempfile.TemporaryDirectory() as folder, seaweedfs_server(program, Path(folder)) as endpoint:
        os.environ.update(s3_environment(endpoint))
        copy_dataset(out, url := "s3://bucket/dataset", progress=False)
        os.sync()
        loader, files = shardtts.Loader(url), fsspec.filesystem("s3", config_kwargs={"max_pool_connections": 64})
        (ours := epoch_of(loader, len(shardtts.Dataset(out))))()
        stats = loader.stats
        size = stats.bytes_read // stats.requests
        ranges = [
            (f"{url}/{path.name}", start, start + size)
            for path in out.glob("*.tar")
            for start in range(0, path.stat().st_size, size)
        ]

        def bare(at_a_time: int) -> Callable[[], None]:
            async def read(left: Iterable[tuple[str, int, int]]) -> None:
                for path, start, end in left:
                    await files._cat_file(path, start=start, end=end)

            async def read_all() -> None:
                left = iter(ranges)
                await asyncio.gather(*(read(left) for _ in range(at_a_time)))

            return lambda: fsspec.asyn.sync(files.loop, read_all)

        seconds = in_turn({"shardtts": ours, "bare, 8 at a time": bare(8), "bare, 32 at a time": bare(32)}, repeats)
    print(
        f"One epoch from S3 on loopback: {stats.requests / stats.batches:.1f} requests a batch, of {size / 1e3:.0f} kB"
    )
    for name, times in seconds.items():
        print(f"  {name:<20} {spread(times)}")
    own, *others = map(statistics.median, seconds.values())
    print(f"  shardtts has {min(others) / own:.0%} of the faster bare rate")


def _serve(folder: Path, latency_seconds: float, connection) -> None:
    with FaultyServer(folder, latency_seconds) as server:
        connection.send(f"{server.endpoint}/bucket")
        connection.recv()


@contextmanager
def served(folder: Path, latency_seconds: float) -> Iterator[str]:
    """The URL of a server in a process of its own."""
    ours, theirs = multiprocessing.Pipe()
    server = multiprocessing.get_context("spawn").Process(target=_serve, args=(folder, latency_seconds, theirs))
    server.start()
    try:
        yield ours.recv()
    finally:
        ours.send("stop")
        server.join()


def with_latency(out: Path, repeats: int) -> None:
    count, size = len(shardtts.Dataset(out)), sum(path.stat().st_size for path in out.glob("*.tar"))
    with served(out, 0) as near, served(out, 0.03) as far:
        loaders = {"no latency": shardtts.Loader(near), "30 ms a request": shardtts.Loader(far)}
        seconds = in_turn({name: epoch_of(loader, count) for name, loader in loaders.items()}, repeats)
    print("One epoch from HTTP on loopback")
    for name, loader in loaders.items():
        print(f"  {name:<20} {spread(seconds[name])}  {loader.stats.bytes_read / repeats / size:.3f} of the tars")


def first_batches(dataset: str) -> None:
    make_loader, state = shardtts.Loader, None
    for label in ("first batch", "first batch after a resume"):
        started = time.perf_counter()
        loader = make_loader(dataset)
        if state:
            loader.load_state_dict(state)
        next(batches := iter(loader))
        print(f"  {label:<28} {time.perf_counter() - started:.3f} s")
        batches.close()
        loader.set_epoch(3)
        all(itertools.islice(loader, len(loader) // 2))
        state = loader.state_dict()


def memory_over_epochs(dataset: str, copies: int, epochs: int) -> None:
    make_loader, before, peaks = shardtts.Loader, own_megabytes(), []
    with watching_own_memory() as peak:
        loader = make_loader(shardtts.Mix([dataset] * copies))
        for _ in range(epochs):
            all(loader)
            peaks.append(peak() - before)
    shown = ", ".join(f"{peaks[epoch - 1]:.0f} MB by epoch {epoch}" for epoch in (1, 10, 30) if epoch <= epochs)
    print(f"  peak memory, {copies:2} x the data   {shown}")


def beside_a_trainer(dataset: str) -> None:
    """Many small calls, like kernel launches, so that each wait for the interpreter's lock shows."""
    torch.set_num_threads(1)
    batches, small = iter(shardtts.Loader(dataset)), torch.ones(16, 16)
    in_memory = itertools.repeat(next(batches))

    def train(source: Iterable[dict], calls: int) -> None:
        for _ in itertools.islice(source, _STEPS_A_TURN):
            for _ in range(calls):
                torch.relu(small @ small)

    turns, calls, alone, fed = min(100, len(shardtts.Loader(dataset)) // _STEPS_A_TURN - 3), 20_000, 0.0, 0.0
    for _ in range(turns):
        seconds = in_turn({"alone": partial(train, in_memory, calls), "fed": partial(train, batches, calls)}, 1)
        alone, fed = alone + seconds["alone"][0], fed + seconds["fed"][0]
        calls = round(calls * (_STEPS_A_TURN / _BATCHES_A_SECOND / seconds["alone"][0]) ** 0.5)  # Holds the rate.
    rate = turns * _STEPS_A_TURN / alone
    print(f"  a trainer of small calls at {rate:.1f} batches a second is {fed / alone - 1:.1%} slower when fed")


def main(hours: float = 12, repeats: int = 5) -> None:
    with tempfile.TemporaryDirectory() as folder:
        corpus, out = Path(folder, "corpus"), Path(folder, "out")
        print(f"Audio, mel and tokens of {grow_corpus(corpus, hours)}; median of {repeats} (fastest to slowest)")
        shardtts.pack_corpus(corpus, out, "coqui_vits", val=0)
        beside_peers(corpus, out, repeats)
        from_s3(out, repeats)
        with_latency(out, repeats)
        print("In a new process, after its imports")
        for job in (
            (first_batches,),
            (memory_over_epochs, 1, 30),
            (memory_over_epochs, 10, 1),
            (beside_a_trainer,),
        ):
            print(run_function(job[0], out, *job[1:]).output, end="")


if __name__ == "__main__":
    fire.Fire(main)
