import asyncio
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import TYPE_CHECKING

from aiohttp import web

from gsv.kernel.kernel import Kernel
from gsv.kernel.subsystem import Subsystem
from gsv.server.console import syscalls

if TYPE_CHECKING:
    from gsv.server.console.console import Console


def _routes(kernel: Kernel) -> list[web.AbstractRouteDef]:
    console: Console | None = None

    async def serve(request: web.Request) -> web.StreamResponse:
        nonlocal console
        if console is None:
            module = await asyncio.to_thread(import_module, "gsv.server.console.console")
            console = console or module.Console(kernel)  # another request may have come first
        assert console is not None
        return await console.serve(request)

    # The modules are listed, not imported: the console loads at its first request, and takes no other paths.
    sections = "|".join(module.name for module in iter_modules([str(Path(__file__).with_name("pages"))]))
    return [web.route("*", "/", serve), web.route("*", f"/{{path:(?:static|{sections})(?:/.*)?}}", serve)]


SUBSYSTEM = Subsystem(tables=(syscalls.table,), routes=_routes)
