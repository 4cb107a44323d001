"""Reading over a network that fails, and from files that are damaged."""

import functools
import itertools
import os
import shutil
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

import shardtts
from shardtts import StorageOptions
from shardtts.reading.packed import Packed
from tests.corpora import all_ids, batch_ids, digest, flip_byte, pack, pack_lengths, python, tar_paths
from tests.servers import FaultyServer

OPTIONS = {"max_seconds": 10, "fields": ["audio", "mel"], "collate": "crop"}


@pytest.fixture
def copy(packed, tmp_path):
    return shutil.copytree(packed, tmp_path / "copy")


@pytest.fixture(params=["http", "s3"])
def served(request, copy, use_s3):
    """A server with a copy of the dataset, and the dataset's URL."""
    with FaultyServer(copy) as server:
        use_s3(server.endpoint)
        yield server, f"{server.endpoint}/bucket" if request.param == "http" else "s3://bucket"


@pytest.mark.parametrize("faults", [[], ["cut"] * 3, [503] * 12 + [500, 429], ["stall"], ["flip"] * 2])
def test_passing_faults_are_retried_and_change_no_batch(packed, served, faults):
    server, url = served
    server.fail_tars(faults)
    loader = shardtts.Loader(url, **OPTIONS, storage=StorageOptions(timeout_seconds=2 if "stall" in faults else 30))
    assert digest(loader) == digest(shardtts.Loader(packed, **OPTIONS))
    assert len(faults) <= loader.stats.retries <= (len(faults) if "stall" not in faults else 99)


def test_leaving_a_pass_does_not_wait_for_a_stalled_request(served):
    server, url = served
    running = iter(shardtts.Loader(url, max_seconds=2, storage=StorageOptions(timeout_seconds=600)))
    next(running)
    released, stalled = threading.Event(), threading.Event()
    server.fault = lambda request: (stalled.set(), released.wait(60), stalled.clear())[2]
    while not stalled.wait(0.1):
        next(running)
    running.close()
    assert stalled.is_set()
    released.set()


def test_a_fault_that_stays_is_given_up_on(served):
    server, url = served
    server.fail_tars(itertools.repeat(503))
    with pytest.raises(shardtts.StorageError, match=r"\.tar: gave up after 3 attempts: .*503"):
        shardtts.Dataset(url, fields=[], storage=StorageOptions(retries=2))[0]
    assert len(server.tar_requests()) == 3


@pytest.mark.parametrize(("status", "cause"), [(403, "check the credentials"), (404, "check the bucket and the path")])
def test_a_refusal_is_an_error_at_once(served, status, cause):
    server, url = served
    server.fail_tars(itertools.repeat(status))
    with pytest.raises(shardtts.StorageError, match=rf"cannot read {url}/train-.*\.tar: .*{cause}"):
        shardtts.Dataset(url, fields=[])[0]
    assert len(server.tar_requests()) == (2 if url.startswith("s3") else 1)  # There, s3fs confirms a refusal.


@pytest.mark.parametrize("status", [403, 404, 503])
def test_credentials_in_a_url_are_used_and_never_shown(copy, own_node, status):
    with FaultyServer(copy) as server:
        url = server.endpoint.replace("//", "//me:secret@") + "/bucket?token=secret"
        data = shardtts.Dataset(url, storage=StorageOptions(retries=0))
        server.fail_tars(itertools.repeat(status))
        with pytest.raises(shardtts.StorageError, match=f"{server.endpoint}/bucket/train-") as caught:
            data[0]
    assert {request.query for request in server.requests} == {"token=secret"}
    assert "secret" not in f"{caught.value} {caught.value.__cause__}"


def test_a_server_that_ignores_range_is_named(packed, own_node):
    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=packed)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            with pytest.raises(shardtts.StorageError, match="the server ignores Range requests"):
                shardtts.Loader(f"http://127.0.0.1:{server.server_port}")
        finally:
            server.shutdown()


