"""A time-out on progress, for uploads. That of aiohttp starts only once the whole request has been sent."""

import asyncio
import time
from collections.abc import Awaitable
from typing import TypeVar

Reply = TypeVar("Reply")


class Pulse:
    """When a request last made progress."""

    def __init__(self) -> None:
        self.beat()

    def beat(self) -> None:
        self._last = time.monotonic()

    def seconds_still(self) -> float:
        return time.monotonic() - self._last


async def unless_stalled(request: Awaitable[Reply], pulse: Pulse, timeout_seconds: float) -> Reply:
    task = asyncio.ensure_future(request)
    while not task.done():
        seconds_left = timeout_seconds - pulse.seconds_still()
        if seconds_left <= 0:
            task.cancel()
            raise ConnectionError(f"the upload made no progress for {timeout_seconds:g} s")
        await asyncio.wait([task], timeout=seconds_left)
    return task.result()
