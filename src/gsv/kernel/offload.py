"""Runs long pure-Python work in a short-lived process, where it holds neither the kernel's GIL nor its memory."""

import asyncio
import pickle
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from gsv.base import children
from gsv.kernel import offloaded
from gsv.kernel.limits.fair_queue import FairQueue
from gsv.kernel.store import lanes

T = TypeVar("T")

_AT_ONCE, _AT_ONCE_EACH = 16, 4
_turns: WeakKeyDictionary[asyncio.AbstractEventLoop, FairQueue] = WeakKeyDictionary()


async def offload(function: Callable[..., T], *arguments: Any) -> T:
    async with _turns.setdefault(asyncio.get_running_loop(), FairQueue(_AT_ONCE, _AT_ONCE_EACH)).taken(lanes.current()):
        return await _run_apart(function, arguments)


async def _run_apart(function: Callable[..., T], arguments: tuple[Any, ...]) -> T:
    thread = ThreadPoolExecutor(1, "gsv-offload")  # its own, since the wait may take minutes
    started = thread.submit(_start)
    try:
        return await asyncio.wrap_future(thread.submit(lambda: _exchange(started.result(), function, arguments)))
    finally:
        started.add_done_callback(lambda _: None if started.exception() else children.kill(started.result()))
        thread.submit(lambda: children.reap(started.result()))
        thread.shutdown(wait=False)


def offload_and_wait(function: Callable[..., T], *arguments: Any) -> T:
    """Blocks the calling thread until the work is done."""
    child = _start()
    try:
        return _exchange(child, function, arguments)
    finally:
        children.reap(child)


def _start() -> subprocess.Popen[bytes]:
    return children.start([*children.PYTHON, offloaded.__file__], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


def _exchange(child: subprocess.Popen[bytes], function: Callable[..., T], arguments: tuple[Any, ...]) -> T:
    """Pickle moves long bytes straight to and from a file, without holding the GIL for a copy."""
    assert child.stdin is not None
    assert child.stdout is not None
    result: T
    try:
        with child.stdin:
            pickle.dump((function.__module__, function.__name__, arguments), child.stdin)
        result, failure = pickle.load(child.stdout)
    except (BrokenPipeError, EOFError, pickle.UnpicklingError) as error:
        raise RuntimeError(f"The subprocess for {function.__name__} ended with status {child.wait()}.") from error
    if failure:
        raise RuntimeError(f"{function.__name__} failed in its subprocess: {failure[-2000:]}")
    return result
