import asyncio
from importlib import import_module
from typing import TYPE_CHECKING

from aiohttp import web

from gsv.kernel.kernel import Kernel
from gsv.kernel.subsystem import Subsystem
from gsv.server.console import syscalls

if TYPE_CHECKING:
    from gsv.server.console.console import Console

# Named here, so that the console loads on its first request and leaves every other path to its owner.
_SECTIONS = "login|logout|live|static|chat|inbox|files|schedules|agents|processes|devices|usage|audit|settings"


def _routes(kernel: Kernel) -> list[web.AbstractRouteDef]:
    console: Console | None = None

    async def serve(request: web.Request) -> web.StreamResponse:
        nonlocal console
        if console is None:
            module = await asyncio.to_thread(import_module, "gsv.server.console.console")
            console = console or module.Console(kernel)  # another request may have come first
        assert console is not None
        return await console.serve(request)

    return [web.route("*", "/", serve), web.route("*", f"/{{path:(?:{_SECTIONS})(?:/.*)?}}", serve)]


SUBSYSTEM = Subsystem(tables=(syscalls.table,), routes=_routes)
