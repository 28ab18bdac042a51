"""The process tree, each process's conversations and segments, and the archives."""

from collections import defaultdict

from aiohttp import web

from gsv.protocol import conversations, proc
from gsv.server.console import transcript
from gsv.server.console.page_request import PAGE_SIZE, Visit, done
from gsv.server.console.routing import MenuEntry, Pages, link

pages = Pages(MenuEntry(60, "processes", icon="M4 4h7v5H4zM13 15h7v5h-7zM7.5 9v8.5H13"))

_PER_PAGE = 100


def _tree(processes: list[proc.ProcessInfo]) -> list[tuple[int, proc.ProcessInfo]]:
    """Depth first, with each one's depth. One whose parent is on another page is a root here."""
    pids = {process.pid for process in processes}
    children = defaultdict(list)
    for process in processes:
        children[process.parent_pid if process.parent_pid in pids else None].append(process)
    rows, pending = [], [(0, root) for root in children[None]]
    while pending:
        rows.append(row := pending.pop())
        pending += [(row[0] + 1, child) for child in children[row[1].pid]]
    return rows


@pages.get("/processes")
async def tree(visit: Visit) -> web.Response:
    offset = visit.number("offset")
    found = await visit.call(proc.List(limit=_PER_PAGE, offset=offset))
    paging = (offset, _PER_PAGE, offset + _PER_PAGE < found.total)
    return await visit.page("processes.html", rows=_tree(found.processes), paging=paging, agents=await visit.agents())


@pages.post("/processes")
async def spawn(visit: Visit) -> web.Response:
    wanted = proc.Spawn(visit["agent"] or None, label=visit.trimmed("label"), prompt=visit.trimmed("prompt") or None)
    return done("Started", go=link("/processes", (await visit.call(wanted)).pid))


@pages.get("/processes/search")
async def search(visit: Visit) -> web.Response:
    hits = (await visit.call(proc.Search(visit["q"], limit=PAGE_SIZE))).hits if visit.trimmed("q") else []
    return await visit.page("history_search.html", query=visit["q"], hits=hits)


@pages.get("/processes/archives")
async def archives(visit: Visit) -> web.Response:
    found = await visit.call(conversations.Archives(visit["pid"] or None))
    return await visit.page("archives.html", archives=found.archives[::-1])


@pages.get("/processes/archives/{id}")
@pages.get("/processes/{pid}/segments/{id}")
async def archive(visit: Visit) -> web.Response:
    offset = visit.number("offset")
    found = await visit.call(
        conversations.ReadSegment(visit["id"], visit["pid"], visit["c"] or None, PAGE_SIZE, offset)
        if visit["pid"]
        else conversations.ReadArchive(visit["id"], PAGE_SIZE, offset)
    )
    items = await transcript.items_of(found.messages)
    paging = (offset, PAGE_SIZE, found.truncated)
    return await visit.page("archive.html", archive=found.archive, items=items, paging=paging)


@pages.get("/processes/{pid}")
async def show(visit: Visit) -> web.Response:
    process = await visit.call(proc.Get(visit["pid"]))
    listed = (await visit.call(conversations.List(process.pid))).conversations
    chosen = visit["c"] or proc.DEFAULT_CONVERSATION
    segments = (await visit.call(conversations.Segments(process.pid, chosen))).segments
    return await visit.page(
        "process.html", process=process, conversations=listed, chosen=chosen, segments=segments[::-1][:200]
    )


@pages.get("/processes/{pid}/prompt")
async def prompt(visit: Visit) -> web.Response:
    process = await visit.call(proc.Get(visit["pid"]))
    return await visit.page("process_prompt.html", process=process, context=await visit.call(proc.Context(process.pid)))


@pages.post("/processes/{pid}/reset")
async def reset(visit: Visit) -> web.Response:
    await visit.call(proc.Reset(visit["pid"]))
    return done("Reset. Its history is in the archives.")


@pages.post("/processes/{pid}/kill")
async def kill(visit: Visit) -> web.Response:
    await visit.call(proc.Kill(visit["pid"]))
    return done("Killed. Its history is in the archives.", go="/processes")
