"""The WebSocket on which a page listens. It only sends: every change is a form."""

import asyncio
from contextlib import suppress

from aiohttp import web

from gsv.protocol import proc
from gsv.protocol.errors import Invalid
from gsv.server.console import sessions
from gsv.server.console.listeners import Listener, Listeners
from gsv.server.console.markdown import Growing
from gsv.server.console.page_request import PageRequest
from gsv.server.console.routing import Pages

pages = Pages()

_PAUSE_SECONDS = 0.06  # deltas that come meanwhile are merged
_DELTAS_AT_ONCE = 2000


@pages.get("/live")
async def listen(request: PageRequest) -> web.StreamResponse:
    socket = web.WebSocketResponse(compress=False, heartbeat=25, max_msg_size=1024, timeout=1)
    if not socket.can_prepare(request.http):
        raise Invalid("This address is a WebSocket for the console's pages.")
    address = ((await request.call(proc.Get(request["pid"]))).pid, request["c"]) if request["pid"] else None
    listeners, listener = request.kernel.service(Listeners), Listener(request.caller, address)
    with listeners.joined_by(listener):
        await sessions.caller_of(request.kernel, request.http)  # it may have ended before the listener could hear of it
        await socket.prepare(request.http)
        async with asyncio.TaskGroup() as tasks:
            telling = tasks.create_task(_tell(socket, listeners, listener))
            await socket.receive()  # the page sends nothing, so this is its leaving
            telling.cancel()
        await socket.close()
    return socket


async def _tell(socket: web.WebSocketResponse, listeners: Listeners, listener: Listener) -> None:
    draft: list[str] | None = None
    growing, taken = Growing(), 0
    with suppress(ConnectionError):  # the page has gone, which the reading side also learns
        while not listener.is_over:
            listener.stirred.clear()
            news: dict[str, object] = {
                "changed": listener.has_changes,
                "here": listener.has_own_changes,
                "status": listener.status,
                "notice": listener.notice,
            }
            listener.has_changes, listener.has_own_changes, listener.notice = False, False, ""
            current = listeners.drafts.get(listener.address) if listener.address else None
            if current is not draft:
                draft, growing, taken, news["restart"] = current, Growing(), 0, True
            if draft and (fresh := draft[taken : taken + _DELTAS_AT_ONCE]):
                taken += len(fresh)
                news["settled"], news["tail"] = await asyncio.to_thread(growing.extend, "".join(fresh))
            await socket.send_json(news)
            await asyncio.sleep(_PAUSE_SECONDS)
            if taken == len(draft or ()):
                await listener.stirred.wait()
    await socket.close()
