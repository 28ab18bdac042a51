import asyncio
from contextlib import AsyncExitStack

from gsv.kernel import audit, notices, notifications, status
from gsv.kernel.approval import grants, links
from gsv.kernel.budget import request_holds, usage
from gsv.kernel.budget.prices import PriceBook
from gsv.kernel.config import syscalls as config
from gsv.kernel.kernel import Kernel
from gsv.kernel.limits.fair_threads import FairThreads
from gsv.kernel.process_events import ProcessEvents
from gsv.kernel.subsystem import Subsystem


def _start(kernel: Kernel, stack: AsyncExitStack) -> None:
    asyncio.get_running_loop().set_default_executor(FairThreads())
    kernel.provide(PriceBook(kernel))
    kernel.provide(ProcessEvents(kernel.events))


KERNEL = Subsystem(
    tables=(config.table, usage.table, notices.table, notifications.table, status.table),
    pruners=(grants.prune, links.prune, audit.prune, notices.prune, usage.prune),
    cleanups=(request_holds.settle_left_by,),
    start=_start,
)
