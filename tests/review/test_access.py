"""Who gets in, and the command itself."""

import re
import signal
import socket
import stat
import subprocess
import sys
import threading
import webbrowser
from pathlib import Path

import pytest
import requests

from shardtts.review.server import opened_in_browser
from tests.in_process import attempt
from tests.review.served import TOKEN


def test_every_route_needs_the_token(client):
    for rule in client.http.application.url_map.iter_rules():
        path = re.sub("<int:.*?>", "1", rule.rule).replace("<path:filename>", "main.js").replace("<name>", "x")
        for wrong in ("", f"/{TOKEN[:-1]}", f"/{TOKEN}é", f"/x/{TOKEN}"):
            for method in rule.methods:
                response = client.http.open(path.replace(f"/{TOKEN}", wrong), method=method)
                assert response.status_code == 403
                assert "Location" not in response.headers


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "127.0.0.1:8000", "Origin": "http://127.0.0.1:8000"}, 200),
        ({"Host": "localhost:9123", "Origin": "http://localhost:9123"}, 200),  # A tunnel.
        ({"Host": "[::1]:8000"}, 200),
        ({"Host": "other.example:8000", "Origin": "http://other.example:8000"}, 403),
        ({"Host": "localhost.other.example"}, 403),
        ({"Host": "localhost:8000", "Origin": "http://localhost:8001"}, 403),
        ({"Host": "localhost:8000", "Origin": "null"}, 403),
    ],
)
def test_the_host_and_the_origin_are_checked(client, headers, status):
    flag = {"id": "a", "key": "remove", "value": True}
    assert client.http.post(f"/{TOKEN}/api/flag", json=flag, headers=headers).status_code == status
    assert client.http.get(f"/{TOKEN}/api/status", headers=headers).status_code == status
    assert client.clip("a")["removed"] is (status == 200)


@pytest.mark.parametrize("body", [b"", b"\xff", b'{"show": "some"}', b'{"ranges": {"seconds": ["a", 1]}}'])
def test_a_request_that_makes_no_sense_is_refused(client, body):
    assert client.http.post(f"/{TOKEN}/api/selections", data=body).status_code == 400


def test_the_browser_is_given_a_private_file_and_not_the_token(monkeypatch):
    given, was_opened = [], threading.Event()
    monkeypatch.setenv("BROWSER", "any")
    monkeypatch.setattr(webbrowser, "open", lambda url: (given.append(url), was_opened.set()))
    with opened_in_browser(f"http://127.0.0.1:1/{TOKEN}/"):
        assert was_opened.wait(30)
        file = Path(given[0].removeprefix("file://"))
        assert (TOKEN in given[0], TOKEN in file.read_text()) == (False, True)
        assert [stat.S_IMODE(path.stat().st_mode) for path in (file, file.parent)] == [0o600, 0o700]
    assert not file.exists()


def test_a_port_that_is_taken_and_a_missing_dataset_are_one_line_each(dataset):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        status, output = attempt(f"review {dataset} --port {taken.getsockname()[1]}")
    assert (status, output.count("\n"), "--port" in output) == (1, 1, True)
    assert attempt(f"review {dataset}/nothing").output.startswith("error: no dataset at")


@pytest.mark.slow
def test_a_killed_server_loses_nothing_and_its_token_ends_with_it(dataset):
    def start():
        command = [sys.executable, "-m", "shardtts", "review", dataset, "--port=0"]
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        return process, next(line for line in process.stdout if line.startswith("open ")).split()[1]

    typed = {"id": "a", "key": "text", "value": "Mended.", "stored": "A red fox."}
    process, first = start()
    try:
        requests.post(f"{first}api/correct", json=typed).raise_for_status()
    finally:
        process.kill()
        process.communicate()
    process, second = start()
    try:
        assert requests.get(f"{second}api/clip?id=a").json()["text"] == "Mended."
        assert requests.get(second.replace(second.split("/")[3], first.split("/")[3])).status_code == 403
    finally:
        process.send_signal(signal.SIGINT)
        output, _ = process.communicate()
    assert "ssh -N -L" in output
    assert "Traceback" not in output
