"""Approvals and notices."""

from aiohttp import web
from markupsafe import Markup

from gsv.protocol import notices, oversight
from gsv.protocol.errors import Invalid
from gsv.server.console import markdown
from gsv.server.console.page_request import Visit, done
from gsv.server.console.routing import MenuEntry, Pages

pages = Pages(MenuEntry(20, "inbox", icon="M3 13l3-8h12l3 8v6H3zM3 13h5l1 3h6l1-3h5"))

_PER_PAGE = 20
_MOST_NOTICES = 1000
_APPROVALS_SHOWN = 10
_PROSE = ("result", "reminder", "message")  # other kinds quote commands, which Markdown would garble


@pages.get("/inbox")
async def inbox(visit: Visit) -> web.Response:
    offset = min(visit.number("offset"), _MOST_NOTICES - _PER_PAGE)
    found = await visit.call(notices.List(limit=min(offset + _PER_PAGE + 1, _MOST_NOTICES)))
    asked = (await visit.call(oversight.ListApprovals())).approvals
    asking = {approval.pid for approval in asked}
    page = [  # an approval's card stands for its notice, unless it expired unanswered
        notice
        for notice in found.notices[::-1][offset : offset + _PER_PAGE]
        if notice.kind != "approval" or not (notice.read or notice.source in asking)
    ]
    prose = [notice for notice in page if notice.kind in _PROSE and len(notice.text) <= 1500]
    html = await markdown.rendered([notice.text for notice in prose])
    return await visit.page(
        "inbox.html",
        approvals=asked[:_APPROVALS_SHOWN],
        asked=len(asked),
        notices=page,
        html={notice.id: Markup(each) for notice, each in zip(prose, html, strict=True)},
        unread=found.unread,
        paging=(offset, _PER_PAGE, len(found.notices) > offset + _PER_PAGE),
    )


@pages.get("/inbox/count")
async def count(visit: Visit) -> web.Response:
    """The frame alone, for pages that follow nothing but its badge."""
    return await visit.page("base.html")


@pages.post("/inbox/read")
async def mark_read(visit: Visit) -> web.Response:
    await visit.call(notices.MarkRead([visit.number("id")] if visit["id"] else None))
    return done()


@pages.post("/inbox/approvals/{id}")
async def answer(visit: Visit) -> web.Response:
    match visit["answer"]:
        case "deny":
            await visit.call(oversight.Answer(visit["id"], "deny"))
        case "once":
            await visit.call(oversight.Answer(visit["id"], "approve"))
        case "conversation" | "always" as span:
            await visit.call(oversight.Answer(visit["id"], "approve", remember=span))
        case _:
            raise Invalid("Choose whether to approve or to deny.")
    return done("Denied" if visit["answer"] == "deny" else "Approved")
