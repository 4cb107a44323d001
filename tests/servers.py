"""Servers on loopback: one that misbehaves on demand, and two that speak S3."""

import contextlib
import hashlib
import json
import re
import socket
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import urlsplit

_S3_CODES = {403: "AccessDenied", 404: "NoSuchKey", 416: "InvalidRange", 500: "InternalError", 503: "SlowDown"}


class Request(NamedTuple):
    method: str
    name: str
    query: str
    offset: int
    size: int


class LoopbackServer(ThreadingHTTPServer):
    """Serves on a thread while it is entered."""

    request_queue_size = 512

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.endpoint = f"http://127.0.0.1:{self.server_port}"
        self.fault = lambda request: None
        self.has_tags = True
        self.requests = []
        self.stopping = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.stopping.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        """Clients hang up on purpose."""


class QuietHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def reply(self, status, body=b"", headers=None):
        self.send_response_only(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)


class FaultyServer(LoopbackServer):
    """Serves a folder's files at /bucket/, which is enough for both HTTP and S3 readers.

    `fault(request)` returns None, a status, "cut", "stall", "flip" or "ignore range".
    """

    def __init__(self, folder, latency_seconds=0):
        super().__init__(_Handler)
        self.folder = folder
        self.latency_seconds = latency_seconds

    def tar_requests(self):
        return [request for request in self.requests if request.name.endswith(".tar")]

    def fail_tars(self, faults):
        """Answer the next requests for tars with these faults."""
        remaining = iter(faults)
        self.fault = lambda request: next(remaining, None) if request.name.endswith(".tar") else None


class _Handler(QuietHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        path = self.server.folder / url.path.removeprefix("/bucket").lstrip("/")
        size = path.stat().st_size if path.is_file() else 0
        asked = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        start, end = (int(asked[1]), min(int(asked[2]) + 1, size)) if asked else (0, size)
        request = Request(self.command, path.name, url.query, start, end - start)
        self.server.requests.append(request)
        time.sleep(self.server.latency_seconds)
        fault = self.server.fault(request) or (404 if not path.is_file() else 416 if start >= size > 0 else None)
        if isinstance(fault, int):
            body = f"<Error><Code>{_S3_CODES.get(fault, fault)}</Code><Message>No.</Message></Error>".encode()
            self._start(fault, len(body), {})
            self.wfile.write(body if self.command == "GET" else b"")
            return
        if fault == "ignore range":
            asked, start, end = None, 0, size
        headers = {"Content-Range": f"bytes {start}-{end - 1}/{size}"} if asked else {}
        if path.suffix == ".json":
            headers["ETag"] = f'"{hashlib.md5(path.read_bytes()).hexdigest()}"'
        elif self.server.has_tags:
            headers["ETag"] = f'"{path.stat().st_mtime_ns:x}-{size:x}"'
        self._start(206 if asked else 200, end - start, headers)
        if self.command == "GET":
            with open(path, "rb") as file:
                self._send(file, start, end - start, fault)

    do_HEAD = do_GET

    def _start(self, status, size, headers):
        self.send_response(status)
        for name, value in {"Content-Length": size, **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def _send(self, file, start, size, fault):
        if fault == "flip":
            file.seek(start)
            self.wfile.write(bytes([file.read(1)[0] ^ 1]))
            start, size = start + 1, size - 1
        if fault in ("cut", "stall"):
            size, self.close_connection = size * 6 // 10, True
        if size:
            self.connection.sendfile(file, start, size)
        if fault == "stall":
            self.server.stopping.wait(60)


def s3_environment(endpoint):
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def make_bucket(endpoint, name):
    import boto3
    import botocore.config

    config = botocore.config.Config(retries={"max_attempts": 0}, connect_timeout=2, read_timeout=10)
    keys = {"aws_access_key_id": "test", "aws_secret_access_key": "test", "region_name": "us-east-1"}
    client = boto3.client("s3", endpoint_url=endpoint, config=config, **keys)
    with contextlib.suppress(client.exceptions.BucketAlreadyExists, client.exceptions.BucketAlreadyOwnedByYou):
        client.create_bucket(Bucket=name)
    client.put_object(Bucket=name, Key="ready", Body=b"yes")


@contextlib.contextmanager
def moto_server():
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    try:
        make_bucket(endpoint := f"http://127.0.0.1:{server.get_host_and_port()[1]}", "bucket")
        yield endpoint
    finally:
        server.stop()


@contextlib.contextmanager
def seaweedfs_server(program, folder):
    import botocore.exceptions

    identity = {"name": "t", "credentials": [{"accessKey": "test", "secretKey": "test"}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    flags = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    with contextlib.ExitStack() as sockets:
        ports = [sockets.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in flags]
    command = [program, "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
    command += ["-master.volumeSizeLimitMB=1024", "-volume.max=40", "-s3", "-s3.port.iceberg=0"]
    command += [f"-s3.config={folder}/s3.json", *(f"-{flag}={port}" for flag, port in zip(flags, ports, strict=True))]
    endpoint, deadline = f"http://127.0.0.1:{ports[0]}", time.monotonic() + 90
    with open(folder / "log", "wb") as log, subprocess.Popen(command, stdout=log, stderr=log, cwd=folder) as server:
        try:
            while True:
                try:
                    make_bucket(endpoint, "bucket")
                    break
                except (botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError):
                    if server.poll() is not None or time.monotonic() > deadline:
                        raise RuntimeError(f"SeaweedFS did not start:\n{(folder / 'log').read_text()}") from None
                    time.sleep(0.3)
            yield endpoint
        finally:
            server.kill()
