"""The syscalls that list and start schedules."""

from gsv.kernel.context import Context
from gsv.kernel.table import Table
from gsv.protocol import sched
from gsv.protocol.errors import Forbidden, Invalid
from gsv.services.schedules import authoring, firing, guards, occurrences, records, schedules
from gsv.services.schedules.admission import Admission, Need
from gsv.services.schedules.typed_times import parse_moment

table = Table()


def _id(args: sched.Run | sched.History) -> str:
    return args.id


@table.read()
def list_schedules(ctx: Context, args: sched.List) -> sched.ListResult:
    tx = ctx.tx
    if args.id:
        return sched.ListResult([schedules.describe(tx, schedules.find(tx, ctx.caller, args.id))], 1, [])
    condition, parameter = schedules.visible_to(ctx.caller, ctx.caller.subject_uid(args.uid, "schedules"))
    condition += "" if args.include_finished else f" AND (finished_at IS NULL OR {schedules.HAS_OPEN_RUN})"
    found, damaged = schedules.select_with_damage(
        tx, f"{condition} ORDER BY name LIMIT ? OFFSET ?", parameter, args.limit, args.offset
    )
    total = tx.value(f"SELECT COUNT(*) FROM schedules WHERE {condition}", parameter)
    return sched.ListResult(
        [schedules.describe(tx, schedule) for schedule in found], total, [each.id for each in damaged]
    )


@table.write(by_effects=True, subject=_id)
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
        return sched.RunResult(schedule.id, False, f"It is {when}. Add --force to run it now.", None)
    [job] = records.select(tx, "serial = ?", job.serial)
    if job.status == "waiting":
        decision = Admission(tx).decide(Need.of(schedule))
        reason = "It is in line to start." if decision.is_ready else f"It waits, because {decision.reason}."
        return sched.RunResult(schedule.id, False, reason, None)
    started = job.started_at is not None
    return sched.RunResult(schedule.id, started, "" if started else str(job.error), job.info())


@table.read(subject=_id)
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
