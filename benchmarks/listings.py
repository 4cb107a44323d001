"""Reading and checking long listings, with no audio decoded: python -m benchmarks.listings"""

import json
import os
import resource
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import fire

from benchmarks.measure import run_function
from shardtts.building.plan.intake import take_in

TEXT = "Printing, in the only sense with which we are at present concerned, differs from most arts, number {}."
_FILES_TO_LINK_TO = 100  # A file system limits the links to one.

# For each layout: its files, with their header and each of their rows.
LAYOUTS: dict[str, dict[str, tuple[str, Callable[[int], str]]]] = {
    "ljspeech": {"metadata.csv": ("", lambda n: f"u{n}|{TEXT.format(n)}|{TEXT.format(n)}")},
    "csv": {"metadata.csv": ("file,text,speaker,snr", lambda n: f'wavs/u{n}.wav,"{TEXT.format(n)}",s{n % 500},3.5')},
    "jsonl": {
        "manifest.jsonl": (
            "",
            lambda n: json.dumps({"audio_filepath": f"wavs/u{n}.wav", "text": TEXT.format(n), "speaker": n % 500}),
        )
    },
    "kaldi": {
        "wav.scp": ("", lambda n: f"u{n} wavs/u{n}.wav"),
        "text": ("", lambda n: f"u{n} {TEXT.format(n)}"),
        "utt2spk": ("", lambda n: f"u{n} s{n % 500}"),
    },
}


def main(rows: Sequence[int] = (100_000, 1_000_000)) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        wavs = _make_empty_clips(Path(temporary, "wavs"), max(rows))
        for layout, files in LAYOUTS.items():
            (folder := Path(temporary, layout)).mkdir()
            (folder / "wavs").symlink_to(wavs)
            for count in rows:
                for name, (header, row) in files.items():
                    with open(folder / name, "w", encoding="utf-8") as file:
                        file.write(f"{header}\n")
                        file.writelines(f"{row(number)}\n" for number in range(count))
                figures = run_function(measure, folder, count).output.strip()
                print(f"{layout:<9} {count:>9,} rows  {figures}", flush=True)


def _make_empty_clips(folder: Path, count: int) -> Path:
    """Readers look for each file."""
    folder.mkdir()
    for number in range(count):
        if number < _FILES_TO_LINK_TO:
            (folder / f"u{number}.wav").touch()
        else:
            os.link(f"{folder}/u{number % _FILES_TO_LINK_TO}.wav", f"{folder}/u{number}.wav")
    return folder


def measure(folder: str, count: int) -> None:
    """In a process of its own, whose peak memory is then that of one listing."""
    before, started = _peak_megabytes(), time.process_time()
    with take_in(folder, lambda message: None) as rows:
        assert len(rows.all) == count
    print(f"{time.process_time() - started:5.1f} CPU s  {_peak_megabytes() - before:4.0f} MB")


def _peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


if __name__ == "__main__":
    fire.Fire(main)
