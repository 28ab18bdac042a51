"""The WebSocket on which a page listens. It only sends: every change is a form."""

import asyncio
from contextlib import suppress

from aiohttp import web

from gsv.protocol import proc
from gsv.protocol.errors import Invalid
from gsv.server.console import sessions
from gsv.server.console.listeners import Audience, Listener
from gsv.server.console.markdown import Growing
from gsv.server.console.page_request import Visit
from gsv.server.console.routing import Pages

pages = Pages()

_PAUSE_SECONDS = 0.06  # deltas that come meanwhile are merged
_DELTAS_AT_ONCE = 2000


@pages.get("/live")
async def listen(visit: Visit) -> web.StreamResponse:
    socket = web.WebSocketResponse(compress=False, heartbeat=25, max_msg_size=1024, timeout=1)
    if not socket.can_prepare(visit.request):
        raise Invalid("This address is a WebSocket for the console's pages.")
    address = ((await visit.call(proc.Get(visit["pid"]))).pid, visit["c"]) if visit["pid"] else None
    audience, listener = visit.kernel.service(Audience), Listener(visit.caller, address)
    with audience.joined_by(listener):
        await sessions.caller_of(visit.kernel, visit.request)  # it may have ended before the listener could hear of it
        await socket.prepare(visit.request)
        async with asyncio.TaskGroup() as tasks:
            telling = tasks.create_task(_tell(socket, audience, listener))
            await socket.receive()  # the page sends nothing, so this is its leaving
            telling.cancel()
        await socket.close()
    return socket


async def _tell(socket: web.WebSocketResponse, audience: Audience, listener: Listener) -> None:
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
            current = audience.drafts.get(listener.address) if listener.address else None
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
