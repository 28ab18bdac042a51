"""The audit log."""

from aiohttp import web

from gsv.protocol import oversight
from gsv.server.console.page_request import PAGE_SIZE, Visit
from gsv.server.console.routing import MenuEntry, Pages

pages = Pages(MenuEntry(90, "audit", icon="M12 3l7 3v6c0 4-3 7.5-7 9-4-1.5-7-5-7-9V6zM9 12l2 2 4-4"))


@pages.get("/audit")
async def audit(visit: Visit) -> web.Response:
    pid, call = visit.trimmed("pid"), visit.trimmed("call")
    wanted = oversight.GetAudit(PAGE_SIZE + 1, visit.number("before") or None, pid or None, call or None)
    entries = (await visit.call(wanted)).entries[::-1]
    return await visit.page(
        "audit.html", entries=entries[:PAGE_SIZE], more=len(entries) > PAGE_SIZE, pid=pid, call=call
    )
