import asyncio
from contextlib import AsyncExitStack
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import TYPE_CHECKING, Any

from aiohttp import web

from gsv.kernel.kernel import Kernel
from gsv.kernel.subsystem import Subsystem
from gsv.protocol.channels import ChannelKind
from gsv.protocol.messengers import PLATFORMS
from gsv.server.api import hook_route, one_offs, relay
from gsv.server.api.chat import ChatApi
from gsv.server.api.late_answers import LateAnswers
from gsv.server.channels import forwarding
from gsv.server.channels import syscalls as channel_calls
from gsv.server.channels.dispatcher import Dispatcher
from gsv.server.channels.messengers.service import Messengers, MessengerService
from gsv.server.channels.webhook import WebhookSender
from gsv.server.console import syscalls as console_calls
from gsv.services.deliveries import queue
from gsv.services.deliveries.interface import Sender

if TYPE_CHECKING:
    from gsv.server.console.console import Console


def _console_routes(kernel: Kernel) -> list[web.AbstractRouteDef]:
    console: Console | None = None

    async def serve(request: web.Request) -> web.StreamResponse:
        nonlocal console
        if console is None:
            module = await asyncio.to_thread(import_module, "gsv.server.console.console")
            console = console or module.Console(kernel)  # another request may have come first
        assert console is not None
        return await console.serve(request)

    # The modules are listed, not imported: the console loads at its first request, and takes no other paths.
    sections = "|".join(module.name for module in iter_modules([str(Path(__file__).parent / "console" / "pages")]))
    return [web.route("*", "/", serve), web.route("*", f"/{{path:(?:static|{sections})(?:/.*)?}}", serve)]


def _start_channels(kernel: Kernel, stack: AsyncExitStack) -> None:
    messengers = kernel.provide(Messengers({kind: MessengerService(kernel, kind) for kind in PLATFORMS}))
    senders: dict[ChannelKind, Sender[Any]] = {"webhook": WebhookSender(kernel)}
    for kind, messenger in messengers.items():
        senders[kind] = messenger
        stack.push_async_callback(messenger.connection.aclose)
    kernel.provide(Dispatcher(kernel, senders))


async def _serve_channels(kernel: Kernel) -> None:
    """Sending and receiving are one singleton, so that only one node runs the messengers' adapters."""
    async with asyncio.TaskGroup() as tasks:
        for messenger in kernel.service(Messengers).values():
            tasks.create_task(messenger.serve())
        tasks.create_task(kernel.service(Dispatcher).serve())


CHANNELS = Subsystem(
    tables=(channel_calls.table,),
    extensions=(forwarding.NoticeForwarder(), forwarding.AnswerForwarder()),
    timers={queue.RETRY_TIMER: queue.resume},
    pruners=(queue.prune, queue.resume_after_clock_correction),
    singletons={"channels": _serve_channels},
    start=_start_channels,
)
API = Subsystem(
    tables=(relay.table,),
    extensions=(LateAnswers(),),
    pruners=(one_offs.prune,),
    routes=lambda kernel: [*ChatApi(kernel).routes(), hook_route.route(kernel)],
)
CONSOLE = Subsystem(tables=(console_calls.table,), routes=_console_routes)
