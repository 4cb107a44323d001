"""A folder behind HTTP on loopback."""

import multiprocessing
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.servers import FaultyServer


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
