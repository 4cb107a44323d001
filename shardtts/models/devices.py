"""Which devices a build runs its models on."""

import ctypes
import re
from collections.abc import Callable

from shardtts.errors import UsageError, require

CPU = "cpu"
_ALL_GPUS = ("auto", "cuda")


def parse_devices(wanted: str) -> list[str]:
    names = [re.sub(r"^(?=\d)", "cuda:", name.strip()) for name in str(wanted).lower().split(",")]
    is_valid = all(re.fullmatch(r"cpu|cuda:\d+", name) for name in names) or (len(names) == 1 and names[0] in _ALL_GPUS)
    require(is_valid, "device", wanted, "auto, cpu, cuda, or GPUs such as cuda:0,cuda:1")
    return names


def choose_devices(wanted: str, notify: Callable[[str], None]) -> list[str]:
    names = parse_devices(wanted)
    if set(names) == {CPU}:
        return names
    gpus = [f"cuda:{number}" for number in range(_count_gpus())]
    if not gpus:
        notify("there is no CUDA GPU, so models run on the CPU")
        return [CPU]
    if names[0] in _ALL_GPUS:
        return gpus
    if missing := sorted(set(names) - {CPU, *gpus}):
        raise UsageError(f"there is no {missing[0]}; the GPUs are {', '.join(gpus)}")
    return names


def _count_gpus() -> int:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return 0  # Without a driver, the two seconds of importing torch would tell nothing new.
    import torch

    return torch.cuda.device_count()
