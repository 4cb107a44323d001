"""The fill of token budgets, and what prompts cost to read: python -m benchmarks.sequences [--utterances 13100]"""

import tempfile
from pathlib import Path

import fire
import numpy as np

import shardtts
from benchmarks.corpus import CHARACTERS_PER_SECOND, ljspeech_durations
from benchmarks.load import served
from shardtts.terminal import counted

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


def main(utterances: int = 13_100) -> None:
    prompted = {"collate": PROMPTED, "prompts": shardtts.Prompts()}
    with tempfile.TemporaryDirectory() as folder:
        datasets = {voices: pack_codes(Path(folder, str(voices)), utterances, voices) for voices in (1, 100)}
        print(f"The fill of {MAX_TOKENS:,} ids, on {utterances:,} utterances")
        print(f"  padded                {fill(datasets[1], collate=PLAIN):6.1%}")
        print(f"  packed                {fill(datasets[1], collate=PLAIN, packing=True):6.1%}")
        print(f"  packed, with prompts  {fill(datasets[1], packing=True, **prompted):6.1%}")
        print(f"  a plain packer        {plain_packers_fill(datasets[1]):6.1%}")
        print("An epoch of packed rows from HTTP")
        for voices, dataset in datasets.items():
            with served(dataset, 0) as url:
                without, with_prompts = reads(url, collate=PLAIN), reads(url, **prompted)
            for name, (size, requests) in {"no prompts": without, "prompts": with_prompts}.items():
                print(f"  {counted(voices, 'voice'):>10}, {name:<10} {size / 1e6:6.1f} MB {requests:7,} requests")


if __name__ == "__main__":
    fire.Fire(main)
