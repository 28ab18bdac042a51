from functools import partial

import msgspec
from msgspec.structs import asdict, replace

from gsv.kernel import notices
from gsv.kernel.approval import grants
from gsv.kernel.context import Context
from gsv.kernel.gate import call_action
from gsv.kernel.notices import Runaway
from gsv.kernel.store.columns import new_id
from gsv.kernel.store.transaction import Tx
from gsv.kernel.table import Table
from gsv.protocol import sched
from gsv.protocol.errors import Forbidden, Invalid, LimitReached
from gsv.protocol.oversight import AddGrant, GrantScope
from gsv.runtime.process.state import chat_lines, processes
from gsv.runtime.process.syscalls.grants import scopes_of
from gsv.services.schedules import authoring, endings, firing, guards, occurrences, records, schedules, triggers
from gsv.services.schedules.admission import Admission, Need
from gsv.services.schedules.removal import remove_schedule
from gsv.services.schedules.schedules import Schedule
from gsv.services.schedules.typed_times import parse_moment

table = Table()

MAX_SCHEDULES = 20_000
MAX_SCHEDULES_BY_AGENTS = 100


@table.write(by_effects=True, subject=lambda args: args.name)
def add(ctx: Context, args: sched.Add) -> sched.ScheduleInfo:
    return triggers.watching(ctx, partial(_add, args))


def _add(args: sched.Add, ctx: Context) -> sched.ScheduleInfo:
    authoring.refuse_if_scheduled(ctx)
    _check_room(ctx)
    given = sched.Plan(**{name: value for name, value in asdict(args).items() if name != "allow"})
    zone = occurrences.zone_of(given.expression, authoring.own_zone(ctx))
    plan = authoring.checked(ctx, given, zone)
    first_at = occurrences.first_due(plan.expression, zone, ctx.tx.now)
    author = authoring.author_of(ctx, plan)
    schedule = Schedule(
        new_id("sched"), ctx.caller.owner.uid, plan, author, zone.key, first_at if plan.enabled else None
    )
    allow = _scopes(ctx, args.allow)
    guards.declare(ctx, args, "set up", None, schedule, allow)
    return _store(ctx.tx, schedule, allow)


@table.write(by_effects=True, subject=lambda args: args.id)
def update(ctx: Context, args: sched.Update) -> sched.ScheduleInfo:
    return triggers.watching(ctx, partial(_update, args))


def _update(args: sched.Update, ctx: Context) -> sched.ScheduleInfo:
    tx, old = ctx.tx, schedules.find(ctx.tx, ctx.caller, args.id)
    turns_off = args.patch.get("enabled") is False
    if not turns_off or len(args.patch) > 1 or args.allow:
        authoring.refuse_if_scheduled(ctx)
    try:
        plan = msgspec.convert(msgspec.to_builtins(old.plan) | args.patch, sched.Plan)
    except msgspec.ValidationError as error:
        raise Invalid(f"The schedule is unchanged: {error}.") from error
    is_retimed = "expression" in args.patch
    if is_retimed and not turns_off and old.is_spent(tx.now):  # it was off only because its one time had come
        plan = replace(plan, enabled=True)
    zone, new = occurrences.zone_of(plan.expression, old.zone), replace(old, plan=plan)
    # An agent that switches on what a person switched off is editing it.
    is_revived = plan.enabled and not old.plan.enabled and not ctx.caller.is_person
    is_rewritten = replace(plan, enabled=old.plan.enabled) != old.plan or bool(args.allow)
    is_rewritten |= "target" in args.patch and schedules.lacks_account(tx, old)  # another may have its name now
    if is_rewritten or is_revived:
        plan = authoring.checked(ctx, plan, zone)
        new = replace(new, plan=plan, timezone=zone.key, began_as_persons=old.is_persons)
        notices.end_streak(tx, old.owner_uid, endings.check_streak(old.id))
    if turns_off:
        new = replace(new, next_at=None)
        if waiting := records.first(tx, "schedule_id = ? AND status = 'waiting'", new.id):
            records.update(tx, waiting, status="skipped", finished_at=tx.now, error="It was disabled while it waited.")
    elif plan.enabled and (is_retimed or not old.plan.enabled):
        new = replace(new, next_at=occurrences.first_due(plan.expression, zone, tx.now), paused=None, failures=0)
        notices.end_streak(tx, new.owner_uid, endings.failing_streak(new))
    allow = _scopes(ctx, args.allow)
    verb = "change" if is_rewritten else "switch off" if turns_off else "switch on"
    is_approved = guards.declare(ctx, args, verb, old, new, allow)
    if is_rewritten or is_revived:
        new = replace(new, author=authoring.after_edit(ctx, old, plan, is_approved=is_approved))
    return _store(tx, new, allow)


@table.write(by_effects=True, subject=lambda args: args.id)
def remove(ctx: Context, args: sched.Remove) -> sched.RemoveResult:
    tx, acting = ctx.tx, ctx.caller.process
    try:
        schedule = schedules.find(tx, ctx.caller, args.id)
    except schedules.Unreadable as damage:
        ctx.declare(call_action(ctx.caller, args, damage.id, "mutating", "destructive", "person-made"))
        remove_schedule(tx, damage.id, archive=True)
        return sched.RemoveResult(damage.id)
    guards.declare(ctx, args, "remove", schedule, None, [])
    chat_lines.mark_undone(tx, schedule.owner_uid, schedule.id)
    if acting and acting.schedule_id == schedule.id:  # its work is done, but its run has yet to report
        schedules.save(tx, replace(schedule, plan=replace(schedule.plan, enabled=False), next_at=None, removed=True))
    else:
        remove_schedule(tx, schedule.id, archive=True)
    return sched.RemoveResult(schedule.id)


