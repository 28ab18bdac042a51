from typing import Any

from aiohttp import web
from markupsafe import Markup
from msgspec.structs import replace

from gsv.protocol import sched
from gsv.protocol.durations import format_duration
from gsv.protocol.errors import Invalid, NotFound
from gsv.protocol.remedies import Problem
from gsv.runtime.process.state.chats import opening_of
from gsv.server.console import markdown, process_names, schedule_timing, time_zone
from gsv.server.console.page_request import PAGE_SIZE, PageRequest, done
from gsv.server.console.routing import MenuEntry, Pages, link

pages = Pages(MenuEntry(40, "schedules", icon="M3 12a9 9 0 1 0 18 0 9 9 0 1 0-18 0M12 7v5l3 2"))

_TEXT_FIELDS = {sched.SpawnTarget: "prompt", sched.CommandTarget: "command"}
_WHAT = {
    sched.SpawnTarget: "Asks an agent",
    sched.CommandTarget: "Runs a shell command",
    sched.EventTarget: "Writes to a chat",
    sched.ReminderTarget: "Reminds you",
}
_KEPT_RUNS = 200
_FORM = {"days": schedule_timing.DAYS, "when": schedule_timing.in_words}


def _target(request: PageRequest) -> sched.Target:
    match request["kind"]:
        case "reminder":
            return sched.ReminderTarget(request["text"])
        case "command":
            return sched.CommandTarget(request["text"], request["account"] or None)
    return sched.SpawnTarget(request["text"], request["agent"] or None)


async def _schedule(request: PageRequest) -> sched.ScheduleInfo:
    return (await request.call(sched.List(id=request["id"]))).schedules[0]


def _problem(run: sched.RunInfo) -> Problem | None:
    return run.problem or (Problem(run.error) if run.error else None)


@pages.get("/schedules")
async def list_schedules(request: PageRequest) -> web.Response:
    offset = request.number("offset")
    found = await request.call(sched.List(include_finished=True, limit=PAGE_SIZE, offset=offset))
    return await request.page(
        "schedules.html",
        found=found,
        paging=(offset, PAGE_SIZE, offset + PAGE_SIZE < found.total),
        agents=await request.agents(),
        timing=schedule_timing.Timing((await request.zone()).key),
        starts_at_boot=(await request.call(sched.Status())).starts_at_boot,
        **_FORM,
    )


@pages.post("/schedules/zone")
async def choose_zone(request: PageRequest) -> web.Response:
    await time_zone.choose(request, request.trimmed("zone"))
    return done("Time zone changed. Schedules that you have keep theirs.", go="/schedules")


@pages.get("/schedules/jobs")
async def jobs(request: PageRequest) -> web.Response:
    found = await request.call(sched.Jobs(request["name"], PAGE_SIZE))
    names = await process_names.of(request, [job.id for job in found.jobs])
    return await request.page("jobs.html", found=found, name=request["name"], names=names)


@pages.get("/schedules/{id}")
async def show(request: PageRequest) -> web.Response:
    it, offset = await _schedule(request), request.number("offset")
    runs = (await request.call(sched.History(it.id, min(offset + PAGE_SIZE + 1, _KEPT_RUNS + 1)))).runs[offset:]
    return await request.page(
        "schedule.html",
        it=it,
        what=_WHAT[type(it.target)],
        kind=it.target.__struct_config__.tag,
        text=sched.text_of(it.target),
        timing=schedule_timing.of(it),
        time_limit=format_duration(it.plan.timeout_ms),
        agents=await request.agents(),
        names=await process_names.of(request, [it.created_by, getattr(it.target, "pid", None)]),
        upcoming=(await request.call(sched.Next(it.id, count=3))).times if it.next_at else [],
        runs=[(run, _problem(run), markdown.as_words(run.summary[:600])) for run in runs[:PAGE_SIZE]],
        paging=(offset, PAGE_SIZE, len(runs) > PAGE_SIZE),
        jobs=(await request.call(sched.Jobs(it.id, 1))).jobs,
        **_FORM,
    )


@pages.get("/schedules/{id}/runs/{run}")
async def result(request: PageRequest) -> web.Response:
    it = await _schedule(request)
    runs = (await request.call(sched.History(it.id, _KEPT_RUNS + 1))).runs
    if (run := next((each for each in runs if each.run_id == request["run"]), None)) is None:
        raise NotFound(f"That run is no longer kept. A schedule keeps its last {_KEPT_RUNS}.")
    is_output = isinstance(it.target, sched.CommandTarget)
    return await request.page(
        "schedule_run.html",
        it=it,
        run=run,
        problem=_problem(run),
        html=None if is_output else Markup((await markdown.rendered([run.summary]))[0]),
        process=(await process_names.of(request, [run.pid])).get(run.pid or ""),
    )


@pages.post("/schedules")
async def add(request: PageRequest) -> web.Response:
    asks = bool(request["asks"]) and request["kind"] != "reminder"
    name = request.trimmed("name") or opening_of(request["text"]) or "unnamed"
    added = await request.call(
        sched.Add(name, schedule_timing.expression(request), _target(request), wait_for_approval=asks)
    )
    return done("Scheduled", go=link("/schedules", added.id))


@pages.post("/schedules/{id}")
async def edit(request: PageRequest) -> web.Response:
    it = await _schedule(request)
    changes = {_TEXT_FIELDS.get(type(it.target), "message"): request["text"]}
    if request["account"] not in ("", it.runs_as) and type(it.target) in _TEXT_FIELDS:
        changes["run_as"] = request["account"]
    patch: dict[str, Any] = {"name": request.trimmed("name") or it.name, "target": replace(it.target, **changes)}
    if not isinstance(it.target, sched.ReminderTarget):
        patch |= {
            "waitForApproval": bool(request["asks"]),
            "quiet": bool(request["quiet"]),
            "timeoutMs": schedule_timing.length_ms(request["time_limit"] or "30m", "the time limit"),
            "budgetUsd": _dollars(request.trimmed("budget")),
        }
    if not schedule_timing.is_same(wanted := schedule_timing.expression(request), it):
        patch["expression"] = wanted
    await request.call(sched.Update(it.id, patch))
    return done("Saved")


def _dollars(typed: str) -> float | None:
    number = typed.removeprefix("$")
    if number and not (number.isascii() and number.replace(".", "", 1).isdecimal() and len(number) < 12):
        raise Invalid("Give the daily budget in dollars, such as 0.50, or leave it empty.")
    return float(number) if number else None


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
