from contextlib import AsyncExitStack

from gsv.kernel.kernel import Kernel
from gsv.kernel.subsystem import Subsystem
from gsv.services.net import secrets, syscalls
from gsv.services.net.pages import Pages
from gsv.services.net.requests import Requests


def _start(kernel: Kernel, stack: AsyncExitStack) -> None:
    kernel.provide(Pages())
    kernel.provide(Requests())


SUBSYSTEM = Subsystem(tables=(syscalls.table, secrets.table), start=_start)
