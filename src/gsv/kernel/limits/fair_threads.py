"""The threads behind `asyncio.to_thread`, shared out among people."""

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from gsv.kernel.limits.fair_queue import FairQueue
from gsv.kernel.store import lanes

_THREADS = 2 * min(32, (os.cpu_count() or 1) + 4)  # so one person has as many as Python's own pool


class FairThreads(ThreadPoolExecutor):
    """It suits only `set_default_executor`: the loop calls it on its own thread, and takes its kind of future."""

    def __init__(self) -> None:
        super().__init__(_THREADS, "gsv-thread")
        self._turns = FairQueue(_THREADS)

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
        start = partial(super().submit, function, *arguments, **options)
        return self._turns.run(lanes.current(), lambda: asyncio.wrap_future(start()))
