"""Changing calendars. A change is worked out first, so that the question shows what would really be written."""

from gsv.kernel.approval.actions import Action
from gsv.kernel.caller import Caller
from gsv.kernel.context import Context
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.columns import dump
from gsv.kernel.table import Admit, Finish, Table
from gsv.protocol import calendar
from gsv.protocol.calendar_words import when
from gsv.protocol.calls import Result
from gsv.protocol.errors import Invalid, Unavailable
from gsv.protocol.phrases import quoted
from gsv.services.calendar import jobs, sources
from gsv.services.remote.accounts import RemoteAccount
from gsv.services.remote.workers import Stopped

table = Table()

_Change = calendar.Add | calendar.Update | calendar.Remove
_SCOPES = {None: "", "this": "one occurrence of ", "following": "this and every later ", "series": "the whole series "}


def _facts(it: calendar.Event) -> dict[str, str]:
    facts = {"Title": it.title, "When": when(it), "Repeats": it.repeats, "Where": it.location, "Notes": it.notes}
    facts |= {"Shown as": "" if it.busy else "free", "Calendar": it.calendar}
    return facts | {"The server may tell": ", ".join(it.attendees)}


def _detail(plan: jobs.Planned) -> str:
    old, lines = _facts(plan.before or plan.event), []
    for name, fact in _facts(plan.event).items():
        if fact != old[name]:
            lines.append(f"{name}: {quoted(old[name], 200)} becomes {' '.join(fact.split()) or 'empty'}")
        elif fact:
            lines.append(f"{name}: {' '.join(fact.split())}")
    return "\n".join(lines)


def _action(args: _Change, plan: jobs.Planned) -> Action:
    """The version is part of the effect, so a yes does not cover an event that someone has edited since."""
    event = plan.before or plan.event
    what = f"{quoted(event.title)} ({when(event)})"
    if isinstance(args, calendar.Add):
        wording = f"add {what} to your calendar"
    else:
        verb, place = ("change", "in") if isinstance(args, calendar.Update) else ("remove", "from")
        wording = f"{verb} {_SCOPES[args.scope if event.repeats else None]}{what} {place} your calendar"
    tags = frozenset({"mutating", "destructive"} if isinstance(args, calendar.Remove) else {"mutating"})
    effect = dump([wording, _detail(plan), plan.write and plan.write.etag])
    fields = {"calendar": event.calendar, "title": plan.event.title, "start": plan.event.start}
    return Action(args.syscall, fields, event.id, tags, effect, wording=wording, detail=_detail(plan))


async def _change(kernel: Kernel, source: RemoteAccount, args: _Change, admit: Admit) -> Finish:
    job = jobs.Plan(await kernel.db.read(lambda tx: tx.now))
    setattr(job, args.syscall.removeprefix("calendar."), args)
    plan = await sources.ask(kernel, source, job, jobs.Planned)
    # This stores a script's intent, so that a restart does not run it again.
    await admit(lambda ctx: ctx.declare(_action(args, plan)))
    if plan.write:
        try:
            await sources.ask(kernel, source, plan.write, bool)
        except Stopped as error:
            raise Unavailable(f"{error.message} The change may have been made; see `calendar list`.") from error

    def finish(ctx: Context) -> Result:
        sources.note_reading(ctx, [plan.event])
        return calendar.EventResult(plan.event, existed=plan.write is None)

    return finish


@table.staged(by_effects=True, subject=lambda args: args.title or "")
async def add(kernel: Kernel, caller: Caller, args: calendar.Add, admit: Admit) -> Finish:
    chosen = await kernel.db.read(lambda tx: sources.chosen(tx, caller.owner.uid, args.calendar))
    if not (writable := [it for it in chosen if sources.info(it).kind == "caldav"]):
        raise Invalid("A subscription can only be read. Adding an event needs a CalDAV account.")
    return await _change(kernel, writable[0], args, admit)


@table.staged(by_effects=True, subject=lambda args: args.id)
async def update(kernel: Kernel, caller: Caller, args: calendar.Update, admit: Admit) -> Finish:
    return await _change(kernel, await sources.find(kernel, caller, jobs.Id.parse(args.id).source), args, admit)


@table.staged(by_effects=True, subject=lambda args: args.id)
async def remove(kernel: Kernel, caller: Caller, args: calendar.Remove, admit: Admit) -> Finish:
    return await _change(kernel, await sources.find(kernel, caller, jobs.Id.parse(args.id).source), args, admit)
