"""The local cache of members."""

import subprocess
import sys

import numpy as np
import pytest

import shardtts
from shardtts import StorageOptions
from tests.corpora import digest, pack_lengths, tar_paths
from tests.servers import FaultyServer

ENDLESS_READER = """
import sys, shardtts
storage = shardtts.StorageOptions(cache_dir=sys.argv[2], cache_bytes=int(sys.argv[3]))
data = shardtts.Dataset(sys.argv[1], storage=storage)
while True:
    print(sum(float(item["audio"].sum()) for item in data), flush=True)
"""


def cached_files(folder):
    return [path for path in folder.rglob("*-*") if path.is_file()]


def test_a_second_epoch_needs_no_request(packed, tmp_path, own_node):
    with FaultyServer(packed) as server:
        loader = shardtts.Loader(
            f"{server.endpoint}/bucket", max_seconds=10, storage=StorageOptions(cache_dir=tmp_path)
        )
        plain = shardtts.Loader(packed, max_seconds=10, fields=None)
        assert all(a["id"] == b["id"] for a, b in zip(loader, plain, strict=True))
        server.requests.clear()
        assert all(np.array_equal(a["mel"], b["mel"]) for a, b in zip(loader, plain, strict=True))
    assert server.requests == []
    assert loader.stats.bytes_from_cache > 0


def test_a_half_written_or_changed_entry_is_a_miss(tmp_path):
    out, storage = pack_lengths(tmp_path, np.ones(10)), StorageOptions(cache_dir=tmp_path / "cache")
    expected = digest(shardtts.Loader(out, storage=storage))
    for number, path in enumerate(cached_files(tmp_path / "cache")):
        path.write_bytes(path.read_bytes()[: -1 if number % 2 else None][::-1])
    assert digest(shardtts.Loader(out, storage=storage)) == expected
    tar_paths(out)[0].unlink()
    assert digest(shardtts.Loader(out, storage=storage)) == expected


@pytest.mark.parametrize("cache_bytes", [0, 150_000, 10**9])
@pytest.mark.slow
def test_jobs_share_a_cache_within_its_limit_and_one_may_be_killed(tmp_path, cache_bytes):
    random, cache = np.random.default_rng(0), tmp_path / "cache"
    datasets = [pack_lengths(tmp_path / name, random.uniform(1, 3, 100)) for name in "ab"]  # With the same ids.
    sums = [f"{sum(float(item['audio'].sum()) for item in shardtts.Dataset(out))}\n" for out in datasets]
    command = [sys.executable, "-c", ENDLESS_READER]
    jobs = [
        subprocess.Popen([*command, out, cache, str(cache_bytes)], stdout=subprocess.PIPE, text=True)
        for out in datasets
    ]
    try:
        for _ in range(5):
            assert [job.stdout.readline() for job in jobs] == sums
        jobs[0].kill()
        assert [jobs[1].stdout.readline() for _ in range(30)] == [sums[1]] * 30
    finally:
        for job in jobs:
            job.kill()
            job.communicate()
    loader = shardtts.Loader(datasets[0], storage=StorageOptions(cache_dir=cache, cache_bytes=cache_bytes))
    assert digest(loader) == digest(shardtts.Loader(datasets[0]))
    held = sum(path.stat().st_size for path in cached_files(cache))
    assert min(cache_bytes, 700_000) / 5 <= held <= cache_bytes
