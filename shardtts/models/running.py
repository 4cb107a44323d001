"""Running a model on a batch, so that neither a lack of memory nor half precision loses a clip."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from shardtts.errors import Error, Rejected
from shardtts.format.members import Array
from shardtts.reasons import Kind, Reason

FULL_PRECISION = "float32"


class Model(nn.Module):
    """`forward` takes a list with an input for each clip, and returns a list of tensors.

    It may raise `Rejected`: the batch is then split until the clip is found.
    """

    device: torch.device
    hides_overflow = False  # The nearest code to NaN is a code like any other.

    def padded(self, arrays: Sequence[Array], value: int = 0, multiple: int = 1) -> Tensor:
        """One tensor on the device, padded at the end of every axis."""
        shape = np.max([array.shape for array in arrays], axis=0)
        shape[-1] += -shape[-1] % multiple
        dtype = {"f": torch.float32, "b": torch.bool}.get(arrays[0].dtype.kind, torch.int64)
        batch = torch.full((len(arrays), *shape), value, dtype=dtype, pin_memory=self.device.type == "cuda")
        for target, array in zip(batch.numpy(), arrays, strict=True):
            target[tuple(map(slice, array.shape))] = array
        return batch.to(self.device, non_blocking=True)

    def moved(self, array: Array) -> Tensor:
        """In its own shape and type."""
        tensor = torch.from_numpy(np.array(array))
        return tensor.pin_memory().to(self.device, non_blocking=True) if self.device.type == "cuda" else tensor


def require_frames(model_name: str, returned: int, expected: int) -> None:
    """Call this before cutting padding off an output: a slice of the wrong length would not fail by itself."""
    if returned != expected:
        raise Error(
            f"the model {model_name} returned {returned} frames where its strides give {expected}, "
            "so shardtts cannot tell where a clip ends; check its configuration, or use another model"
        )


def utf8_tensor(text: str) -> Tensor:
    """Text as a model's output, with single spaces."""
    return torch.tensor(list(" ".join(text.split()).encode()), dtype=torch.uint8)


class Output(NamedTuple):
    value: Array
    warnings: tuple[Reason, ...] = ()


def place(load: Callable[[], Model], device: str) -> Model:
    try:
        with torch.cuda.device(device if device.startswith("cuda") else -1):  # A factory may call `.cuda()`.
            model = load()
        model.device = torch.device(device)
        return model.to(model.device).eval()
    except RuntimeError as error:
        if not _is_out_of_memory(error):
            raise
        raise Error(f"the model does not fit on {device}; use fewer --workers, or another --device") from None


def _is_out_of_memory(error: RuntimeError) -> bool:
    """cuBLAS, cuDNN and the driver have words of their own for it."""
    return isinstance(error, torch.OutOfMemoryError) or bool(re.search("ALLOC_FAILED|out of memory", str(error)))


def run_batch(model: Model, inputs: Sequence[Any], precision: str = FULL_PRECISION) -> list[Output | Rejected]:
    """An outcome for each input, in order."""
    try:
        values, overflowed = _forward(model, inputs, precision)
    except Rejected as rejected:
        failure = rejected.detached()
    except RuntimeError as error:
        if not _is_out_of_memory(error):
            raise
        failure = Rejected.because(
            Kind.OUT_OF_MEMORY, f"even alone on {model.device}; run this again with fewer --workers"
        )
    else:
        outputs: list[Output | Rejected] = [Output(value) for value in values]
        if precision != FULL_PRECISION and (again := _not_finite(values, overflowed)):
            warning = Reason(Kind.FLOAT32_USED, f"{precision} gave values that were not finite, so float32 was used")
            for position, output in zip(again, run_batch(model, [inputs[position] for position in again]), strict=True):
                outputs[position] = Output(output.value, (warning,)) if isinstance(output, Output) else output
        return outputs
    # Only out here is the traceback gone, which held the failed pass's tensors.
    if model.device.type == "cuda":
        torch.cuda.empty_cache()  # The device's other worker may be short of it too.
    if len(inputs) == 1:
        return [failure]
    half = len(inputs) // 2
    return run_batch(model, inputs[:half], precision) + run_batch(model, inputs[half:], precision)


def _not_finite(values: list[Array], overflowed: bool) -> list[int]:
    is_whole = (np.isfinite(value).all() if value.dtype.kind == "f" else not overflowed for value in values)
    return [position for position, whole in enumerate(is_whole) if not whole]


def _forward(model: Model, inputs: Sequence[Any], precision: str) -> tuple[list[Array], bool]:
    """The values, and whether any layer's output was not finite, where that was watched for."""
    sums: list[Tensor] = []
    with ExitStack() as stack:
        stack.enter_context(torch.inference_mode())
        stack.enter_context(_repeatable(model.device))
        if precision != FULL_PRECISION:
            stack.enter_context(torch.autocast(model.device.type, getattr(torch, precision)))
            if model.hides_overflow:
                _watch_layers(model, sums, stack)
        narrow = (torch.bfloat16, getattr(torch, precision))  # As wide as the values that are made again in float32.
        outputs = [output.float() if output.dtype in narrow else output for output in model(list(inputs))]
        on_host = [output.contiguous().to("cpu", non_blocking=True) for output in outputs]  # Into pinned memory.
        if model.device.type == "cuda":
            torch.cuda.synchronize(model.device)
        return [output.numpy() for output in on_host], bool(sums) and not bool(torch.stack(sums).isfinite().all())


def _watch_layers(model: Model, sums: list[Tensor], stack: ExitStack) -> None:
    def add_sum(layer: nn.Module, inputs: object, output: object) -> None:
        if isinstance(output, Tensor):
            sums.append(output.sum(dtype=torch.float32))

    for layer in model.modules():
        if next(layer.parameters(recurse=False), None) is not None:  # Others may mask with infinities on purpose.
            stack.enter_context(layer.register_forward_hook(add_sum))


@contextmanager
def _repeatable(device: torch.device) -> Iterator[None]:
    """One thread, as in a worker. No TF32, whose ten bits would make a clip's result depend on its batch's shape."""
    with ExitStack() as stack:
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(1)
        if device.type == "cuda":
            stack.enter_context(torch.cuda.device(device))
            _turn_off_tf32(stack)
        yield


def _turn_off_tf32(stack: ExitStack) -> None:
    backends: Any = torch.backends
    try:
        changes = [(each, "allow_tf32", each.allow_tf32, False) for each in (backends.cuda.matmul, backends.cudnn)]
    except RuntimeError:  # The program has used torch's newer switches, and the two kinds do not mix.
        switches = (backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn)
        changes = [(each, "fp32_precision", each.fp32_precision, "ieee") for each in switches]  # type: ignore[misc]
    for backend, name, before, off in changes:
        stack.callback(setattr, backend, name, before)
        setattr(backend, name, off)
