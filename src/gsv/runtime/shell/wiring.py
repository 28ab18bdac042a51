from contextlib import AsyncExitStack

from gsv.kernel.kernel import Kernel
from gsv.kernel.subsystem import Subsystem
from gsv.runtime.fs.overlay import Allowance
from gsv.runtime.shell import syscalls
from gsv.runtime.shell.pool import ShellPool


def _start(kernel: Kernel, stack: AsyncExitStack) -> None:
    kernel.provide(Allowance(syscalls.STAGED_BYTES_IN_KERNEL))
    stack.push_async_callback(kernel.provide(ShellPool()).close)


SUBSYSTEM = Subsystem(tables=(syscalls.table,), start=_start)
