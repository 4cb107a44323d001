"""Packing audio, mels and tokens, beside a plain script: python -m benchmarks.pack [--hours 12] [--repeats 5]"""

import shutil
import statistics
import tempfile
from pathlib import Path

import fire

from benchmarks.corpus import grow_corpus
from benchmarks.measure import Measurement, run_module
from shardtts.build.pool import available_cores


def main(hours: float = 12, repeats: int = 5) -> None:
    cores = available_cores()
    with tempfile.TemporaryDirectory() as folder:
        corpus, out = Path(folder, "corpus"), Path(folder, "out")
        print(f"{grow_corpus(corpus, hours)}; {cores} cores; median of {repeats} (fastest to slowest)")
        ours = ("shardtts.pack", corpus, out, "--recipe", "coqui_vits", "--fields", "audio,mel,tokens")
        results: dict[str, list[Measurement]] = {"plain script": [], "shardtts": [], "shardtts, run again": []}
        for _ in range(repeats):
            results["plain script"].append(run_module("benchmarks.plain_pack", corpus, out, cores))
            shutil.rmtree(out)
            results["shardtts"].append(run_module(*ours))
            results["shardtts, run again"].append(run_module(*ours))
            shutil.rmtree(out)
    medians = {name: statistics.median(run.seconds for run in runs) for name, runs in results.items()}
    for name, runs in results.items():
        seconds = [run.seconds for run in runs]
        print(
            f"{name:<20} {medians[name]:6.2f} s ({min(seconds):.2f} to {max(seconds):.2f})"
            f"  main process {max(run.main_megabytes for run in runs):4.0f} MB"
            f"  largest worker {max(run.worker_megabytes for run in runs):4.0f} MB"
        )
    print(f"shardtts packs {medians['plain script'] / medians['shardtts']:.2f} times as fast as the plain script")


if __name__ == "__main__":
    fire.Fire(main)
