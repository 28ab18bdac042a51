from aiohttp import web
from markupsafe import Markup

from gsv.protocol import notices, oversight, proc
from gsv.protocol.errors import Invalid
from gsv.server.console import markdown
from gsv.server.console.page_request import PageRequest, done
from gsv.server.console.routing import MenuEntry, Pages, chat_link, link

pages = Pages(MenuEntry(20, "inbox", icon="M3 13l3-8h12l3 8v6H3zM3 13h5l1 3h6l1-3h5"))

_PER_PAGE = 20
_MOST_NOTICES = 1000
_APPROVALS_SHOWN = 10
_PROSE = ("result", "reminder", "message")  # other kinds quote commands, which Markdown would garble


@pages.get("/inbox")
async def inbox(request: PageRequest) -> web.Response:
    offset = min(request.number("offset"), _MOST_NOTICES - _PER_PAGE)
    found = await request.call(notices.List(limit=min(offset + _PER_PAGE + 1, _MOST_NOTICES)))
    asked = (await request.call(oversight.ListApprovals())).approvals
    asking = {approval.pid for approval in asked}
    page = [  # an approval's card stands for its notice, unless it expired unanswered
        notice
        for notice in found.notices[::-1][offset : offset + _PER_PAGE]
        if notice.kind != "approval" or not (notice.read or notice.source in asking)
    ]
    prose = [notice for notice in page if notice.kind in _PROSE and len(notice.text) <= 1500]
    html = await markdown.rendered([notice.text for notice in prose])
    return await request.page(
        "inbox.html",
        approvals=asked[:_APPROVALS_SHOWN],
        asked=len(asked),
        notices=page,
        html={notice.id: Markup(each) for notice, each in zip(prose, html, strict=True)},
        prose=_PROSE,
        links={notice.id: _links(notice) for notice in page},
        unread=found.unread,
        paging=(offset, _PER_PAGE, len(found.notices) > offset + _PER_PAGE),
    )


def _links(notice: notices.NoticeInfo) -> list[tuple[str, str]]:
    """Returns the labels and addresses of where it came from."""
    pid = notice.pid or (notice.source.startswith(("proc:", f"{proc.PERSONAL}:")) and notice.source)
    found = [("Open the chat", chat_link(pid, notice.conversation_id or proc.DEFAULT_CONVERSATION))] if pid else []
    if notice.kind == "remembered":
        found.append(("Open Memory", "/memory"))
    if notice.source.startswith("sched-"):
        found.append(("Open the schedule", link("/schedules", notice.source)))
    return found


@pages.get("/inbox/count")
async def count(request: PageRequest) -> web.Response:
    """Serves the frame alone, for pages that follow nothing but its badge."""
    return await request.page("base.html")


@pages.post("/inbox/read")
async def mark_read(request: PageRequest) -> web.Response:
    await request.call(notices.MarkRead([request.number("id")] if request["id"] else None))
    return done()


@pages.post("/inbox/approvals/{id}")
async def answer(request: PageRequest) -> web.Response:
    match request["answer"]:
        case "deny":
            await request.call(oversight.Answer(request["id"], "deny"))
        case "once":
            await request.call(oversight.Answer(request["id"], "approve"))
        case "conversation" | "always" as span:
            await request.call(oversight.Answer(request["id"], "approve", remember=span))
        case _:
            raise Invalid("Choose whether to approve or to deny.")
    return done("Denied" if request["answer"] == "deny" else "Approved")
