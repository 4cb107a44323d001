"""Writing to an S3 server that stalls, throttles, goes down, or allows too little."""

import email.utils
import itertools
import json
import sys
import time
from collections import Counter

import numpy as np
import pytest

import shardtts
from shardtts import StorageOptions
from shardtts.storage import open_store
from tests.corpora import all_ids, pack, tar_bytes
from tests.in_process import attempt, run
from tests.proxy import FaultyProxy, Refusal
from tests.servers import FaultyServer

DENIED = Refusal(403, "AccessDenied")
THREE_PARTS = 11 << 20


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr("shardtts.storage.s3_upload._PART_BYTES", 5 << 20)  # The least that S3 allows.


def upload(proxy, folder, size, **options):
    content = np.random.default_rng(0).bytes(size)
    (folder / "file").write_bytes(content)
    open_store(proxy.url, StorageOptions(**options)).publish(folder / "file", "file")
    assert open_store(proxy.url).read("file") == content


def parts_sent(proxy):
    return Counter(request.query.get("partNumber") for request in proxy.requests if request.method == "PUT")


def is_second_part(request):
    return request.query.get("partNumber") == "2"


@pytest.mark.parametrize("fault", ["stop reading", Refusal(503), "hang up"], ids=["stall", "slow down", "cut"])
def test_only_the_part_that_failed_is_sent_again(s3_proxy, small_parts, tmp_path, waits, fault):
    s3_proxy.fail_once(fault, is_second_part)
    upload(s3_proxy, tmp_path, THREE_PARTS, timeout_seconds=3 if fault == "stop reading" else 30)
    assert parts_sent(s3_proxy) == {"1": 1, "2": 2, "3": 1}


def test_an_upload_that_always_stalls_is_given_up_on(s3_proxy, tmp_path, waits):
    s3_proxy.fault = lambda request: "stop reading"
    with pytest.raises(shardtts.StorageError, match=r"gave up after 2 attempts: .*no progress for 0\.3 s"):
        upload(s3_proxy, tmp_path, 16 << 20, timeout_seconds=0.3, retries=1)


def test_a_slow_upload_may_take_longer_than_the_time_out(s3_proxy, tmp_path):
    s3_proxy.fault = lambda request: "read slowly"  # For 2.6 s.
    upload(s3_proxy, tmp_path, 16 << 20, timeout_seconds=2.4, retries=0)


def test_an_upload_survives_the_loss_of_its_last_reply(s3_proxy, small_parts, tmp_path, waits):
    s3_proxy.fail_once("lose the reply", lambda request: request.method == "POST" and "uploadId" in request.query)
    upload(s3_proxy, tmp_path, THREE_PARTS)
    assert len(waits) == 1


def test_an_upload_that_fails_leaves_no_parts_behind(s3_proxy, small_parts, tmp_path):
    s3_proxy.fault = lambda request: DENIED if is_second_part(request) else None
    with pytest.raises(shardtts.StorageError, match="that they may write"):
        upload(s3_proxy, tmp_path, THREE_PARTS)
    last = s3_proxy.requests[-1]
    assert (last.method, list(last.query)) == ("DELETE", ["uploadId"])


@pytest.mark.parametrize("scheme", ["http", "s3"])
@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        (lambda: {"Retry-After": 60}, 60),
        (lambda: {"Retry-After": email.utils.formatdate(time.time() + 600, usegmt=True)}, 600),
        (lambda: {"RateLimit": '"resolvers";r=0;t=200'}, 200),
        (lambda: {"Retry-After": 10**9}, 3600),
        (lambda: {"Retry-After": "soon"}, 0.1),
    ],
)
def test_a_wait_that_the_server_asks_for_is_kept(packed, use_s3, waits, caplog, scheme, headers, seconds):
    with FaultyServer(packed) as server, FaultyProxy(server.endpoint) as proxy:
        use_s3(proxy.endpoint)
        proxy.fail_once(Refusal(429, headers=headers()), lambda request: request.name.endswith(".tar"))
        shardtts.Dataset("s3://bucket" if scheme == "s3" else f"{proxy.endpoint}/bucket", fields=[])[0]
    assert waits == [pytest.approx(seconds, rel=0.05, abs=0.05)]
    assert ("429" in caplog.text and "trying again in" in caplog.text) == (seconds > 5)


