"""How much of a remote corpus a job array reads: `python -m benchmarks.remote`.

The corpus is MP3, in tars like Emilia's and in Parquet like Hugging Face's, behind an HTTP server on loopback.
A pass is the bytes served over the corpus's bytes.
"""

import contextlib
import io
import itertools
import json
import os
import tarfile
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fire
import pyarrow
import pyarrow.parquet
import soundfile

from benchmarks.corpus import grow_corpus
from benchmarks.measure import RELEASE, run_module, unpack_release
from tests.servers import FaultyServer

_PARTS, _SHARDS, _FILES = 4, 12, 8
_ROW_GROUP_ROWS = 25  # Hugging Face's have 100 rows, and a shard of four hours has 20 of those.
_ENCODED_HOURS = 0.1  # They are repeated under other ids, as encoding would take longer than all the rest.
CLIPS_PER_HOUR, _CLIPS_PER_SPEAKER = 550, 50

Clip = tuple[dict[str, str], bytes]


def main(hours: float = 3, with_release: bool = True) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        clips = mp3_clips(folder / "wav", round(hours * CLIPS_PER_HOUR))
        homes = {"shardtts": {}} | ({f"release {RELEASE}": {"home": unpack_release(folder)}} if with_release else {})
        for suffix, write in {"tar": write_tar, "parquet": write_parquet}.items():
            (corpus := folder / suffix).mkdir()
            for number in range(_FILES):
                start, end = (len(clips) * each // _FILES for each in (number, number + 1))
                write(corpus / f"EN-{number}.{suffix}", clips[start:end])
            print(f"{len(clips):,} clips in {_FILES} .{suffix} files, {_bytes_in(corpus) / 1e6:.0f} MB")
            for label, home in homes.items():
                _compare(corpus, hours, label, home)


def mp3_clips(folder: Path, count: int) -> list[Clip]:
    grow_corpus(folder, _ENCODED_HOURS)
    encoded = []
    for line in (folder / "metadata.csv").read_text(encoding="utf-8").splitlines():
        name, text, _ = line.split("|")
        soundfile.write(mp3 := io.BytesIO(), *soundfile.read(folder / f"wavs/{name}.wav"), format="MP3")
        encoded.append((text, mp3.getvalue()))
    return [
        ({"id": f"EN_{number:06d}", "text": text, "speaker": f"S{number // _CLIPS_PER_SPEAKER}"}, audio)
        for number, (text, audio) in zip(range(count), itertools.cycle(encoded))
    ]


def write_tar(path: Path, clips: list[Clip]) -> None:
    with tarfile.open(path, "w") as tar:
        for row, audio in clips:
            for suffix, data in {"json": json.dumps(row).encode(), "mp3": audio}.items():
                member = tarfile.TarInfo(f"{row['id']}.{suffix}")
                member.size = len(data)
                tar.addfile(member, io.BytesIO(data))


def write_parquet(path: Path, clips: list[Clip]) -> None:
    rows = [row | {"audio": {"bytes": audio, "path": f"{row['id']}.mp3"}} for row, audio in clips]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path, row_group_size=_ROW_GROUP_ROWS)


def _compare(corpus: Path, hours: float, label: str, home: dict[str, Path]) -> None:
    with FaultyServer(corpus) as server, tempfile.TemporaryDirectory() as name:
        url = f"{server.endpoint}/bucket/EN-{{0..{_FILES - 1}}}.{corpus.name}"

        def pack(out: Path, *flags: str) -> None:
            # Tokens alone are stored, so that the scratch space is what reading takes. Every clip is still decoded.
            settings = ["--fields", "tokens", "--shard_hours", hours / _SHARDS, "--workers", 0]
            run_module("shardtts.pack", url, out, *settings, *flags, **home)

        def job_array(out: Path, at_a_time: int) -> None:
            with ThreadPoolExecutor(at_a_time) as threads:
                list(threads.map(lambda part: pack(out, "--part", f"{part}/{_PARTS}"), range(_PARTS)))
            pack(out)

        jobs: dict[str, Callable[[], None]] = {
            f"{_PARTS} parts in turn and the last run": lambda: job_array(Path(name, "in turn"), 1),
            f"{_PARTS} parts at once and the last run": lambda: job_array(Path(name, "at once"), _PARTS),
            "an unchanged rerun": lambda: pack(Path(name, "at once")),
        }
        for job, run in jobs.items():
            server.requests.clear()
            with _watching_scratch(Path(name)) as peak_bytes:
                run()
            served = sum(max(request.size, 0) for request in server.requests if request.method == "GET")
            print(
                f"  {label:<16} {job:<33} {served / _bytes_in(corpus):5.2f} passes  "
                f"{len(server.requests):6,} requests  {peak_bytes() / 1e6:4.0f} MB of scratch",
                flush=True,
            )


def _bytes_in(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                total += os.path.getsize(os.path.join(parent, name))
    return total


@contextlib.contextmanager
def _watching_scratch(datasets: Path) -> Iterator[Callable[[], int]]:
    """Gives a function for the most that the scratch folders have held together."""
    seen, stop = [0], threading.Event()

    def watch() -> None:
        while not stop.wait(0.1):
            with contextlib.suppress(FileNotFoundError):
                seen.append(sum(map(_bytes_in, datasets.glob("*/.shardtts-scratch-*"))))

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield lambda: max(seen)
    finally:
        stop.set()
        watcher.join()


if __name__ == "__main__":
    fire.Fire(main)
