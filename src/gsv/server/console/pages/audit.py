from aiohttp import web

from gsv.protocol import oversight
from gsv.server.console.page_request import PAGE_SIZE, PageRequest
from gsv.server.console.routing import MenuEntry, Pages

pages = Pages(MenuEntry(90, "audit", icon="M12 3l7 3v6c0 4-3 7.5-7 9-4-1.5-7-5-7-9V6zM9 12l2 2 4-4"))


@pages.get("/audit")
async def audit(request: PageRequest) -> web.Response:
    pid, call = request.trimmed("pid"), request.trimmed("call")
    wanted = oversight.GetAudit(PAGE_SIZE + 1, request.number("before") or None, pid or None, call or None)
    entries = (await request.call(wanted)).entries[::-1]
    return await request.page(
        "audit.html", entries=entries[:PAGE_SIZE], more=len(entries) > PAGE_SIZE, pid=pid, call=call
    )
