from contextlib import AsyncExitStack

from gsv.kernel.kernel import Kernel
from gsv.kernel.subsystem import Subsystem
from gsv.telemetry.route import Metrics
from gsv.telemetry.tracing import Tracing


def _start(kernel: Kernel, stack: AsyncExitStack) -> None:
    stack.callback(kernel.provide(Metrics(kernel)).close)
    stack.push_async_callback(kernel.provide(Tracing(kernel.events)).close)


SUBSYSTEM = Subsystem(routes=lambda kernel: kernel.service(Metrics).routes(), start=_start)
