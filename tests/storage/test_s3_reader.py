"""Reads that bypass s3fs go where it would, as whom it would, and leave every surprise to it."""

import json
import re
import ssl
import subprocess
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock

import pytest

import shardtts
from shardtts import StorageOptions
from shardtts.storage import Range, open_store, s3_reader

DATA = bytes(range(256))


class Bucket(BaseHTTPRequestHandler):
    """Every file holds `DATA`. The server's `refusal(headers)` gives None, or a status and an error's XML."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        self.server.seen.append({"path": self.path, **{name.lower(): value for name, value in self.headers.items()}})
        first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
        status, body = self.server.refusal(self.headers) or (206, DATA[first : last + 1])
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def server(use_s3):
    with ThreadingHTTPServer(("127.0.0.1", 0), Bucket) as server:
        server.seen, server.refusal = [], lambda headers: None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        use_s3(f"http://127.0.0.1:{server.server_port}")
        yield server
        server.shutdown()


def read_thrice(store):
    for number in range(3):
        assert store.read_ranges([Range(f"file {number}", number, 9)]) == [DATA[number : number + 9]]


def through_s3fs(server):
    return ["amz-sdk-invocation-id" in request for request in server.seen]


def header(server, name):
    return [request.get(name, "") for request in server.seen]


def test_later_reads_are_made_like_the_first(server):
    client = {"key": "mine", "secret": "s", "token": "for now", "requester_pays": True}
    client["client_kwargs"] = {"region_name": "eu-north-1"}
    client["config_kwargs"] = {"proxies": {"http": f"http://127.0.0.1:{server.server_port}"}}  # It is its own proxy.
    read_thrice(open_store("s3://bucket/a+b", StorageOptions(client=client)))
    assert through_s3fs(server) == [True, False, False]
    for number, request in enumerate(server.seen):
        assert request["path"] == f"http://127.0.0.1:{server.server_port}/bucket/a%2Bb/file%20{number}"
        assert re.match(r"AWS4-HMAC-SHA256 Credential=mine/\d+/eu-north-1/s3/", request["authorization"])
        assert (request["x-amz-security-token"], request["x-amz-request-payer"]) == ("for now", "requester")


def test_anonymous_reads_stay_anonymous(server):
    read_thrice(open_store("s3://bucket", StorageOptions(client={"anon": True})))
    assert (through_s3fs(server), header(server, "authorization")) == ([True, False, False], [""] * 3)


def test_a_redirect_to_another_region_is_followed_once(server):
    moved = 400, b"<Error><Code>AuthorizationHeaderMalformed</Code><Region>eu-west-3</Region></Error>"
    server.refusal = lambda headers: None if "/eu-west-3/" in headers["Authorization"] else moved
    read_thrice(open_store("s3://bucket"))
    assert through_s3fs(server) == [True, True, False, False]


@pytest.mark.parametrize("old_key_is_refused", [False, True])
def test_renewed_credentials_are_taken_up(tmp_path, server, monkeypatch, old_key_is_refused):
    def issue(key):  # It expires so soon that botocore asks for another at every request.
        soon = (datetime.now(UTC) + timedelta(minutes=5)).isoformat()
        keys = {"Version": 1, "AccessKeyId": key, "SecretAccessKey": "s", "SessionToken": key, "Expiration": soon}
        (tmp_path / "keys.json").write_text(json.dumps(keys))

    (tmp_path / "config").write_text(f"[default]\ncredential_process = cat {tmp_path}/keys.json\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "none"))
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    if not old_key_is_refused:
        monkeypatch.setattr(s3_reader, "_RENEW_SECONDS", 0)
    store = open_store("s3://bucket", StorageOptions(retries=0))
    issue("old")
    read_thrice(store)
    issue("new")
    expired = 400, b"<Error><Code>ExpiredToken</Code></Error>"
    server.refusal = lambda headers: expired if headers["X-Amz-Security-Token"] == "old" else None
    read_thrice(store)
    assert header(server, "x-amz-security-token") == ["old"] * (3 + old_key_is_refused) + ["new"] * 3


def test_a_private_certificate_is_trusted_only_where_it_is_named(tmp_path, server, use_s3, monkeypatch):
    def serve_securely(connection, address):
        with connection:
            Bucket(connection, address, server)

    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    command = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test"]
    command += ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*command, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server.finish_request = lambda plain, address: serve_securely(context.wrap_socket(plain, server_side=True), address)
    server.handle_error = lambda *request: None  # The first client hangs up.
    use_s3(endpoint := f"https://127.0.0.1:{server.server_port}")
    with pytest.raises(shardtts.StorageError, match="certificate is not trusted"):
        read_thrice(open_store("s3://bucket"))
    with pytest.raises(shardtts.StorageError, match="certificate is not trusted"):
        open_store(endpoint).read("file")
    read_thrice(open_store("s3://bucket", StorageOptions(client={"client_kwargs": {"verify": str(certificate)}})))
    monkeypatch.setenv("AWS_CA_BUNDLE", str(certificate))
    use_s3(endpoint)
    read_thrice(open_store("s3://bucket"))
    assert through_s3fs(server) == [True, False, False] * 2


def test_a_real_server_accepts_the_signatures(s3_url):
    store = open_store(s3_url)
    names = ["plain", "a b+c", "é~%41"]
    for name in names:
        store.create(name, DATA)
    store.read_ranges([Range("plain", 0, 1)])
    with mock.patch("s3fs.S3FileSystem._cat_file", side_effect=ValueError("s3fs was asked")):
        assert store.read_ranges([Range(name, 250, 9) for name in names]) == [DATA[250:]] * 3