def test_http_is_not_written_to(corpus, copy, own_node):
    with FaultyServer(copy) as server, pytest.raises(shardtts.StorageError, match="HTTP is read-only"):
        pack(corpus, f"{server.endpoint}/bucket")


def cut_between_members(out):
    offset = int(Packed(out).table["audio.offset"][3])
    os.truncate(tar_paths(out)[0], offset - 512)
    return "lies beyond the end of the file"


def flip_one_byte(out):
    flip_byte(tar_paths(out)[0], int(Packed(out).table["audio.offset"][3]) + 999)
    return "fails its checksum"


@pytest.mark.parametrize("damage", [cut_between_members, flip_one_byte])
def test_damage_that_stays_names_the_shard_and_the_id(served, copy, damage):
    cause, victim = damage(copy), shardtts.Dataset(copy).ids[3]
    for url in (copy, served[1]):
        with pytest.raises(
            shardtts.DamageError, match=f"{tar_paths(copy)[0].name} is damaged: the audio of '{victim}' {cause}"
        ):
            shardtts.Dataset(url)[victim]


@pytest.mark.parametrize("num_workers", [0, 1])
def test_a_shard_swapped_in_mid_epoch_never_gives_a_wrong_tensor(packed, copy, num_workers):
    options = {**OPTIONS, "max_seconds": 2, "num_workers": num_workers}
    running, expected = iter(shardtts.Loader(copy, **options)), iter(shardtts.Loader(packed, **options))
    next(running), next(expected)
    os.replace(shutil.copy(tar_paths(copy)[1], copy / "other"), tar_paths(copy)[0])
    with pytest.raises(shardtts.DamageError, match=f"{tar_paths(copy)[0].name} is damaged"):  # noqa: PT012
        for ours, theirs in zip(running, expected, strict=True):
            assert digest([ours]) == digest([theirs])


@pytest.mark.parametrize("batch_size", [1, 5])
def test_skipping_shrinks_a_batch_is_counted_and_removes_no_step(packed, copy, batch_size):
    flip_one_byte(copy)
    victim = shardtts.Dataset(copy).ids[3]
    loader = shardtts.Loader(copy, batch_size=batch_size, skip_damaged=True)
    with pytest.warns(UserWarning, match=f"skipped an utterance: .*'{victim}'"):
        batches = list(loader)
    whole = list(shardtts.Loader(packed, batch_size=batch_size))
    assert batch_ids(batches) == [[name for name in ids if name != victim] for ids in batch_ids(whole)]
    assert all(batch.keys() == whole[0].keys() and len(batch["audio"]) == len(batch["id"]) for batch in batches)
    assert loader.stats.skipped == 1


def test_an_epoch_moves_little_more_than_the_dataset_in_few_requests(tmp_path, own_node):
    seconds = np.random.default_rng(0).uniform(1.1, 10.1, 1500)
    out = pack_lengths(tmp_path, seconds, fields=["audio", "mel", "mulaw"], shards=2)
    with FaultyServer(out) as server:
        loader = shardtts.Loader(f"{server.endpoint}/bucket")
        assert len(all_ids(loader)) == 1500
    assert sum(request.size for request in server.requests) <= 1.1 * sum(path.stat().st_size for path in tar_paths(out))
    assert loader.stats.requests == len(server.tar_requests()) <= 10 * len(loader)
    assert loader.stats.bytes_read == sum(request.size for request in server.tar_requests())


