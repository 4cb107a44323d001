"""SSL features, beside a loop and the bare model: python -m benchmarks.latents [--hours H] [--precision bfloat16]

The model is a wav2vec2 of base size with random weights, so nothing is downloaded.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import fire
import numpy as np
import soundfile
import soxr
import torch
import transformers

import shardtts
from benchmarks.corpus import grow_corpus
from shardtts.fields.batched import DEFAULT_BATCH_SECONDS

RATE = 16000
_MOST_PEER_CLIPS = 1000  # The peers have no start-up to spread out, and the bare model's batches must stay resident.


def one_at_a_time(model, paths: list[Path], out: Path) -> None:
    """The script that people write today."""
    extractor = transformers.Wav2Vec2FeatureExtractor()
    for path in paths:
        audio, rate = soundfile.read(path, dtype="float32")
        inputs = extractor(soxr.resample(audio, rate, RATE), sampling_rate=RATE, return_tensors="pt").input_values
        features = model(inputs.to(model.device)).last_hidden_state[0].T
        np.save(out / f"{path.stem}.npy", features.half().cpu().numpy())


def resident_batches(seconds: list[float], device: str) -> list[torch.Tensor]:
    """As full as the cap allows, with no padding and so no mask."""
    batches, left = [], sorted(seconds, reverse=True)
    while left:
        size = max(1, int(DEFAULT_BATCH_SECONDS // left[0]))
        taken, left = left[:size], left[size:]
        batches.append(torch.randn(len(taken), round(np.mean(taken) * RATE), device=device))
    return batches


def main(hours: float | None = None, precision: str = "float32") -> None:
    on_gpu = torch.cuda.is_available()
    device = "cuda:0" if on_gpu else "cpu"

    def timed(work: Callable[[], object]) -> float:
        started = time.perf_counter()
        with torch.inference_mode(), torch.autocast(device[:4], getattr(torch, precision), precision != "float32"):
            work()
        if on_gpu:
            torch.cuda.synchronize()
        return time.perf_counter() - started

    with tempfile.TemporaryDirectory() as name:
        corpus, dataset, weights, out = (Path(name, part) for part in ("corpus", "dataset", "model", "out"))
        machine = torch.cuda.get_device_name() if on_gpu else f"{torch.get_num_threads()} cores"
        print(f"{grow_corpus(corpus, hours or (24 if on_gpu else 0.25))}; {precision} on {machine}")
        shardtts.pack_corpus(corpus, dataset, fields=["audio"], val=0)
        model = transformers.Wav2Vec2Model(transformers.Wav2Vec2Config()).eval()
        model.save_pretrained(weights)
        transformers.Wav2Vec2FeatureExtractor().save_pretrained(weights)

        keys = {"ssl.model": weights, "ssl.dtype": "float16", "ssl.precision": precision}
        paths = sorted(corpus.glob("wavs/*"))
        seconds = [soundfile.info(path).duration for path in paths]
        started = time.perf_counter()
        shardtts.add_field("ssl", dataset, overrides=keys, device=device)
        speeds = {"shardtts, with its start-up": sum(seconds) / (time.perf_counter() - started)}

        out.mkdir()
        paths, seconds = paths[:_MOST_PEER_CLIPS], seconds[:_MOST_PEER_CLIPS]
        model, batches = model.to(device), resident_batches(seconds, device)
        timed(lambda: model(batches[-1]))
        speeds["bare model"] = sum(seconds) / timed(lambda: [len(model(batch)) for batch in batches])
        speeds["one clip at a time"] = sum(seconds) / timed(lambda: one_at_a_time(model, paths, out))

    ours, bare, loop = speeds.values()
    for contender, speed in speeds.items():
        print(f"  {contender:<28} {speed:8.1f} seconds of audio a second")
    print(
        f"shardtts takes {bare / ours:.2f} times the bare model's time, and is {ours / loop:.2f} times the loop's speed"
    )


if __name__ == "__main__":
    fire.Fire(main)
