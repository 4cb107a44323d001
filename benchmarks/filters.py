"""What reading costs when a filter drops half of the rows at random: python -m benchmarks.filters [--hours 4]"""

import tempfile
from collections.abc import Callable
from pathlib import Path

import fire
import numpy as np
import torch

import shardtts
from benchmarks.corpus import SAMPLE_RATE, grow_corpus
from benchmarks.sequences import CLASSES, CODEBOOKS, FRAME_RATE, MAX_TOKENS, PLAIN
from benchmarks.serving import served

_CODES = {"codes.factory": "benchmarks.filters:random_codes", "codes.needs": ["num_samples"], "codes.classes": CLASSES}
_OF_CODES = {
    "200 s": {"fields": ["tokens", "codes"]},
    "1,000 s": {"fields": ["tokens", "codes"], "max_seconds": 1000},
    f"{MAX_TOKENS:,} ids, padded": {"collate": PLAIN, "max_tokens": MAX_TOKENS},
    f"{MAX_TOKENS:,} ids, packed": {"collate": PLAIN, "max_tokens": MAX_TOKENS, "packing": True},
    f"{8 * MAX_TOKENS:,} ids, padded": {"collate": PLAIN, "max_tokens": 8 * MAX_TOKENS},
    f"{8 * MAX_TOKENS:,} ids, packed": {"collate": PLAIN, "max_tokens": 8 * MAX_TOKENS, "packing": True},
}


def random_codes() -> Callable[[dict], list[torch.Tensor]]:
    def codes_of(batch: dict) -> list[torch.Tensor]:
        frames = (batch["num_samples"] * FRAME_RATE / SAMPLE_RATE).round().int().tolist()
        return [torch.randint(CLASSES, (CODEBOOKS, count)) for count in frames]

    return codes_of


def cost_of_an_utterance(url: str, **options: object) -> np.ndarray:
    """Requests and bytes."""
    loader = shardtts.Loader(url, **options)
    all(loader)
    return np.array([loader.stats.requests, loader.stats.bytes_read]) / loader.stats.utterances


def compare(title: str, dataset: Path, loaders: dict[str, dict]) -> None:
    ids = shardtts.Dataset(dataset).ids
    half = shardtts.Filter(ids=np.random.default_rng(0).permutation(ids)[: len(ids) // 2].tolist())
    print(f"  {title}")
    with served(dataset, 0) as url:
        for name, options in loaders.items():
            whole, filtered = (cost_of_an_utterance(url, filters=filters, **options) for filters in (None, half))
            requests, size = filtered / whole
            print(
                f"    {name:<20} {whole[0]:.3f} and {filtered[0]:.3f} requests, {requests:4.2f} times;  "
                f"{whole[1] / 1e3:5.1f} and {filtered[1] / 1e3:5.1f} kB, {size:4.2f} times"
            )


def filtered_epochs(corpus: Path, with_audio: Path) -> None:
    print("For each utterance from HTTP, without a filter and with one that drops half")
    with tempfile.TemporaryDirectory() as folder:
        in_shard, in_layer = Path(folder, "shard"), Path(folder, "layer")
        options = {"val": 0, "progress": False, "workers": 0}
        shardtts.pack_corpus(corpus, in_shard, "coqui_vits", fields=["tokens", "codes"], overrides=_CODES, **options)
        shardtts.pack_corpus(corpus, in_layer, "coqui_vits", fields=["tokens"], **options)
        shardtts.add_field("codes", in_layer, overrides=_CODES, progress=False, workers=0)
        compare("Tokens and codes in the shard", in_shard, _OF_CODES)
        compare("Codes in a layer", in_layer, _OF_CODES)
    compare("Audio, mel and tokens in the shard", with_audio, {"200 s": {}, "tokens alone": {"fields": ["tokens"]}})


def main(hours: float = 4) -> None:
    with tempfile.TemporaryDirectory() as folder:
        corpus, out = Path(folder, "corpus"), Path(folder, "out")
        print(grow_corpus(corpus, hours))
        shardtts.pack_corpus(corpus, out, "coqui_vits", val=0, progress=False)
        filtered_epochs(corpus, out)


if __name__ == "__main__":
    fire.Fire(main)
