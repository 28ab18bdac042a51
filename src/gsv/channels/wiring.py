from contextlib import AsyncExitStack

from gsv.channels import deliveries, forwarding, syscalls
from gsv.channels.courier import Courier
from gsv.channels.telegram.service import Telegram
from gsv.channels.webhook import WebhookSender
from gsv.kernel import notices
from gsv.kernel.kernel import Kernel
from gsv.kernel.subsystem import Subsystem
from gsv.process.state import supervisors

notices.FORWARDERS.append(forwarding.forward_notice)
supervisors.ALL.append(forwarding.AnswerForwarder())


def _start(kernel: Kernel, stack: AsyncExitStack) -> None:
    telegram = kernel.provide(Telegram(kernel))
    stack.push_async_callback(telegram.close)
    courier = kernel.provide(Courier(kernel, {"telegram": telegram, "webhook": WebhookSender(kernel)}))
    stack.push_async_callback(courier.close)


SUBSYSTEM = Subsystem(
    tables=(syscalls.table,),
    timers={deliveries.RETRY_TIMER: deliveries.resume},
    pruners=(
        deliveries.prune,
        deliveries.resume_after_clock_correction,
    ),
    start=_start,
)
