"""The process tree, each process's conversations and segments, and the archives."""

from aiohttp import web
from markupsafe import Markup

from gsv.base.commands.proc.lifecycle import as_tree
from gsv.protocol import conversations, proc
from gsv.protocol.errors import NotFound
from gsv.runtime.process.state.chats import opening_of
from gsv.server.console import markdown, process_names, transcript
from gsv.server.console.page_request import PAGE_SIZE, PageRequest, done
from gsv.server.console.routing import MenuEntry, Pages, link

pages = Pages(MenuEntry(60, "processes", icon="M4 4h7v5H4zM13 15h7v5h-7zM7.5 9v8.5H13", is_advanced=True))

_PER_PAGE = 50
_ANSWER_CHARS = 25_000


@pages.get("/processes")
async def tree(request: PageRequest) -> web.Response:
    offset = request.number("offset")
    found = await request.call(proc.List(limit=_PER_PAGE, offset=offset))
    paging = (offset, _PER_PAGE, offset + _PER_PAGE < found.total)
    rows = list(as_tree(found.processes[::-1]))
    names = await process_names.of(request, [it.pid for it in found.processes])
    return await request.page("processes.html", rows=rows, names=names, paging=paging, agents=await request.agents())


@pages.post("/processes")
async def spawn(request: PageRequest) -> web.Response:
    label, prompt = request.trimmed("label"), request.trimmed("prompt")
    wanted = proc.Spawn(request["agent"] or None, label=label or opening_of(prompt), prompt=prompt or None)
    return done("Started", go=link("/processes", (await request.call(wanted)).pid))


@pages.get("/processes/archives")
async def archives(request: PageRequest) -> web.Response:
    found = await request.call(conversations.Archives(request["pid"] or None))
    return await request.page("archives.html", archives=found.archives[::-1])


@pages.get("/processes/archives/{id}")
@pages.get("/processes/{pid}/segments/{id}")
async def archive(request: PageRequest) -> web.Response:
    offset = request.number("offset")
    found = await request.call(
        conversations.ReadSegment(request["id"], request["pid"], request["c"] or None, PAGE_SIZE, offset)
        if request["pid"]
        else conversations.ReadArchive(request["id"], PAGE_SIZE, offset)
    )
    items = await transcript.items_of(found.messages)
    paging = (offset, PAGE_SIZE, found.truncated)
    return await request.page("archive.html", archive=found.archive, items=items, paging=paging)


@pages.get("/processes/{pid}")
async def show(request: PageRequest) -> web.Response:
    try:
        process = await request.call(proc.Get(request["pid"]))
    except NotFound as error:
        ended = (await process_names.of(request, [request["pid"]])).get(request["pid"])
        if not (ended and ended.href):
            raise NotFound("That task has ended, and its history is not kept.") from error
        return web.Response(status=303, headers={"Location": ended.href})
    names = await process_names.of(request, [process.pid, process.parent_pid], _ANSWER_CHARS)
    last = names[process.pid].last
    [answer] = await markdown.rendered([last.text if last else ""])
    listed = (await request.call(conversations.List(process.pid))).conversations
    chosen = request["c"] or proc.DEFAULT_CONVERSATION
    segments = (await request.call(conversations.Segments(process.pid, chosen))).segments
    return await request.page(
        "process.html",
        names=names,
        answer=Markup(answer),
        is_cut=bool(last and len(last.text) == _ANSWER_CHARS),
        process=process,
        conversations=listed,
        chosen=chosen,
        segments=segments[::-1][:200],
    )


@pages.get("/processes/{pid}/prompt")
async def prompt(request: PageRequest) -> web.Response:
    process = await request.call(proc.Get(request["pid"]))
    context = await request.call(proc.Context(process.pid, prefaces=False))
    return await request.page("process_prompt.html", process=process, context=context)


@pages.post("/processes/{pid}/reset")
async def reset(request: PageRequest) -> web.Response:
    await request.call(proc.Reset(request["pid"]))
    return done("Reset. Its history is in the archives.")


@pages.post("/processes/{pid}/kill")
async def kill(request: PageRequest) -> web.Response:
    await request.call(proc.Kill(request["pid"]))
    return done("Ended. Its history is in the archives.", go="/processes")
