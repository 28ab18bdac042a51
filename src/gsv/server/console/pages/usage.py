from datetime import datetime, timedelta

from aiohttp import web

from gsv.kernel.config import keys, values
from gsv.protocol import config, oversight, proc, storage
from gsv.server.console.page_request import PageRequest
from gsv.server.console.routing import MenuEntry, Pages

pages = Pages(MenuEntry(80, "usage", icon="M5 20v-7M12 20V4M19 20V9"))

_SPANS = (7, 30, 90)


@pages.get("/usage")
async def usage(request: PageRequest) -> web.Response:
    span = request.number("days") if request.number("days") in _SPANS else _SPANS[1]
    found = await request.call(oversight.GetUsage(span))
    [zone] = (await request.call(config.GetConfig(f"config/{keys.SERVER_TIMEZONE.name}"))).entries
    today = datetime.fromtimestamp(
        request.kernel.clock.now_ms() / 1000, values.zone(zone.value or keys.host_zone_name())
    )
    used = {row.key: row for row in found.days}
    days = [today.date() - timedelta(days=ago) for ago in reversed(range(span))]
    rows = [used.get(day.isoformat()) for day in days]
    return await request.page(
        "usage.html",
        found=found,
        stored=await request.call(storage.GetStorage()),
        labels={process.pid: process.label for process in (await request.call(proc.List(limit=200))).processes},
        span=span,
        spans=_SPANS,
        days=[f"{day:%b} {day.day}" for day in days],
        costs=[row.cost_usd or 0 if row else 0 for row in rows],
        tokens=[row.input_tokens + row.output_tokens if row else 0 for row in rows],
    )
