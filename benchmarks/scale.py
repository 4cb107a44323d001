"""A rank on 50 million utterances, and the coordinator on millions: python -m benchmarks.scale [--rows 50_000_000]"""

import functools
import json
import shutil
import tempfile
import time
from pathlib import Path

import fire
import msgspec
import numpy as np
import soundfile

import shardtts
from benchmarks.corpus import CHARACTERS_PER_SECOND, SAMPLE_RATE, ljspeech_durations
from benchmarks.measure import RELEASE, own_megabytes, run_function, run_module, unpack_release, watching_own_memory
from benchmarks.sequences import CODEBOOKS, CODES, FRAME_RATE, MAX_TOKENS, PLAIN, PROMPTED
from shardtts.format import names
from shardtts.format.manifest import Shard, Split
from shardtts.format.manifest_file import read_manifest
from shardtts.format.table import Column, Table, write_table
from shardtts.storage import open_store

WORLD_SIZE = 512
LOADERS = {
    "by seconds": {"fields": ["audio", "mel", "tokens"]},
    "packed": {"collate": PLAIN, "max_tokens": MAX_TOKENS, "packing": True},
    "prompted": {"collate": PROMPTED, "max_tokens": MAX_TOKENS, "packing": True, "prompts": shardtts.Prompts()},
}
_SPEAKERS = 100_000
_SHARD_ROWS = 2200  # 4 h.
TINY_RATE, TINY_SECONDS = 8000, 0.125
TINY_SHARDS = f"--shard_hours={_SHARD_ROWS * TINY_SECONDS / 3600}"
APPENDED_ROWS = 10_000
_MOST_ROWS_TO_COMPARE = 1_000_000  # The release takes a gigabyte for each million.


