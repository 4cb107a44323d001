"""Each kind of export, and the same again after one edit: python -m benchmarks.exports [--hours 1]"""

import shutil
import tempfile
from pathlib import Path

import fire

import shardtts
from benchmarks.corpus import grow_corpus
from benchmarks.measure import run_module
from shardtts.exporting.writers import WRITERS


def main(hours: float = 1, kinds: tuple[str, ...] = tuple(kind for kind in WRITERS if kind != "natspeech")) -> None:
    with tempfile.TemporaryDirectory() as name:
        corpus, dataset, out = (Path(name) / part for part in ("corpus", "dataset", "out"))
        print(grow_corpus(corpus, hours))
        shardtts.pack_corpus(corpus, dataset, fields=["audio"])
        edited = shardtts.Dataset(dataset, "train").ids[0]
        for kind in kinds:
            first = run_module("shardtts", "export", kind, dataset, out)
            shardtts.edit(dataset, [{"id": edited, "text": f"Corrected for {kind}."}])
            again = run_module("shardtts", "export", kind, dataset, out)
            memory = f"{first.main_megabytes:4.0f} MB, and {first.worker_megabytes:4.0f} MB in a worker"
            print(f"  {kind:<12} {first.seconds:5.1f} s, again {again.seconds:5.1f} s; {memory}", flush=True)
            shutil.rmtree(out)


if __name__ == "__main__":
    fire.Fire(main)
