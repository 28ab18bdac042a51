from contextlib import AsyncExitStack

from gsv.daemon.telemetry.route import Metrics
from gsv.daemon.telemetry.tracing import Tracing
from gsv.kernel.kernel import Kernel
from gsv.kernel.subsystem import Subsystem


def _start(kernel: Kernel, stack: AsyncExitStack) -> None:
    stack.callback(kernel.provide(Metrics(kernel)).close)
    stack.push_async_callback(kernel.provide(Tracing(kernel.events)).close)


SUBSYSTEM = Subsystem(routes=lambda kernel: kernel.service(Metrics).routes(), start=_start)
