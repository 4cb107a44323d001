"""A rank on 50 million utterances, and the coordinator on a million: python -m benchmarks.scale [--rows 50_000_000]"""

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
from benchmarks.corpus import SAMPLE_RATE, ljspeech_durations
from benchmarks.measure import own_megabytes, run_function, run_module, watching_own_memory
from shardtts.format import names
from shardtts.format.manifest import Shard, Split, read_manifest
from shardtts.format.table import Column, Table, write_table
from shardtts.storage import open_store

WORLD_SIZE = 512
_SHARD_ROWS = 2200  # 4 h.


def synthetic_dataset(folder: Path, rows: int) -> None:
    """A real manifest and table of that many rows. Every row's members are those of one real, tiny utterance."""
    soundfile.write(folder / "clip.wav", np.full(SAMPLE_RATE // 4, 0.1), SAMPLE_RATE)
    clip = shardtts.Utterance(id="clip", audio=folder / "clip.wav", text="Hi.")
    shardtts.pack_corpus([clip], out := folder / "out", "coqui_vits", fields=["audio", "mel", "tokens"], workers=0)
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
    table = write_table(out / "table", {name: Column.of(values) for name, values in columns.items()}, None)
    (out / "table").rename(out / table.path)
    real = manifest.shards[0]
    shards = []
    for number, samples in enumerate(lengths.sum(axis=1).tolist()):
        (out / (path := names.tar_name(None, "train", number, "0" * 16))).symlink_to(real.path)
        shards.append(Shard(path, real.bytes, _SHARD_ROWS, samples, "train"))
    grown = msgspec.structs.replace(manifest, table=table, shards=shards, splits=Split.totals(shards))
    (out / names.MANIFEST).write_bytes(grown.to_bytes())


def one_rank(dataset: str) -> None:
    make_loader, before = shardtts.Loader, own_megabytes()
    with watching_own_memory() as peak:
        started = time.perf_counter()
        loader = make_loader(dataset, fields=["audio", "mel", "tokens"], rank=7, world_size=WORLD_SIZE)
        print(f"  open and plan {len(loader):,} steps  {time.perf_counter() - started:5.1f} s")
        next(iter(loader))
        print(f"  to the first batch         {time.perf_counter() - started:5.1f} s")
        started = time.perf_counter()
        next(iter(loader))
        print(f"  to the next epoch's        {time.perf_counter() - started:5.1f} s")
    print(f"  own memory at the peak     {peak() - before:5.0f} MB")


def coordinator(folder: Path, rows: int) -> None:
    """The clips are tiny, so that what is measured is the cost of a row."""
    soundfile.write(folder / "clip.wav", np.full(1000, 0.1), 8000)
    with open(listing := folder / "listing.jsonl", "w") as file:
        for number in range(rows):
            row = {"id": f"speaker{number % 5000}-{number:09d}", "speaker": str(number % 5000), "audio": "clip.wav"}
            print(json.dumps(row | {"text": f"{number} " + "word " * 20}), file=file)
    command = ["shardtts.pack", listing, folder / "packed", "--fields=audio", "--audio.sample_rate=8000"]
    command += [f"--shard_hours={_SHARD_ROWS / 8 / 3600}", "--limits.min_seconds=0"]
    for label in ("pack", "commit alone"):
        run = run_module(*command)
        print(f"  {rows:>9,} rows, {label:<13} {run.seconds:6.1f} s, coordinator {run.main_megabytes:5.0f} MB")
        (folder / "packed" / names.MANIFEST).unlink()
    shutil.rmtree(folder / "packed")


def main(rows: int = 50_000_000, listed: tuple[int, ...] = (100_000, 1_000_000)) -> None:
    with tempfile.TemporaryDirectory() as name:
        print(f"One of {WORLD_SIZE} ranks on {rows:,} utterances")
        synthetic_dataset(Path(name), rows)
        print(run_function(one_rank, Path(name, "out")).output, end="")
    with tempfile.TemporaryDirectory() as name:
        print("The coordinator")
        for count in listed:
            coordinator(Path(name), count)


if __name__ == "__main__":
    fire.Fire(main)
