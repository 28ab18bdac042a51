from datetime import date, timedelta

from aiohttp import web

from gsv.protocol import oversight, sched, storage
from gsv.protocol.errors import Invalid, NotFound
from gsv.server.console import process_names
from gsv.server.console.page_request import PAGE_SIZE, PageRequest
from gsv.server.console.routing import MenuEntry, Pages, link

pages = Pages(MenuEntry(80, "usage", icon="M5 20v-7M12 20V4M19 20V9", is_advanced=True))

_SPANS = {1: "Today", 7: "7 days", 30: "30 days", 90: "90 days"}
_USUAL_SPAN = 30
_MOST_DAYS = 400
_ROWS_AT_FIRST = 10


@pages.get("/usage")
async def usage(request: PageRequest) -> web.Response:
    span = request.number("days") if request.number("days") in _SPANS else _USUAL_SPAN
    first, last = request.day("from"), request.day("to")
    is_range, problem = bool(first or last), None
    try:
        found = await request.call(oversight.GetUsage(span, None, first, last))
    except Invalid as error:
        found, problem, first, last = await request.call(oversight.GetUsage(span)), error.problem, None, None
    last = last or date.fromisoformat(found.today)
    count = min((last - first).days + 1 if first else span, last.toordinal())
    days = [last - timedelta(ago) for ago in reversed(range(min(count, _MOST_DAYS)))]
    used = {row.key: row for row in found.days}
    rows = [used.get(day.isoformat()) for day in days]

    by, offset = request["by"], request.number("offset")
    groups = {
        "agent": found.accounts,
        "origin": found.origins,
        "process": found.processes,
        "model": found.models,
        "day": found.days[::-1],
    }
    size = PAGE_SIZE if by in groups else _ROWS_AT_FIRST
    shown = (
        {by: groups[by][offset : offset + size]} if by in groups else {key: each[:size] for key, each in groups.items()}
    )
    return await request.page(
        "usage.html",
        found=found,
        problem=problem,
        stored=await request.call(storage.GetStorage()),
        span=0 if is_range and not problem else span,
        spans=_SPANS,
        period={"from": last - timedelta(count - 1), "to": last},
        days=days,
        costs=[row.cost_usd or 0 if row else 0 for row in rows],
        tokens=[row.input_tokens + row.output_tokens if row else 0 for row in rows],
        by=by if by in groups else "",
        groups=groups,
        shown=shown,
        paging=(offset, size, offset + size < len(groups.get(by, ()))),
        labels=await _labels(request, shown),
    )


async def _labels(request: PageRequest, shown: dict[str, list[oversight.UsageRow]]) -> dict[str, tuple[str, str]]:
    """Gives each process and schedule its name, and its address if it still has one."""
    keys = {row.key for group in ("origin", "process") for row in shown.get(group, ())}
    labels = {pid: (it.title, it.href) for pid, it in (await process_names.of(request, keys)).items()}
    for key in keys - labels.keys():
        labels[key] = await _schedule(request, key) if key.startswith("sched-") else ("Outside any chat", "")
    return labels


async def _schedule(request: PageRequest, schedule_id: str) -> tuple[str, str]:
    try:
        [it] = (await request.call(sched.List(id=schedule_id))).schedules
    except NotFound:
        return "A schedule that was removed", ""
    return f"Schedule: {it.name}", link("/schedules", it.id)