def synthetic_dataset(folder: Path, rows: int) -> None:
    """A real manifest and table of that many rows. Every row's members are those of one real, tiny utterance."""
    soundfile.write(folder / "clip.wav", np.full(SAMPLE_RATE // 4, 0.1), SAMPLE_RATE)
    clip = shardtts.Utterance(id="clip", audio=folder / "clip.wav", text="Hi.", codes=np.zeros((CODEBOOKS, 3), int))
    fields = ["audio", "mel", "tokens", "codes"]
    shardtts.pack_corpus([clip], out := folder / "out", "coqui_vits", fields=fields, overrides=CODES, workers=0)
    manifest = read_manifest(store := open_store(out))
    one, count = Table(store, manifest.table), rows // _SHARD_ROWS
    lengths = np.random.default_rng(0).choice(
        (ljspeech_durations() * SAMPLE_RATE).astype(np.uint32), (count, _SHARD_ROWS)
    )
    lengths += np.random.default_rng(1).integers(256, size=lengths.shape, dtype=np.uint32)
    lengths.sort(axis=1)
    columns = {name: np.repeat(one[name], lengths.size) for name in one.column_names if not name.startswith("id.")}
    columns |= {"num_samples": lengths.ravel(), "id.utf8": np.full(16 * lengths.size, ord("x"), np.uint8)}
    columns["id.ends"] = 16 * np.arange(1, lengths.size + 1, dtype=np.uint64)
    for name, per_second in {"codes.length": FRAME_RATE, "tokens.length": CHARACTERS_PER_SECOND}.items():
        columns[name] = (lengths.ravel() * (per_second / SAMPLE_RATE)).astype(columns[name].dtype)
    columns["speaker"] = np.random.default_rng(2).integers(_SPEAKERS, size=lengths.size, dtype=np.uint32)
    table = write_table(out / "table", {name: Column.of(values) for name, values in columns.items()}, None)
    (out / "table").rename(out / table.path)
    real = manifest.shards[0]
    shards = []
    for number, samples in enumerate(lengths.sum(axis=1).tolist()):
        (out / (path := names.tar_name(None, "train", number, "0" * 16))).symlink_to(real.path)
        shards.append(Shard(path, real.bytes, _SHARD_ROWS, samples, "train"))
    speakers = {str(number): number for number in range(_SPEAKERS)}
    grown = msgspec.structs.replace(
        manifest, table=table, shards=shards, splits=Split.totals(shards), speakers=speakers
    )
    (out / names.MANIFEST).write_bytes(grown.to_bytes())


def one_rank(dataset: str, kind: str) -> None:
    make_loader, before = shardtts.Loader, own_megabytes()
    with watching_own_memory() as peak:
        started = time.perf_counter()
        loader = make_loader(dataset, rank=7, world_size=WORLD_SIZE, **LOADERS[kind])
        print(f"  open and plan {len(loader):,} steps  {time.perf_counter() - started:5.1f} s")
        next(iter(loader))
        print(f"  to the first batch         {time.perf_counter() - started:5.1f} s")
        started = time.perf_counter()
        next(iter(loader))
        print(f"  to the next epoch's        {time.perf_counter() - started:5.1f} s")
    print(f"  own memory at the peak     {peak() - before:5.0f} MB")


def write_noise(folder: Path, rows: int) -> None:
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, rows + APPENDED_ROWS + TINY_RATE)
    soundfile.write(folder / "noise.wav", noise, TINY_RATE)


def write_listing(path: Path, numbers: range) -> Path:
    """Each row is another stretch of one recording, so that no two have the same audio."""
    with open(path, "w") as file:
        for number in numbers:
            speaker = number % 5000
            row = {"id": f"speaker{speaker}-{number:09d}", "speaker": str(speaker), "text": f"{number} " + "word " * 20}
            segment = {"audio": "noise.wav", "offset": number / TINY_RATE, "duration": TINY_SECONDS}
            print(json.dumps(row | segment), file=file)
    return path


def coordinator(folder: Path, rows: int, homes: dict[str, dict[str, Path]]) -> None:
    """The clips are tiny, so that what is measured is the cost of a row."""
    write_noise(folder, rows)
    listing = write_listing(folder / "listing.jsonl", range(rows))
    more = write_listing(folder / "more.jsonl", range(rows, rows + APPENDED_ROWS))
    out = folder / "packed"
    pack = ["shardtts.pack", listing, out, TINY_SHARDS, "--fields=audio", f"--audio.sample_rate={TINY_RATE}"]
    for name, home in homes.items():
        measure = functools.partial(_measure, f"{rows:>9,} rows, {name:<16}", home)
        measure("pack", *pack)
        if rows <= _MOST_ROWS_TO_COMPARE:
            shutil.rmtree(out / names.VERSIONS, ignore_errors=True)  # As the parts of a job array leave it.
            for path in (out / names.MANIFEST, *out.glob("table-*")):
                path.unlink()
            measure("listing and commit alone", *pack)
        measure(f"append {APPENDED_ROWS:,} rows", "shardtts.pack", more, out, TINY_SHARDS, "--append")
        shutil.rmtree(out)


def _measure(contender: str, home: dict[str, Path], label: str, *command: object) -> None:
    run = run_module(*command, **home)
    print(f"  {contender} {label:<25} {run.seconds:6.1f} s {run.main_megabytes:5.0f} MB", flush=True)


def main(rows: int = 50_000_000, listed: tuple[int, ...] = (1_000_000, 5_000_000)) -> None:
    with tempfile.TemporaryDirectory() as name:
        synthetic_dataset(Path(name), rows)
        for kind in LOADERS:
            print(f"One of {WORLD_SIZE} ranks on {rows:,} utterances, {kind}")
            print(run_function(one_rank, Path(name, "out"), kind).output, end="")
    with tempfile.TemporaryDirectory() as name:
        print("The coordinator: its time and its peak memory")
        release = {f"release {RELEASE}": {"home": unpack_release(Path(name))}}
        for count in listed:
            coordinator(Path(name), count, {"shardtts": {}} | (release if count <= _MOST_ROWS_TO_COMPARE else {}))


if __name__ == "__main__":
    fire.Fire(main)
