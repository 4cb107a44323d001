"""A store that cannot be reached: the user is told what to check, and need not sit out the retries."""

import signal
import socket
import threading
import time

import pytest

import shardtts
from shardtts.storage import open_store, remote
from tests.in_process import attempt
from tests.proxy import FaultyProxy, Refusal
from tests.servers import FaultyServer


@pytest.fixture
def closed_port(use_s3):
    """An endpoint whose port is held, and not listened on."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        use_s3(endpoint := f"http://127.0.0.1:{held.getsockname()[1]}")
        yield endpoint


@pytest.mark.parametrize("scheme", ["http", "s3"])
def test_a_wrong_port_is_named_at_the_first_long_wait(closed_port, waits, caplog, scheme):
    with pytest.raises(shardtts.StorageError, match="gave up after 9 attempts: nothing listens"):
        open_store("s3://bucket" if scheme == "s3" else closed_port).read("file")
    assert "nothing listens at that host and port" in caplog.messages[0]


def test_a_wrong_host_name_is_named(closed_port, waits, monkeypatch):
    def unknown(*arguments):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", unknown)
    with pytest.raises(shardtts.StorageError, match="the host name is not known"):
        open_store(closed_port).read("file")


def test_ctrl_c_ends_the_retries_of_a_commands_threads(packed, tmp_path, own_node):
    def press_ctrl_c_and_refuse(request):
        if not request.name.endswith(".tar"):
            return None
        if first_request.acquire(blocking=False):
            time.sleep(0.5)  # Python does not see a signal that comes just as the main thread starts to wait.
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return Refusal(503, headers={"Retry-After": 3})

    first_request, handler = threading.Lock(), signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with FaultyServer(packed) as server, FaultyProxy(server.endpoint) as proxy:
            proxy.fault = press_ctrl_c_and_refuse
            status, output = attempt(f"copy {proxy.endpoint}/bucket {tmp_path} --storage retries=1")
    finally:
        signal.signal(signal.SIGINT, handler)
        remote.interrupted.clear()
    assert status == 130, output
    tars = [request.name for request in proxy.requests if request.name.endswith(".tar")]
    assert len(tars) == len(set(tars))