@pytest.mark.parametrize("kept_by", ["filter", "weights"])
def test_small_utterances_that_an_epoch_leaves_out_are_read_over(tmp_path, own_node, kept_by):
    random = np.random.default_rng(0)
    out = pack_lengths(tmp_path, random.uniform(1, 2, 400), speaker=random.choice(["ana", "ben"], 400).tolist())
    half = {
        "filter": {"filters": shardtts.Filter(speakers=["ana"])},
        "weights": {"weights": shardtts.Balance("speaker", multipliers={"ben": 1e-6})},
    }[kept_by]
    with FaultyServer(out) as server:
        whole, halved = (
            shardtts.Loader(f"{server.endpoint}/bucket", fields=["audio"], **given) for given in ({}, half)
        )
        assert len(all_ids(whole)) == 400
        assert len(set(all_ids(halved))) == pytest.approx(200, abs=20)
    assert halved.stats.requests / halved.stats.utterances <= 2 * whole.stats.requests / 400
    assert halved.stats.bytes_read / halved.stats.utterances <= 2.2 * whole.stats.bytes_read / 400


def test_large_utterances_that_are_left_out_are_not_read(tmp_path, own_node):
    out = pack_lengths(tmp_path, np.linspace(40, 41, 12))
    loader = shardtts.Loader(out, fields=["audio"], run_seconds=500, filters=shardtts.Filter(ids=["u2", "u4", "u6"]))
    [batch] = loader
    assert loader.stats.bytes_read == 2 * int(batch["audio_lengths"].sum()) + 3 * 44


def test_length_and_resume_fetch_nothing_that_is_not_needed(served):
    server, url = served
    loader = shardtts.Loader(url, max_seconds=5)
    assert (len(loader) > 5, server.tar_requests()) == (True, [])
    states = [loader.state_dict() for _ in loader]
    whole_epoch, server.requests = server.tar_requests(), []
    loader.load_state_dict(states[4])
    before = loader.stats.requests
    rest = list(loader)
    assert len(rest) == len(loader) - 5
    assert set(server.tar_requests()) < set(whole_epoch)
    assert len(server.tar_requests()) == loader.stats.requests - before
    audio_bytes = sum(2 * int(batch["audio_lengths"].sum()) for batch in rest)
    assert sum(request.size for request in server.tar_requests()) < 4 * audio_bytes


@pytest.mark.parametrize(("read_ahead_bytes", "batches_fetched"), [(0, 4), (10 * 2044, 8), (1 << 30, 15)])
def test_requests_overlap_and_read_ahead_is_bounded_in_bytes(tmp_path, own_node, read_ahead_bytes, batches_fetched):
    with FaultyServer(pack_lengths(tmp_path, np.ones(80))) as server:
        options = {"batch_size": 2, "run_seconds": 0, "storage": StorageOptions(read_ahead_bytes=read_ahead_bytes)}
        loader = shardtts.Loader(f"{server.endpoint}/bucket", fields=["audio"], **options)
        enough = threading.Event()

        def hold_until_all_have_asked(request):
            if sum(held.size // 2044 for held in server.tar_requests()) >= 2 * batches_fetched:
                enough.set()
            return None if not request.name.endswith(".tar") or enough.wait(20) else 403

        server.fault = hold_until_all_have_asked
        running = iter(loader)
        next(running)
        running.close()
    assert sum(request.size // 2044 for request in server.tar_requests()) == 2 * batches_fetched


def test_the_ranks_of_a_node_fetch_manifest_and_table_once_yet_see_a_new_pack(served, corpus, copy):
    server, url = served
    script = f"import shardtts; print(len(shardtts.Dataset({url!r}).ids))"
    ranks = [threading.Thread(target=lambda: outputs.append(python("-c", script).stdout)) for _ in range(3)]
    outputs = []
    for step in (threading.Thread.start, threading.Thread.join):
        for rank in ranks:
            step(rank)
    downloads = [request for request in server.requests if request.method == "GET"]
    assert outputs == ["60\n"] * 3
    assert len(downloads) == len(set(downloads)) > 2
    pack(corpus, copy, fields=["audio"])
    assert shardtts.Dataset(url).fields == ["audio"]


def test_a_damaged_download_on_the_node_is_fetched_again(served, own_node):
    expected = shardtts.Dataset(served[1]).ids
    for path in own_node.glob("shardtts-*/*"):
        path.write_bytes(b"half")
    assert shardtts.Dataset(served[1]).ids == expected
