"""Every model on a GPU, beside the bare model and a loop: python -m benchmarks.cuda [--device D] [--models dac,mimi]

`--device cpu:0` rehearses all of it on the CPU, with tiny models. Its figures then mean nothing.
"""

import itertools
import shutil
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import fire
import numpy as np
import soundfile
import soxr
import torch
import transformers

import shardtts
from benchmarks import feed
from benchmarks.corpus import SAMPLE_RATE, grow_corpus
from benchmarks.cuda.cases import CASES, Case
from benchmarks.cuda.peers import Peer
from benchmarks.cuda.probe import Noted, Probe
from benchmarks.cuda.weights import save_weights
from shardtts.building.executors.pool import count_workers
from shardtts.fields.batched import DEFAULT_BATCH_SECONDS
from shardtts.models.devices import CPU_AS_GPU, choose_devices
from shardtts.models.running import backend_settings
from shardtts.segmenting.activity import FRAMES_PER_SECOND
from shardtts.segmenting.listening import Crew, Listener
from shardtts.segmenting.memory import open_memory
from shardtts.segmenting.recognisers import WhisperWords
from shardtts.segmenting.worker import start_workers

_SHARE_OF_BARE, _TIMES_THE_LOOP, _MOST_SECONDS = 0.8, 8, 600  # The targets.
_SHARDS = 4
_WINDOW_SECONDS = 30
_RECORDING_CLIPS = 100
_HEADER = f"""\
                       seconds of audio a second       of bare       of the loop    MB after each of {_SHARDS} shards
                    in all  running     bare     loop  target {_SHARE_OF_BARE:.0%}    target {_TIMES_THE_LOOP}x      \
on the host              on the GPU"""
_TESTS = (
    "tests/models",
    "tests/fields",
    "tests/building/test_latents.py",
    "tests/building/test_devices.py",
    "tests/loading/test_loader.py",
)


class Size(NamedTuple):
    is_tiny: bool
    corpus_hours: float
    our_seconds: float  # shardtts gets as much audio as the bare model takes this long for.
    most_seconds: float  # It is stopped after this long.
    peer_seconds: float
    batch_seconds: float
    long_batch_seconds: float  # For Whisper, and for `segment`.


FULL = Size(False, 12, 4, 10, 1, DEFAULT_BATCH_SECONDS, 480)
TINY = Size(True, 0.02, 0, 1, 0, 10, 30)


