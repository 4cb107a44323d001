"""The review page's server on a large dataset: python -m benchmarks.review [--rows 1000000] [--keep FOLDER]"""

import json
import tempfile
from pathlib import Path

import fire
import numpy as np

import shardtts
from benchmarks.scale import TINY_RATE, TINY_SECONDS, write_noise

_SHARD_ROWS = 2200
_SPEAKERS = 5000
_WORDS_IN_A_TEXT = 17


def pack_many(folder: Path, rows: int) -> Path:
    """Tiny clips with transcripts of about 100 characters, in no order, and three numeric labels."""
    random = np.random.default_rng(0)
    letters = np.array(list("etaoinshrdlucmfwypé"))
    words = np.array(["".join(random.choice(letters, size)) for size in random.integers(2, 9, 20_000)])
    write_noise(folder, rows)
    with open(folder / "listing.jsonl", "w") as file:
        for number in range(rows):
            speaker = number % _SPEAKERS
            row = {"id": f"speaker{speaker}-{number:09d}", "speaker": str(speaker), "audio": "noise.wav"}
            row["text"] = " ".join(words[random.integers(len(words), size=_WORDS_IN_A_TEXT)]).capitalize() + "."
            segment = {"offset": number / TINY_RATE, "duration": TINY_SECONDS}
            labels = dict(zip(("snr", "mos", "level"), random.normal((30, 3, -23), (8, 0.5, 3)).tolist(), strict=True))
            print(json.dumps(row | segment | labels), file=file)
    shardtts.pack_corpus(
        folder / "listing.jsonl",
        folder / "out",
        fields=["audio"],
        overrides={"audio.sample_rate": TINY_RATE},
        shard_hours=_SHARD_ROWS * TINY_SECONDS / 3600,
    )
    return folder / "out"
