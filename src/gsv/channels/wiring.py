import asyncio
from contextlib import AsyncExitStack

from gsv.channels import deliveries, forwarding, syscalls
from gsv.channels.courier import Courier
from gsv.channels.telegram.service import Telegram
from gsv.channels.webhook import WebhookSender
from gsv.kernel.kernel import Kernel
from gsv.kernel.subsystem import Subsystem


def _start(kernel: Kernel, stack: AsyncExitStack) -> None:
    telegram = kernel.provide(Telegram(kernel))
    kernel.provide(Courier(kernel, {"telegram": telegram, "webhook": WebhookSender(kernel)}))


async def _serve(kernel: Kernel) -> None:
    """One duty, so that the node that sends is the one with a connection to Telegram."""
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(kernel.service(Telegram).poll())
        tasks.create_task(kernel.service(Courier).serve())


SUBSYSTEM = Subsystem(
    tables=(syscalls.table,),
    extensions=(
        forwarding.NoticeForwarder(),
        forwarding.AnswerForwarder(),
    ),
    timers={deliveries.RETRY_TIMER: deliveries.resume},
    pruners=(deliveries.prune, deliveries.resume_after_clock_correction),
    duties={"channels": _serve},
    start=_start,
)
