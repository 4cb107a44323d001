"""How fast `score` is, with and without its models: python -m benchmarks.score [--hours 4] [--model_minutes 4]"""

import resource
import tempfile
from pathlib import Path

import fire

import shardtts
from benchmarks.corpus import grow_corpus
from benchmarks.measure import run_module

_SIGNAL_ONLY = "--likeness=false"


def _pack(folder: Path, hours: float) -> Path:
    print(grow_corpus(folder / "corpus", hours), flush=True)
    run_module("shardtts", "pack", folder / "corpus", folder / "out", "--fields=audio")
    return folder / "out"


def _show(label: str, dataset: Path, *flags: str) -> None:
    """The whole command, with its start. Processor time is that of all its processes, and suffers less from others."""
    before = _processor_seconds()
    run = run_module("shardtts", "score", dataset, *flags)
    busy, seconds = _processor_seconds() - before, shardtts.versions(dataset)[-1].hours * 3600
    speeds = f"{seconds / run.seconds:7.1f} times real time, {seconds / busy:7.1f} for each second of a core"
    print(f"  {label:<24} {run.seconds:6.1f} s {speeds}", flush=True)


def _processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main(hours: float = 4, model_minutes: float = 4) -> None:
    """Each run adds only its own scores, as the others are there. With 0 minutes, the slow models are left out."""
    with tempfile.TemporaryDirectory() as name:
        dataset = _pack(Path(name), hours)
        _show("signal and speaking rate", dataset, _SIGNAL_ONLY)
        _show("speaker likeness", dataset)
        _show("nothing left to do", dataset)
    if model_minutes:
        with tempfile.TemporaryDirectory() as name:
            dataset = _pack(Path(name), model_minutes / 60)
            run_module("shardtts", "score", dataset, _SIGNAL_ONLY)
            _show("--mos", dataset, _SIGNAL_ONLY, "--mos")
            _show("--cer", dataset, _SIGNAL_ONLY, "--cer")


if __name__ == "__main__":
    fire.Fire(main)