@table.read()
def list_schedules(ctx: Context, args: sched.List) -> sched.ListResult:
    tx = ctx.tx
    if args.id:
        return sched.ListResult([schedules.describe(tx, schedules.find(tx, ctx.caller, args.id))], 1, [])
    condition, parameter = schedules.visible_to(ctx.caller, ctx.caller.subject_uid(args.uid, "schedules"))
    condition += "" if args.include_finished else f" AND (finished_at IS NULL OR {schedules.HAS_OPEN_RUN})"
    if args.run_as:
        condition += f" AND uid = {ctx.caller.own_account(tx, args.run_as).uid}"
    found, damaged = schedules.select_with_damage(
        tx, f"{condition} ORDER BY name LIMIT ? OFFSET ?", parameter, args.limit, args.offset
    )
    total = tx.value(f"SELECT COUNT(*) FROM schedules WHERE {condition}", parameter)
    return sched.ListResult(
        [schedules.describe(tx, schedule) for schedule in found], total, [each.id for each in damaged]
    )


@table.write(by_effects=True, subject=lambda args: args.id)
def run(ctx: Context, args: sched.Run) -> sched.RunResult:
    tx = ctx.tx
    authoring.refuse_if_scheduled(ctx)
    schedule = schedules.find(tx, ctx.caller, args.id)
    if not schedule.plan.enabled and schedule.author.is_person and not ctx.caller.is_person:
        raise Forbidden("A person wrote that schedule, and it is switched off. Only they can run it.")
    guards.declare(ctx, args, "run", schedule, None, [])
    job = firing.request_run(tx, schedule, tx.now) if args.mode == "force" else firing.fire(tx, schedule.id)
    if job is None:
        when = f"not due until {occurrences.shown(schedule.next_at, schedule.zone)}" if schedule.next_at else "disabled"
        when = "waiting for mail" if schedule.plan.enabled and not schedule.next_at else when
        return sched.RunResult(schedule.id, False, f"It is {when}. Add --force to run it now.", None)
    [job] = records.select(tx, "serial = ?", job.serial)
    if job.status == "waiting":
        decision = Admission(tx).decide(Need.of(schedule))
        reason = "It is in line to start." if decision.is_ready else f"It waits, because {decision.reason}."
        return sched.RunResult(schedule.id, False, reason, None)
    started = job.started_at is not None
    return sched.RunResult(schedule.id, started, "" if started else str(job.error), job.info())


@table.read(subject=lambda args: args.id)
def history(ctx: Context, args: sched.History) -> sched.HistoryResult:
    schedule_id = schedules.find(ctx.tx, ctx.caller, args.id).id
    found = records.select(
        ctx.tx, "schedule_id = ? AND status != 'waiting' ORDER BY serial DESC LIMIT ?", schedule_id, args.limit
    )
    for job in found:
        ctx.note_outside(records.mark(ctx.tx, job) if ctx.caller.process and not ctx.outside else None)
    return sched.HistoryResult(schedule_id, [job.info() for job in found])


@table.read()
def next_times(ctx: Context, args: sched.Next) -> sched.NextResult:
    if (args.id is None) == (args.expression is None):
        raise Invalid("Give either a schedule or a time expression.")
    schedule = schedules.find(ctx.tx, ctx.caller, args.id) if args.id else None
    expression = schedule.plan.expression if schedule else args.expression
    assert expression is not None
    zone = occurrences.zone_of(
        expression, occurrences.zone_named(args.timezone, schedule.zone if schedule else authoring.own_zone(ctx))
    )
    after = parse_moment(args.after, zone, ctx.tx.now, needs_time=False) if args.after else ctx.tx.now
    expression = occurrences.fixed(expression, zone, after)
    times = [occurrences.first_after(expression, zone, after)]
    while len(times) < args.count and (following := occurrences.next_after(expression, times[-1])):
        times.append(following)
    return sched.NextResult([occurrences.shown(at, zone) for at in times if at <= occurrences.LATEST_MS])


def _scopes(ctx: Context, wanted: list[AddGrant]) -> list[GrantScope]:
    return [scope for grant in wanted for scope in scopes_of(ctx, grant)]


def _store(tx: Tx, schedule: Schedule, allow: list[GrantScope]) -> sched.ScheduleInfo:
    target = schedule.plan.target
    schedules.save(tx, schedule)
    receiver = processes.by_pid(tx, target.pid) if isinstance(target, sched.EventTarget) else None
    uid = receiver.uid if receiver else schedule.author.uid
    tx.run("UPDATE grants SET uid = ? WHERE pid = ?", uid, schedule.id)  # they follow the account that does the work
    for scope in allow:
        grants.add(tx, uid, scope, (schedule.id, None), None)
    return schedules.describe(tx, schedule)


def _check_room(ctx: Context) -> None:
    tx, owner_uid = ctx.tx, ctx.caller.owner.uid
    if tx.value("SELECT COUNT(*) FROM schedules WHERE owner_uid = ?", owner_uid) >= MAX_SCHEDULES:
        raise LimitReached(f"A person may have {MAX_SCHEDULES} schedules. Remove some first.")
    by_agents = "SELECT COUNT(*) FROM schedules WHERE owner_uid = ? AND author_pid IS NOT NULL AND finished_at IS NULL"
    if not ctx.caller.is_person and tx.value(by_agents, owner_uid) >= MAX_SCHEDULES_BY_AGENTS:
        raise Runaway(
            "schedules", f"Agents may keep {MAX_SCHEDULES_BY_AGENTS} schedules for one person. Remove some first."
        )
