"""Reading one chat."""

import asyncio
from urllib.parse import quote

import msgspec
from aiohttp import web
from msgspec.structs import replace

from gsv.base.commands.proc.transcript import chat_as_markdown
from gsv.kernel.offload import offload
from gsv.protocol import chats, conversations, proc
from gsv.protocol.errors import Invalid, NotFound, TimedOut
from gsv.server.console import highlighting, transcript
from gsv.server.console.page_request import PAGE_SIZE, PageRequest, done
from gsv.server.console.pages.chat.listing import sidebar
from gsv.server.console.pages.settings.model import has_model
from gsv.server.console.routing import Pages, link

pages = Pages()

_BEFORE_A_HIT = 10
_EXPORTED_AT_ONCE = 1000
_HIGHLIGHT_BYTES = 2**20
_HIGHLIGHT_SECONDS = 20


def address(request: PageRequest) -> tuple[str | None, str]:
    return request["pid"] or None, request["c"] or proc.DEFAULT_CONVERSATION


@pages.get("/")
async def home(request: PageRequest) -> web.Response:
    return web.Response(status=303, headers={"Location": "/chat" if await has_model(request) else "/settings/setup"})


@pages.get("/chat")
@pages.get("/chat/{pid}")
async def chat(request: PageRequest) -> web.Response:
    """`before` and `after` are for static/thread.js, and `at` opens the chat at one message."""
    try:
        info = await request.call(chats.Get(*address(request)))
    except NotFound as error:
        return await _ended(request, error)
    is_same = request["generation"] in ("", str(info.generation))  # or the page's messages are gone, and it starts anew
    after = request.number("after") if request["after"] and is_same else None
    wanted = proc.History(info.chat.pid, info.chat.conversation_id, PAGE_SIZE, whole=True)
    if at := request.number("at"):
        messages, has_earlier, has_later = await _around(request, wanted, at)
    else:
        before = request.number("before") or None
        history = await request.call(replace(wanted, before_message_id=before, after_message_id=after))
        messages = history.messages
        has_earlier, has_later = history.truncated and after is None, history.truncated and after is not None
    since = (is_same and request.number("since")) or (messages[0].timestamp if messages else 0)
    items, work, frame = await asyncio.gather(
        transcript.items_of(messages, in_full=after is not None),
        request.call(chats.Work(info.chat.pid, info.chat.conversation_id, since)),
        sidebar(request),
    )
    cursor = transcript.settled_through(messages, items, after or 0)
    if has_later and cursor == after:  # one step has more results than a page holds
        cursor = messages[-1].id
    return await request.page(
        "chat.html",
        info=info,
        items=items,
        work=work,
        by_run=transcript.work_by_run(work),
        last_steps=transcript.last_steps(items),
        cursor=cursor,
        since=since,
        is_update=after is not None,
        has_earlier=has_earlier,
        later=messages[-1].id if has_later else None,
        **frame,
    )


async def _around(request: PageRequest, wanted: proc.History, at: int) -> tuple[list[proc.HistoryMessage], bool, bool]:
    earlier = await request.call(replace(wanted, limit=_BEFORE_A_HIT, before_message_id=at))
    rest = await request.call(replace(wanted, after_message_id=earlier.messages[-1].id if earlier.messages else 0))
    return earlier.messages + rest.messages, earlier.truncated, rest.truncated


async def _ended(request: PageRequest, error: NotFound) -> web.Response:
    """A link may outlive its chat, whose archive then stands in for it."""
    pid, conversation_id = address(request)
    try:
        found = [] if request["after"] else (await request.call(conversations.Archives(pid))).archives
    except NotFound:
        found = []
    if left := [each for each in found if each.conversation_id == conversation_id and each.kind != "resend"]:
        return web.Response(status=303, headers={"Location": link("/processes/archives", left[-1].id)})
    raise NotFound("This chat does not exist. It may have been deleted.") from error


@pages.get("/chat/{pid}/messages/{id}")
async def whole_message(request: PageRequest) -> web.Response:
    found = await request.call(proc.GetMessage(request.number("id"), request["pid"]))
    [item] = await transcript.items_of([found.message], in_full=True)
    return await request.page("message.html", pid=found.pid, item=item, c=request["c"])


@pages.get("/chat/{pid}/export")
async def export(request: PageRequest) -> web.Response:
    info = await request.call(chats.Get(*address(request)))
    wanted = proc.History(*address(request), _EXPORTED_AT_ONCE, after_message_id=0, whole=True)
    messages: list[proc.HistoryMessage] = []
    while page := (await request.call(wanted)).messages:
        messages += [message for message in page if message.role != "toolResult" or message.files]
        wanted = replace(wanted, after_message_id=page[-1].id)
    text = await asyncio.to_thread(chat_as_markdown, info.chat.title, info.run_as, messages)
    name = quote(f"{info.chat.title.replace('/', '-')}.md", safe="")
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{name}"}
    return web.Response(body=text.encode(errors="replace"), content_type="text/markdown", headers=headers)


@pages.post("/chat/highlight", max_bytes=_HIGHLIGHT_BYTES)
async def highlight(request: PageRequest) -> web.Response:
    try:
        blocks = msgspec.json.decode(request["blocks"], type=list[tuple[str, str]])
        async with asyncio.timeout(_HIGHLIGHT_SECONDS):
            return done(blocks=await offload(highlighting.each_to_html, blocks))
    except msgspec.DecodeError as error:
        raise Invalid("Give a JSON list of pairs, each a language and its code.") from error
    except TimeoutError as error:
        raise TimedOut("Colouring the code took too long, so it stays plain.") from error
