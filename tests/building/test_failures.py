"""Builds that are killed, starved or broken, as real processes."""

import os
import resource
import signal
import subprocess
import sys
import time

import psutil
import pytest

import shardtts
from tests.corpora import cli, manifest, pack, snapshot, tar_bytes

# A field that misbehaves on one utterance, in the way that the environment says.
MISHAP_MODULE = """
import os, pathlib, signal, time
import shardtts

@shardtts.register_field("size")
class Size(shardtts.Field):
    def compute(self, id, audio):
        if id == os.environ.get("VICTIM"):
            match os.environ["MISHAP"]:
                case "hang":
                    pathlib.Path("hanging").touch()
                    time.sleep(100)
                case "die":
                    os.kill(os.getpid(), signal.SIGKILL)
                case "bug":
                    raise OSError("a bug in the field")
        return len(audio)
"""


@pytest.fixture
def command(corpus, tmp_path, monkeypatch):
    """Arguments of a pack into five shards, less OUT, for the current folder."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mishap.py").write_text(MISHAP_MODULE)
    (tmp_path / "recipe.toml").write_text(
        'base = "coqui_vits"\nimports = ["mishap"]\nfields = ["audio", "mel", "size"]'
    )
    return [
        "pack",
        str(corpus),
        "--recipe",
        "recipe.toml",
        "--val",
        "0",
        "--shard_hours",
        str(15 / 3600),
        "--workers",
        "2",
    ]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_over(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.slow
def test_stopped_in_the_third_shard_of_five_then_run_again(command, tmp_path, stop):
    assert cli(*command, "clean").returncode == 0
    sizes = [shard["utterances"] for shard in manifest(tmp_path / "clean")["shards"]]
    assert len(sizes) == 5
    victim = shardtts.Dataset("clean").ids[sizes[0] + sizes[1]]
    out = tmp_path / "out"

    with subprocess.Popen(
        [sys.executable, "-m", "shardtts", *command, "out"],
        env={**os.environ, "VICTIM": victim, "MISHAP": "hang"},
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background job inherits it ignored.
    ) as build:
        wait_until(lambda: (tmp_path / "hanging").exists() and len(list(out.glob("*.idx"))) == 2)
        children = psutil.Process(build.pid).children()
        build.send_signal(stop)
        errors = build.communicate(timeout=60)[1]
    wait_until(lambda: all(map(is_over, children)))
    if stop == signal.SIGINT:
        assert (build.returncode, errors) == (130, "interrupted; finished work is kept\n")
    assert not (out / "manifest.json").exists()
    finished = {path: path.stat().st_ino for path in out.glob("*.tar")}

    assert f"mel x {sum(sizes[2:])}," in cli(*command, "out").stdout
    assert {path: path.stat().st_ino for path in finished} == finished
    assert tar_bytes(out) == tar_bytes(tmp_path / "clean")
    assert sorted(os.listdir(out)) == sorted(os.listdir("clean"))


def test_a_dead_worker_is_an_error_and_the_earlier_dataset_still_opens(command, corpus, tmp_path):
    pack(corpus, "out", fields=["audio"])
    result = cli(*command, "out", env={**os.environ, "VICTIM": "u030", "MISHAP": "die"})
    assert result.returncode == 1
    assert result.stderr.startswith("error: a worker process died")
    assert len(list(shardtts.Dataset("out"))) == 60


def test_a_bug_is_never_counted_as_a_bad_utterance(command, tmp_path):
    result = cli(*command, "out", "--max_rejected", "1", env={**os.environ, "VICTIM": "u030", "MISHAP": "bug"})
    assert result.returncode == 1
    for expected in ("Traceback", "mishap.py", "OSError: a bug in the field", "the utterance 'u030'"):
        assert expected in result.stderr
    assert not (tmp_path / "out/manifest.json").exists()


@pytest.mark.parametrize("max_file_bytes", [50_000, 3_000_000], ids=["in a worker", "in the assembly"])
def test_no_room_to_write_is_one_line_and_harms_nothing(corpus, tmp_path, max_file_bytes):
    pack(corpus, tmp_path, fields=["tokens"])
    before = snapshot(tmp_path)
    result = cli(
        *("pack", corpus, tmp_path, "--recipe", "coqui_vits", "--val", "0"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_bytes, max_file_bytes)),
    )
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].startswith(f"error: cannot write {tmp_path}")
    assert "Traceback" not in result.stderr
    assert snapshot(tmp_path) == before
