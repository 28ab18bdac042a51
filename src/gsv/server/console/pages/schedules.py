"""Schedules, their runs, and the jobs that run or wait."""

from argparse import ArgumentTypeError

import msgspec
from aiohttp import web

from gsv.base.commands.sched.timing import interval_ms
from gsv.protocol import sched
from gsv.protocol.durations import format_duration
from gsv.protocol.errors import Invalid
from gsv.server.console.page_request import PAGE_SIZE, Visit, done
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


def _expression(visit: Visit) -> sched.Expression:
    zone = visit.trimmed("timezone") or None
    match visit["repeat"]:
        case "daily" | "weekdays" as repeat:
            hour, _, minute = visit["time"].partition(":")
            if not (hour.isdecimal() and minute.isdecimal()):
                raise Invalid("Give a time of day, such as 07:30.")
            return sched.Cron(f"{minute} {hour} * * {'*' if repeat == 'daily' else '1-5'}", zone)
        case "every":
            try:
                return sched.Every(interval_ms(visit["every"]))
            except ArgumentTypeError as error:
                raise Invalid(f"The interval is not valid: {error}") from error
        case "cron":
            return sched.Cron(visit.trimmed("cron"), zone)
    return sched.At(when=visit.trimmed("at"), timezone=zone)


def _target(visit: Visit) -> sched.Target:
    if visit["kind"] == "reminder":
        return sched.ReminderTarget(visit["text"])
    kind = sched.CommandTarget if visit["kind"] == "command" else sched.SpawnTarget
    return kind(visit["text"], visit["agent"] or None)


@pages.get("/schedules")
async def list_schedules(visit: Visit) -> web.Response:
    offset = visit.number("offset")
    found = await visit.call(sched.List(include_finished=True, limit=PAGE_SIZE, offset=offset))
    paging = (offset, PAGE_SIZE, offset + PAGE_SIZE < found.total)
    return await visit.page("schedules.html", found=found, when=_when, paging=paging, agents=await visit.agents())


@pages.get("/schedules/jobs")
async def jobs(visit: Visit) -> web.Response:
    return await visit.page(
        "jobs.html", found=await visit.call(sched.Jobs(visit["name"], PAGE_SIZE)), name=visit["name"]
    )


@pages.get("/schedules/{id}")
async def show(visit: Visit) -> web.Response:
    it = (await visit.call(sched.List(id=visit["id"]))).schedules[0]
    return await visit.page(
        "schedule.html",
        it=it,
        when=_when(it),
        what=_WHAT[type(it.target)],
        may_ask=not isinstance(it.target, sched.ReminderTarget),
        text=sched.text_of(it.target),
        upcoming=(await visit.call(sched.Next(it.id, count=3))).times if it.next_at else [],
        runs=(await visit.call(sched.History(it.id))).runs,
        jobs=(await visit.call(sched.Jobs(it.id, 1))).jobs,
    )


@pages.post("/schedules")
async def add(visit: Visit) -> web.Response:
    asks = bool(visit["asks"]) and visit["kind"] != "reminder"
    added = await visit.call(
        sched.Add(visit.trimmed("name"), _expression(visit), _target(visit), wait_for_approval=asks)
    )
    return done("Scheduled", go=link("/schedules", added.id))


@pages.post("/schedules/{id}")
async def edit(visit: Visit) -> web.Response:
    it = (await visit.call(sched.List(id=visit["id"]))).schedules[0]
    target = msgspec.structs.replace(it.target, **{_TEXT_FIELDS.get(type(it.target), "message"): visit["text"]})
    patch = {"target": target, "waitForApproval": bool(visit["asks"])}
    await visit.call(sched.Update(it.id, patch | ({"expression": _expression(visit)} if visit["repeat"] else {})))
    return done("Saved")


@pages.post("/schedules/{id}/switch")
async def switch(visit: Visit) -> web.Response:
    it = await visit.call(sched.Update(visit["id"], {"enabled": bool(visit["on"])}))
    return done("Turned on" if it.enabled else "Turned off")


@pages.post("/schedules/{id}/run")
async def run(visit: Visit) -> web.Response:
    result = await visit.call(sched.Run(visit["id"], "force"))
    return done("Started" if result.started else f"Not started: {result.reason}")


@pages.post("/schedules/{id}/remove")
async def remove(visit: Visit) -> web.Response:
    await visit.call(sched.Remove(visit["id"]))
    return done("Removed", go="/schedules")
