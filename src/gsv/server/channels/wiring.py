import asyncio
from contextlib import AsyncExitStack

from gsv.kernel.kernel import Kernel
from gsv.kernel.subsystem import Subsystem
from gsv.server.channels import forwarding, syscalls
from gsv.server.channels.dispatcher import Dispatcher
from gsv.server.channels.telegram.service import Telegram
from gsv.server.channels.webhook import WebhookSender
from gsv.services.deliveries import queue


def _start(kernel: Kernel, stack: AsyncExitStack) -> None:
    telegram = kernel.provide(Telegram(kernel))
    kernel.provide(Dispatcher(kernel, {"telegram": telegram, "webhook": WebhookSender(kernel)}))


async def _serve(kernel: Kernel) -> None:
    """Sending and polling are one singleton, so that the node that sends is the one connected to Telegram."""
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(kernel.service(Telegram).poll())
        tasks.create_task(kernel.service(Dispatcher).serve())


SUBSYSTEM = Subsystem(
    tables=(syscalls.table,),
    extensions=(
        forwarding.NoticeForwarder(),
        forwarding.AnswerForwarder(),
    ),
    timers={queue.RETRY_TIMER: queue.resume},
    pruners=(queue.prune, queue.resume_after_clock_correction),
    singletons={"channels": _serve},
    start=_start,
)
