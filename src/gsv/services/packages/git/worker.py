"""Runs a function of this package in a subprocess, within limits of time and memory."""

import asyncio
import resource
import sys
from importlib import import_module
from typing import Any

from gsv.kernel.offload import offload
from gsv.protocol.errors import SyscallError, TimedOut, TooLarge

_TIMEOUT_S = 300
_MEMORY_BYTES = 2**30


async def run(location: str, *arguments: object) -> Any:
    """`location` is MODULE:FUNCTION, so that the kernel need not import it."""
    try:
        async with asyncio.timeout(_TIMEOUT_S):
            outcome = await offload(_confined, location, arguments)
    except TimeoutError:
        raise TimedOut(f"The git work took over {_TIMEOUT_S} s, so nothing was changed. Try again with less.") from None
    if isinstance(outcome, SyscallError):
        raise outcome
    return outcome


def _confined(location: str, arguments: tuple[object, ...]) -> object:
    _, inherited = resource.getrlimit(resource.RLIMIT_DATA)
    if sys.platform == "linux" and inherited == resource.RLIM_INFINITY:  # macOS does not enforce it
        resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, _MEMORY_BYTES))
    module, _, name = location.partition(":")
    try:
        return getattr(import_module(f"gsv.services.packages.git.{module}"), name)(*arguments)
    except MemoryError:
        return TooLarge(f"The repository needs over {_MEMORY_BYTES // 2**30} GiB of memory. Use a smaller one.")
    except SyscallError as error:
        return error
