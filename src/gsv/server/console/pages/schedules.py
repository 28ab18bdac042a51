from argparse import ArgumentTypeError

import msgspec
from aiohttp import web

from gsv.base.commands.sched.timing import interval_ms
from gsv.protocol import sched
from gsv.protocol.durations import format_duration
from gsv.protocol.errors import Invalid
from gsv.server.console.page_request import PAGE_SIZE, PageRequest, done
from gsv.server.console.routing import MenuEntry, Pages, link

pages = Pages(MenuEntry(40, "schedules", icon="M3 12a9 9 0 1 0 18 0 9 9 0 1 0-18 0M12 7v5l3 2"))

_TEXT_FIELDS = {sched.SpawnTarget: "prompt", sched.CommandTarget: "command"}
_WHAT = {
    sched.SpawnTarget: "Asks an agent",
    sched.CommandTarget: "Runs a shell command",
    sched.EventTarget: "Sends a process an event",
    sched.ReminderTarget: "Reminds you",
}
_DAYS = {"*": "Every day", "1-5": "On weekdays"}


def _when(it: sched.ScheduleInfo) -> str:
    match it.expression:
        case sched.Every(every_ms=milliseconds):
            return f"Every {format_duration(milliseconds)}"
        case sched.Cron(expr=fields):
            match fields.split():
                case [minute, hour, "*", "*", days] if (minute + hour).isdecimal() and days in _DAYS:
                    return f"{_DAYS[days]} at {int(hour):02}:{int(minute):02}, {it.timezone}"
            return f"{fields}, {it.timezone}"
    return "Once"


def _expression(request: PageRequest) -> sched.Expression:
    zone = request.trimmed("timezone") or None
    match request["repeat"]:
        case "daily" | "weekdays" as repeat:
            hour, _, minute = request["time"].partition(":")
            if not (hour.isdecimal() and minute.isdecimal()):
                raise Invalid("Give a time of day, such as 07:30.")
            return sched.Cron(f"{minute} {hour} * * {'*' if repeat == 'daily' else '1-5'}", zone)
        case "every":
            try:
                return sched.Every(interval_ms(request["every"]))
            except ArgumentTypeError as error:
                raise Invalid(f"The interval is not valid: {error}") from error
        case "cron":
            return sched.Cron(request.trimmed("cron"), zone)
    return sched.At(when=request.trimmed("at"), timezone=zone)


def _target(request: PageRequest) -> sched.Target:
    if request["kind"] == "reminder":
        return sched.ReminderTarget(request["text"])
    kind = sched.CommandTarget if request["kind"] == "command" else sched.SpawnTarget
    return kind(request["text"], request["agent"] or None)


@pages.get("/schedules")
async def list_schedules(request: PageRequest) -> web.Response:
    offset = request.number("offset")
    found = await request.call(sched.List(include_finished=True, limit=PAGE_SIZE, offset=offset))
    paging = (offset, PAGE_SIZE, offset + PAGE_SIZE < found.total)
    return await request.page("schedules.html", found=found, when=_when, paging=paging, agents=await request.agents())


@pages.get("/schedules/jobs")
async def jobs(request: PageRequest) -> web.Response:
    return await request.page(
        "jobs.html", found=await request.call(sched.Jobs(request["name"], PAGE_SIZE)), name=request["name"]
    )


@pages.get("/schedules/{id}")
async def show(request: PageRequest) -> web.Response:
    it = (await request.call(sched.List(id=request["id"]))).schedules[0]
    return await request.page(
        "schedule.html",
        it=it,
        when=_when(it),
        what=_WHAT[type(it.target)],
        may_ask=not isinstance(it.target, sched.ReminderTarget),
        text=sched.text_of(it.target),
        upcoming=(await request.call(sched.Next(it.id, count=3))).times if it.next_at else [],
        runs=(await request.call(sched.History(it.id))).runs,
        jobs=(await request.call(sched.Jobs(it.id, 1))).jobs,
    )


@pages.post("/schedules")
async def add(request: PageRequest) -> web.Response:
    asks = bool(request["asks"]) and request["kind"] != "reminder"
    added = await request.call(
        sched.Add(request.trimmed("name"), _expression(request), _target(request), wait_for_approval=asks)
    )
    return done("Scheduled", go=link("/schedules", added.id))


@pages.post("/schedules/{id}")
async def edit(request: PageRequest) -> web.Response:
    it = (await request.call(sched.List(id=request["id"]))).schedules[0]
    target = msgspec.structs.replace(it.target, **{_TEXT_FIELDS.get(type(it.target), "message"): request["text"]})
    patch = {"target": target, "waitForApproval": bool(request["asks"])}
    await request.call(sched.Update(it.id, patch | ({"expression": _expression(request)} if request["repeat"] else {})))
    return done("Saved")


@pages.post("/schedules/{id}/switch")
async def switch(request: PageRequest) -> web.Response:
    it = await request.call(sched.Update(request["id"], {"enabled": bool(request["on"])}))
    return done("Turned on" if it.enabled else "Turned off")


@pages.post("/schedules/{id}/run")
async def run(request: PageRequest) -> web.Response:
    result = await request.call(sched.Run(request["id"], "force"))
    return done("Started" if result.started else f"Not started: {result.reason}")


@pages.post("/schedules/{id}/remove")
async def remove(request: PageRequest) -> web.Response:
    await request.call(sched.Remove(request["id"]))
    return done("Removed", go="/schedules")