def test_a_build_rides_out_two_minutes_without_its_store(corpus, s3_proxy, tmp_path, waits):
    faults = itertools.cycle([Refusal(503), "hang up"])
    s3_proxy.fault = lambda request: next(faults) if request.name.endswith(".tar") and sum(waits) < 120 else None
    for out in (s3_proxy.url, tmp_path):
        pack(shardtts.Corpus(corpus, limit=3), out, fields=["audio"])
    assert sum(waits) >= 120
    assert {name: open_store(s3_proxy.url).read(name) for name in tar_bytes(tmp_path)} == tar_bytes(tmp_path)


def test_a_failed_refresh_of_credentials_is_tried_again(packed, use_s3, tmp_path, waits, monkeypatch):
    """They last a minute, so each request refreshes them first."""
    expiry = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 60))
    keys = json.dumps({"Version": 1, "AccessKeyId": "test", "SecretAccessKey": "test", "Expiration": expiry})
    (tmp_path / "keys.sh").write_text(f"rm {tmp_path}/fail 2> /dev/null && exit 1\necho '{keys}'\n")
    (tmp_path / "config").write_text(f"[default]\ncredential_process = sh {tmp_path}/keys.sh\n")
    with FaultyServer(packed) as server:
        use_s3(server.endpoint)
        monkeypatch.delenv("AWS_ACCESS_KEY_ID")
        monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
        monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
        monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "none"))
        data = shardtts.Dataset("s3://bucket", fields=[])
        (tmp_path / "fail").touch()
        assert data[0]["id"] == shardtts.Dataset(packed).ids[0]
    assert len(waits) == 1


def test_keys_that_may_not_delete_are_refused_before_anything_is_written(corpus, s3_proxy):
    s3_proxy.fault = lambda request: DENIED if request.method == "DELETE" else None
    with pytest.raises(shardtts.StorageError, match=r"cannot delete .* that they may delete; a command that writes"):
        pack(corpus, s3_proxy.url)
    assert open_store(s3_proxy.url).entries() == {}


def test_keys_that_may_not_list_can_load_and_are_told_why_they_cannot_write(corpus, s3_proxy):
    pack(shardtts.Corpus(corpus, limit=3), s3_proxy.url, fields=["audio"])
    present = {
        name.rpartition("/")[2] for folder in ("", "versions") for name in open_store(s3_proxy.url).entries(folder)
    }
    # To such keys, S3 answers 403 for a missing file too.
    s3_proxy.fault = lambda request: (
        DENIED if request.method in ("GET", "HEAD") and request.name not in present else None
    )
    assert sorted(all_ids(shardtts.Loader(s3_proxy.url))) == ["u000", "u001", "u002"]
    run(f"info {s3_proxy.url}")
    s3_proxy.requests.clear()
    for command in (f"extract_energy {s3_proxy.url}", f"pack {corpus} {s3_proxy.url}"):
        status, output = attempt(command)
        assert (status, " list" in output) == (1, True), output
    assert parts_sent(s3_proxy) == {}


def test_a_store_that_refuses_checksum_headers_is_told_how_to_do_without(corpus, s3_proxy, monkeypatch):
    def as_google_does(request):
        return Refusal(403, "SignatureDoesNotMatch") if "x-amz-sdk-checksum-algorithm" in request.headers else None

    s3_proxy.fault = as_google_does
    with pytest.raises(shardtts.StorageError, match="set AWS_REQUEST_CHECKSUM_CALCULATION=when_required"):
        pack(corpus, s3_proxy.url, fields=["audio"])
    monkeypatch.setenv("AWS_REQUEST_CHECKSUM_CALCULATION", "when_required")
    sys.modules["s3fs"].S3FileSystem.clear_instance_cache()
    assert pack(corpus, s3_proxy.url, fields=["audio"]).version == 1
