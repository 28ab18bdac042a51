"""What was spent, and what was done."""

from datetime import datetime, timedelta

from aiohttp import web

from gsv.kernel.config import keys, values
from gsv.protocol import config, oversight, proc, storage
from gsv.server.console.routing import Pages
from gsv.server.console.visit import PAGE_SIZE, Visit

pages = Pages()

_SPANS = (7, 30, 90)


@pages.get("/usage")
async def usage(visit: Visit) -> web.Response:
    span = visit.number("days") if visit.number("days") in _SPANS else _SPANS[1]
    found = await visit.call(oversight.GetUsage(span))
    [zone] = (await visit.call(config.GetConfig(f"config/{keys.SERVER_TIMEZONE.name}"))).entries
    today = datetime.fromtimestamp(visit.kernel.clock.now_ms() / 1000, values.zone(zone.value or keys.host_zone_name()))
    used = {row.key: row for row in found.days}
    days = [today.date() - timedelta(days=ago) for ago in reversed(range(span))]
    rows = [used.get(day.isoformat()) for day in days]
    return await visit.page(
        "usage.html",
        found=found,
        stored=await visit.call(storage.GetStorage()),
        labels={process.pid: process.label for process in (await visit.call(proc.List(limit=200))).processes},
        span=span,
        spans=_SPANS,
        days=[f"{day:%b} {day.day}" for day in days],
        costs=[row.cost_usd or 0 if row else 0 for row in rows],
        tokens=[row.input_tokens + row.output_tokens if row else 0 for row in rows],
    )


@pages.get("/audit")
async def audit(visit: Visit) -> web.Response:
    pid, call = visit.trimmed("pid"), visit.trimmed("call")
    wanted = oversight.GetAudit(PAGE_SIZE + 1, visit.number("before") or None, pid or None, call or None)
    entries = (await visit.call(wanted)).entries[::-1]
    return await visit.page(
        "audit.html", entries=entries[:PAGE_SIZE], more=len(entries) > PAGE_SIZE, pid=pid, call=call
    )
