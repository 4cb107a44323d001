"""Large arrays whose memory is used again once nothing refers to them.

The system's allocator hands a freed block of megabytes back to the kernel, which must then clear and map every page
for the next one. For a loader that costs as much as reading the data.
"""

import math
import weakref
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

_SMALLEST_BYTES = 1 << 17  # The allocator keeps smaller blocks itself.
_MOST_IDLE_BYTES = 192 << 20

# By `id`, oldest first. A block may come back at any moment and on any thread, even amid a function of this module, so
# there is no lock: whoever pops a block owns it.
_idle: dict[int, memoryview] = {}


def recycled_array(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Like `np.empty`. It is the caller's for as long as it, a view of it or a tensor made of it lives."""
    count = math.prod(shape)
    size = count * np.dtype(dtype).itemsize
    if size < _SMALLEST_BYTES:
        return np.empty(shape, dtype)
    block = _take(size)
    flat = np.frombuffer(block, dtype, count)  # NumPy makes this the base of every view, as its own base is no array.
    weakref.finalize(flat, _give_back, block).atexit = False
    return flat.reshape(shape)


def recycled_bytes(size: int) -> memoryview:
    return recycled_array((size,), np.uint8).data


def _take(size: int) -> memoryview:
    for key, block in reversed(_idle.copy().items()):  # The latest may still be in the processor's cache.
        if size <= len(block) <= 2 * size and _idle.pop(key, None) is not None:
            return block
    return np.empty(size + size // 8, np.uint8).data  # With room for the next, which may be a little larger.


def _give_back(block: memoryview) -> None:
    if len(block) > _MOST_IDLE_BYTES:
        return
    _idle[id(block)] = block
    idle = _idle.copy()
    excess = sum(map(len, idle.values())) - _MOST_IDLE_BYTES
    for key, oldest in idle.items():
        if excess <= 0:
            break
        _idle.pop(key, None)
        excess -= len(oldest)
