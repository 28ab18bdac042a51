"""Every subsystem, in the order in which they start and in which their extensions are asked."""

from contextlib import AsyncExitStack

from gsv.daemon.backup import syscalls as backup_calls
from gsv.daemon.doctor import syscalls as doctor_calls
from gsv.daemon.telemetry.route import Metrics
from gsv.daemon.telemetry.tracing import Tracing
from gsv.kernel.kernel import Kernel
from gsv.kernel.subsystem import Subsystem
from gsv.kernel.table import Table
from gsv.kernel.wiring import KERNEL
from gsv.runtime import wiring as runtime
from gsv.runtime.engine.temporal import fence
from gsv.server import wiring as server
from gsv.services import wiring as services


def _start_telemetry(kernel: Kernel, stack: AsyncExitStack) -> None:
    stack.callback(kernel.provide(Metrics(kernel)).close)
    stack.push_async_callback(kernel.provide(Tracing(kernel.events)).close)


SUBSYSTEMS = [
    KERNEL,
    runtime.FS,
    runtime.SHELL,
    runtime.PROCESS,
    services.PEOPLE,  # before the schedules, so that a disabled person's process is given no slot
    services.SCHEDULES,
    services.DEVICES,
    services.PACKAGES,
    services.MCP,
    services.NET,
    services.KNOWLEDGE,
    services.MEMORY,
    services.AI,
    services.VOICE,
    services.AGENT_APP,
    services.HOOKS,
    services.REMOTE,
    services.CALENDAR,
    services.MAIL,
    server.CHANNELS,
    server.API,
    Subsystem(routes=lambda kernel: kernel.service(Metrics).routes(), start=_start_telemetry),
    Subsystem(tables=(doctor_calls.table, backup_calls.table)),
    Subsystem(pruners=(fence.prune,)),
    server.CONSOLE,
]
SYSCALLS = Table(*(table for subsystem in SUBSYSTEMS for table in subsystem.tables))
