"""The report on millions of utterances that are all duplicates: python -m benchmarks.report [--rows 3_000_000]"""

import tempfile
from pathlib import Path

import fire

from benchmarks.measure import run_module
from benchmarks.scale import synthetic_dataset


def main(rows: int = 3_000_000) -> None:
    for count in (rows // 100, rows):
        with tempfile.TemporaryDirectory() as name:
            synthetic_dataset(Path(name), count)
            run = run_module("shardtts", "report", Path(name, "out"), page := Path(name, "report.html"))
            size = page.stat().st_size / 1000
            print(f"{count:>10,} rows {run.seconds:6.1f} s, {run.main_megabytes:5.0f} MB of memory, page {size:.0f} kB")


if __name__ == "__main__":
    fire.Fire(main)
