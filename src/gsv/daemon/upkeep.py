"""Hourly pruning and indexing, so that months of use leave bounded clutter."""

import logging
from collections.abc import Awaitable, Callable
from functools import partial

from gsv.kernel import retention
from gsv.kernel.kernel import Kernel
from gsv.kernel.subsystem import Subsystem

log = logging.getLogger(__name__)

_FIRST_SECONDS = 60  # not at once: the first commands deserve the machine
_EVERY_SECONDS = 3600


async def upkeep(kernel: Kernel, subsystems: list[Subsystem]) -> None:
    hourly_tasks: list[Callable[[], Awaitable[object]]] = [partial(kernel.db.write, retention.note_clock)]
    for subsystem in subsystems:
        hourly_tasks += [partial(kernel.db.write, prune) for prune in subsystem.pruners]
        hourly_tasks += [partial(task, kernel) for task in subsystem.hourly_tasks]
    await kernel.clock.sleep(_FIRST_SECONDS)
    while True:
        for task in hourly_tasks:
            try:
                await task()
            except Exception:  # one that keeps failing must not hold up the others
                log.exception("A part of the upkeep failed; trying it again in an hour")
        await kernel.clock.sleep(_EVERY_SECONDS)
