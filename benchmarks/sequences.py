"""Token budgets: their fill, speed, and what prompts cost: python -m benchmarks.sequences [--utterances 13100]"""

import statistics
import tempfile
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import fire
import numpy as np

import shardtts
from benchmarks.corpus import CHARACTERS_PER_SECOND, ljspeech_durations
from benchmarks.measure import in_turn, spread
from benchmarks.peers import packer
from benchmarks.serving import served
from shardtts.terminal import counted

UTTERANCES = 13_100
MAX_TOKENS = 8192
FRAME_RATE, CODEBOOKS, CLASSES = 12.5, 8, 2048  # Mimi's, as Sesame and Moshi use it.
CODES = {
    "tokens.phonemizer": "none",
    "codes.column": "codes",
    "codes.shape": f"{CODEBOOKS},frames",
    "codes.classes": CLASSES,
    "codes.frame_rate": FRAME_RATE,
}
PLAIN = shardtts.Collate("language_model")
PROMPTED = shardtts.Collate(
    "language_model", layout=[500, "prompt_tokens", "tokens", 501, "prompt_codes", "codes", 502], codes_offset=1000
)


def pack_codes(out: Path, utterances: int, voices: int) -> Path:
    """Random codes and no audio, with LJSpeech's durations."""
    random = np.random.default_rng(0)
    corpus = [
        shardtts.Utterance(
            id=f"clip-{number}",
            text="a" * round(seconds * CHARACTERS_PER_SECOND),
            speaker=str(random.integers(voices)),
            codes=random.integers(CLASSES, size=(CODEBOOKS, round(seconds * FRAME_RATE))),
        )
        for number, seconds in enumerate(ljspeech_durations()[:utterances])
    ]
    shardtts.pack_corpus(corpus, out, "tacotron2", fields=["tokens", "codes"], overrides=CODES, val=0, progress=False)
    return out


def fill(dataset: Path, **options: object) -> float:
    loader = shardtts.Loader(dataset, max_tokens=MAX_TOKENS, **options)
    all(loader)
    return loader.stats.tokens / (loader.stats.batches * MAX_TOKENS)


def plain_packers_fill(dataset: Path) -> float:
    """It shuffles the sequences, and starts a new row whenever the next does not fit."""
    batches = shardtts.Loader(dataset, collate=PLAIN)
    lengths = np.concatenate([batch["attention_mask"].sum(dim=1) for batch in batches])
    rows, room = 0, 0
    for length in np.random.default_rng(0).permutation(lengths):
        if length > room:
            rows, room = rows + 1, MAX_TOKENS
        room -= length
    return lengths.sum() / (rows * MAX_TOKENS)


def reads(url: str, **options: object) -> np.ndarray:
    """An epoch's bytes and requests."""
    loader = shardtts.Loader(url, max_tokens=MAX_TOKENS, packing=True, **options)
    all(loader)
    return np.array([loader.stats.bytes_read, loader.stats.requests])


def beside_a_plain_packer(dataset: Path, repeats: int) -> None:
    def read(rows: Iterable[dict]) -> None:
        assert sum(row["input_ids"].numel() for row in rows) == tokens

    contenders = {"shardtts": shardtts.Loader(dataset, collate=PLAIN, max_tokens=MAX_TOKENS, packing=True)}
    tokens = sum(row["input_ids"].numel() for row in contenders["shardtts"])
    with tempfile.TemporaryDirectory() as folder:
        packer.write_shards(shardtts.Dataset(dataset), shards := Path(folder, "shards"))
        for workers in (0, 2):
            contenders[f"webdataset, {workers} workers"] = packer.loader(
                shards, MAX_TOKENS, CODEBOOKS, CLASSES, workers
            )
        seconds = in_turn({name: partial(read, rows) for name, rows in contenders.items()}, repeats)
    print(f"One epoch of packed rows from a folder, {tokens:,} tokens")
    for name, times in seconds.items():
        print(f"  {name:<22} {spread(times)}  {tokens / statistics.median(times) / 1e6:5.1f} million tokens a second")


def main(utterances: int = UTTERANCES, repeats: int = 5) -> None:
    prompted = {"collate": PROMPTED, "prompts": shardtts.Prompts()}
    with tempfile.TemporaryDirectory() as folder:
        datasets = {voices: pack_codes(Path(folder, str(voices)), utterances, voices) for voices in (1, 100)}
        print(f"The fill of {MAX_TOKENS:,} ids, on {utterances:,} utterances")
        print(f"  padded                {fill(datasets[1], collate=PLAIN):6.1%}")
        print(f"  packed                {fill(datasets[1], collate=PLAIN, packing=True):6.1%}")
        print(f"  packed, with prompts  {fill(datasets[1], packing=True, **prompted):6.1%}")
        print(f"  a plain packer        {plain_packers_fill(datasets[1]):6.1%}")
        beside_a_plain_packer(datasets[1], repeats)
        print("An epoch of packed rows from HTTP")
        for voices, dataset in datasets.items():
            with served(dataset, 0) as url:
                without, with_prompts = reads(url, collate=PLAIN), reads(url, **prompted)
            for name, (size, requests) in {"no prompts": without, "prompts": with_prompts}.items():
                print(f"  {counted(voices, 'voice'):>10}, {name:<10} {size / 1e6:6.1f} MB {requests:7,} requests")


if __name__ == "__main__":
    fire.Fire(main)