class Bench:
    def __init__(self, folder: Path, device: str, size: Size, workers: int) -> None:
        self.folder, self.device, self.size, self.workers = folder, device, size, workers
        self.description = grow_corpus(folder / "corpus", size.corpus_hours)
        self.paths = sorted(folder.glob("corpus/wavs/*"))
        rows = (folder / "corpus/metadata.csv").read_text(encoding="utf-8").splitlines()
        self.utterances = [
            shardtts.Utterance(id=path.stem, audio=path, text=row.split("|")[1])
            for path, row in zip(self.paths, rows, strict=True)
        ]
        self.seconds = np.array([soundfile.info(path).duration for path in self.paths])
        self.speech = np.concatenate(
            [soundfile.read(path, dtype="float32")[0] for path in self.paths[:_RECORDING_CLIPS]]
        )
        soundfile.write(folder / "recording.wav", self.speech, SAMPLE_RATE)

    def make_weights(self, case: Case) -> None:
        if case.weights and not (self.folder / case.weights).exists():
            save_weights(case.weights, self.folder / case.weights, self.size.is_tiny)

    def measure(self, case: Case, scratch: Path, probe: Probe) -> str:
        """A row of the table."""
        weights = self.folder / str(case.weights)
        is_packed = isinstance(case.field, str)
        cap = self.size.batch_seconds if is_packed and not case.hears_windows else self.size.long_batch_seconds

        peer, precision = case.peer(weights, self.device), getattr(torch, case.precision)
        with (
            torch.inference_mode(),
            torch.autocast(torch.device(self.device).type, precision, precision != torch.float32),
        ):
            bare = self._bare_speed(peer, cap if case.hears_windows else self.size.batch_seconds, case.hears_windows)
            loop = self._speed(self._one_at_a_time(peer, scratch))
        rate = peer.rate
        del peer
        torch.cuda.empty_cache()

        seconds_a_batch = cap / _WINDOW_SECONDS * self.seconds.mean() if case.hears_windows else cap
        wanted_seconds = max(bare * self.size.our_seconds, _SHARDS * seconds_a_batch)
        count = min(len(self.paths), int(self.seconds.cumsum().searchsorted(wanted_seconds)) + 1)
        started = time.perf_counter()
        with probe.noting_batches() as batches:
            (self._pack if is_packed else self._listen)(case, weights, count, cap, scratch)
        heard_seconds = sum(batch.samples for batch in batches) / rate
        row = _row(batches, rate, heard_seconds / (time.perf_counter() - started), bare, loop)
        return row + ("  stopped early" if heard_seconds < 0.95 * self.seconds[:count].sum() else "")

    def _bare_speed(self, peer: Peer, cap: float, hears_windows: bool) -> float:
        """On full batches that are on the device, have no padding, and have been run before. Settings are as ours."""
        audio, batches = soxr.resample(self.speech, SAMPLE_RATE, peer.rate), []
        for seconds in np.quantile(self.seconds, [0.25, 0.5, 0.75]):
            rows = max(1, int(cap // (_WINDOW_SECONDS if hears_windows else seconds)))
            batches.append((peer.prepare([audio[: round(seconds * peer.rate)]] * rows), rows * seconds))

        def passes() -> Iterable[float]:
            while True:
                for inputs, _ in batches:
                    peer.run(inputs)
                yield sum(seconds for _, seconds in batches)

        with backend_settings(torch.device(self.device)):
            return self._speed(passes())

    def _one_at_a_time(self, peer: Peer, out: Path) -> Iterable[float]:
        """The script that people write, with torch's own settings."""
        for path, seconds in itertools.cycle(zip(self.paths, self.seconds, strict=True)):
            audio, rate = soundfile.read(path, dtype="float32")
            np.save(out / path.stem, peer.run(peer.prepare([soxr.resample(audio, rate, peer.rate)])).cpu().numpy())
            yield seconds

    def _speed(self, steps: Iterable[float]) -> float:
        """Each step gives its seconds of audio. The first warms up."""
        steps, audio_seconds = iter(steps), 0.0
        next(steps)
        started = self._when_idle()
        while not audio_seconds or self._when_idle() - started < self.size.peer_seconds:
            audio_seconds += next(steps)
        return audio_seconds / (self._when_idle() - started)

    def _when_idle(self) -> float:
        if self.device.startswith("cuda"):
            torch.cuda.synchronize(self.device)
        return time.perf_counter()

    def _pack(self, case: Case, weights: Path, count: int, cap: float, scratch: Path) -> None:
        shardtts.pack_corpus(
            self.utterances[:count],
            scratch / "dataset",
            fields=[case.field],
            overrides=case.recipe_keys(weights, cap),
            val=0,
            shard_hours=self.seconds[:count].sum() / 3600 / _SHARDS,
            device=self.device,
            workers=self.workers,
        )

    def _listen(self, case: Case, weights: Path, count: int, cap: float, scratch: Path) -> None:
        """As `segment` does, in stretches of one recording that are as long as the utterances."""
        lengths = (self.seconds[:count] * FRAMES_PER_SECOND).astype(int)
        starts = np.random.default_rng(0).integers(len(self.speech) // SAMPLE_RATE * FRAMES_PER_SECOND - lengths)
        spans = list(zip(starts.tolist(), (starts + lengths).tolist(), strict=True))

        def extras(span: tuple[int, int]) -> tuple:
            return ("en", np.ones((span[1] - span[0]) // 2, bool)) if case.field is WhisperWords else ()

        with open_memory(scratch) as memory, start_workers(self.workers, [self.device]) as submit:
            listener = Listener(self.folder / "recording.wav", "", Crew(submit, memory, 2 * self.workers or 1, cap))
            list(listener.outputs(case.field(model=str(weights), batch_seconds=cap), spans, extras))


def _row(batches: list[Noted], rate: int, with_start_up: float, bare: float, loop: float) -> str:
    """The speed is that of the second half, when the plans are made and what the workers read ahead is used up."""
    batches = [batch for batch in batches if batch.samples]
    middle, *later = batches[(len(batches) - 1) // 2 :]
    ours = sum(batch.samples for batch in later) / rate / (later[-1].time - middle.time)
    ends = [batches[(len(batches) - 1) * shard // _SHARDS] for shard in range(1, _SHARDS + 1)]
    host = " ".join(f"{batch.host_bytes / 1e6:5.0f}" for batch in ends)
    device = " ".join(f"{batch.device_bytes / 1e6:5.0f}" for batch in ends)
    return (
        f"{with_start_up:8.0f} {ours:8.0f} {bare:8.0f} {loop:8.0f}  "
        f"{ours / bare:5.0%} {_verdict(ours >= _SHARE_OF_BARE * bare):<6}  "
        f"{ours / loop:5.1f}x {_verdict(ours >= _TIMES_THE_LOOP * loop):<6}  {host}  {device}"
    )


def _verdict(is_met: bool) -> str:
    return "met" if is_met else "missed"


def _run_tests(device: str) -> bool:
    chosen = ["-k", CPU_AS_GPU, "-m", "not slow"] if device == CPU_AS_GPU else ["-m", "cuda"]
    return subprocess.run([sys.executable, "-m", "pytest", "-q", *chosen, *_TESTS], check=False).returncode == 0


def main(
    device: str = "cuda:0",
    models: str | Sequence[str] = tuple(CASES),
    tests: bool = False,
    workers: int | None = None,
) -> None:
    started = time.perf_counter()
    [device] = choose_devices(device, lambda notice: sys.exit(f"{notice}; {CPU_AS_GPU} rehearses this without a GPU"))
    size, workers = TINY if device == CPU_AS_GPU else FULL, count_workers(workers, [device])
    names = [models] if isinstance(models, str) else models
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()

    with tempfile.TemporaryDirectory() as name:
        with ThreadPoolExecutor() as threads:  # The corpus and the weights take a minute, and need no GPU.
            tests_pass = threads.submit(lambda: not tests or _run_tests(device))
            bench, scratch = Bench(Path(name), device, size, workers), Path(name, "scratch")
            for model in names:
                bench.make_weights(CASES[model])
        failed = [] if tests_pass.result() else ["the tests"]
        machine = "tiny models on the CPU" if size.is_tiny else torch.cuda.get_device_name(device)
        print(f"{bench.description}; {machine}; {workers} workers; torch {torch.__version__}")
        print(_HEADER)
        for model in names:
            scratch.mkdir()
            try:
                with closing(Probe(scratch / "batches", size.most_seconds, workers > 0)) as probe:
                    print(f"{model:<18}{bench.measure(CASES[model], scratch, probe)}", flush=True)
            except Exception:  # noqa: BLE001 - one model's failure should not cost the figures of the others
                traceback.print_exc()
                failed.append(model)
            shutil.rmtree(scratch)
        if workers:
            feed.compare(bench.utterances, device, [min(2, workers), workers])

    seconds = time.perf_counter() - started
    print(f"took {seconds:.0f} s of at most {_MOST_SECONDS}: {_verdict(seconds < _MOST_SECONDS)}")
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    fire.Fire(main)
