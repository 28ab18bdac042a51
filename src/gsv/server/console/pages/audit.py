from aiohttp import web

from gsv.protocol import oversight
from gsv.protocol.errors import Invalid
from gsv.server.console import audit_wording, process_names
from gsv.server.console.page_request import PAGE_SIZE, PageRequest
from gsv.server.console.routing import MenuEntry, Pages

pages = Pages(MenuEntry(90, "audit", icon="M12 3l7 3v6c0 4-3 7.5-7 9-4-1.5-7-5-7-9V6zM9 12l2 2 4-4", is_advanced=True))


@pages.get("/audit")
async def audit(request: PageRequest) -> web.Response:
    pid, words, who, kind = (request.trimmed(name) for name in ("pid", "q", "who", "kind"))
    first, last, before = request.day("from"), request.day("to"), request.number("before") or None
    wanted = oversight.GetAudit(PAGE_SIZE + 1, before, pid or None, kind or None, None, words, who or None, first, last)
    try:
        entries, problem = (await request.call(wanted)).entries[::-1], None
    except Invalid as error:
        entries, problem = [], error.problem
    shown = entries[:PAGE_SIZE]
    return await request.page(
        "audit.html",
        entries=audit_wording.folded(shown),
        wording=audit_wording,
        older=shown[-1].id if len(entries) > PAGE_SIZE else None,
        is_newest=before is None,
        problem=problem,
        asked={"q": words, "who": who, "kind": kind, "from": first or "", "to": last or "", "pid": pid},
        actors=[request.caller.account.username, *(each.username for each in await request.agents())],
        names=await process_names.of(request, [pid, *(text for each in shown for text in (each.pid, each.subject))]),
    )
