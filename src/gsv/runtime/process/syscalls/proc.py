"""The proc.* calls that list, start, address and end processes. The others have files of their own."""

from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from gsv.base.tools.hashing import CHUNK_BYTES
from gsv.kernel import accounts
from gsv.kernel.context import Context
from gsv.kernel.events import Follow
from gsv.kernel.kernel import Kernel
from gsv.kernel.table import ContinueAsTask, Finish, Table
from gsv.protocol import proc
from gsv.protocol.errors import Forbidden, Invalid
from gsv.protocol.proc import DEFAULT_CONVERSATION, PERSONAL
from gsv.runtime.fs.blobs import Content
from gsv.runtime.fs.chunk_upkeep import store_ahead
from gsv.runtime.process.prompt import profiles
from gsv.runtime.process.state import (
    approvals,
    attachments,
    calls,
    chat_lines,
    chats,
    guards,
    inbox,
    lifecycle,
    messaging,
    outcomes,
    processes,
    spawning,
    views,
)
from gsv.runtime.process.state.inbox import Purpose
from gsv.runtime.process.state.outcomes import Ending
from gsv.runtime.process.state.processes import Process

table = Table()


@table.read()
def list_processes(ctx: Context, args: proc.List) -> proc.ListResult:
    tx, caller = ctx.tx, ctx.caller
    visible, parameter = processes.visible_to(caller)
    condition, parameters = f"owner_uid = ? AND {visible}", (caller.subject_uid(args.uid, "processes"), parameter)
    page = f"SELECT pid FROM processes WHERE {condition} ORDER BY position DESC LIMIT ? OFFSET ?"
    found = processes.select(tx, f"pid IN ({page}) ORDER BY position", *parameters, args.limit, args.offset)
    total = tx.value(f"SELECT COUNT(*) FROM processes WHERE {condition}", *parameters)
    return proc.ListResult(views.describe(tx, found), total)


@table.read()
def get(ctx: Context, args: proc.Get) -> proc.ProcessInfo:
    return views.describe(ctx.tx, [processes.find(ctx.tx, ctx.caller, args.pid)])[0]


@table.write(changes=False)  # in the writer, so that no signal falls between the description and the first one sent
def watch(ctx: Context, args: proc.Watch) -> proc.ProcessInfo:
    info = get(ctx, proc.Get(args.pid))
    ctx.tx.emit(Follow(ctx.caller.connection_id, info.pid))
    return info


@table.write(subject=lambda args: args.label or args.profile)
def spawn(ctx: Context, args: proc.Spawn) -> proc.SpawnResult:
    if args.profile.lower() in (PERSONAL, "personal"):
        return _address_personal(ctx, args)
    if args.profile.lower() in profiles.SHIPPED:
        args = replace(args, profile=args.profile.lower())
    origin = messaging.origin_of(ctx)
    child = spawning.spawn(ctx, args, origin.budgets)
    profiles.load(ctx.tx, args.profile, accounts.get(ctx.tx, child.uid), accounts.get(ctx.tx, child.owner_uid))
    run_id = None
    purpose: Purpose = "task" if child.parent_pid else "message"
    if args.prompt:
        run_id = messaging.send(ctx, child, DEFAULT_CONVERSATION, args.prompt, purpose=purpose)
    elif args.assignment and args.assignment.auto_start:
        run_id = messaging.start_assignment(ctx, child, purpose)
    if run_id and child.parent_pid:
        calls.open_task(ctx.tx, (child.parent_pid, _own_conversation(ctx)), origin, child.pid)
    if acting := ctx.caller.process:
        title = args.label or chats.opening_of(args.prompt or "") or "A helper"
        chat_lines.add(ctx.tx, (acting.pid, acting.run_id, acting.conversation_id), chat_lines.HELPER, title, child.pid)
    return proc.SpawnResult(child.pid, child.setup.label, child.setup.cwd, run_id)


def _address_personal(ctx: Context, args: proc.Spawn) -> proc.SpawnResult:
    personal = messaging.recipient(ctx, PERSONAL)
    same_account = args.run_as is None or ctx.caller.own_account(ctx.tx, args.run_as).uid == personal.uid
    if not same_account or replace(args, run_as=None) != proc.Spawn(
        profile=args.profile, prompt=args.prompt, label=args.label
    ):
        raise Invalid("The personal process exists already and takes only a prompt. Use another profile for the rest.")
    if args.prompt and not ctx.caller.is_person:
        guards.declare_mail(ctx, proc.Mail(personal.pid, args.prompt), personal)
    run_id = messaging.send(ctx, personal, DEFAULT_CONVERSATION, args.prompt) if args.prompt else None
    return proc.SpawnResult(personal.pid, personal.setup.label, personal.setup.cwd, run_id)


@table.write()
def send(ctx: Context, args: proc.Send, ahead: list[Content] | None = None) -> proc.SendResult:
    target = messaging.recipient(ctx, args.pid)
    if not ctx.caller.is_person:  # it is mail, and a rule about mail must hold for it
        guards.declare_mail(ctx, proc.Mail(target.pid, args.message, args.conversation_id), target)
    contents = ahead or contents_or_task(args.media, partial(send, args=args))
    files = attachments.save(ctx, target.owner_uid, args.media, contents)
    run_id = messaging.send(
        ctx, target, args.conversation_id, args.message, media=args.media, files=files, is_chat=not args.background
    )
    asked = approvals.pending_for(ctx.tx, target) if args.declines and ctx.caller.is_person else None
    if asked and asked.conversation_id == args.conversation_id:
        approvals.close(ctx.tx, asked.request_id, "denied")
    return _sent(target, run_id)


def contents_or_task(media: list[proc.Attachment], handler: Callable[..., proc.SendResult]) -> list[Content]:
    """Large files are stored by a task, which then calls the handler again with them as `ahead`."""
    contents = attachments.contents_of(media)

    async def store(kernel: Kernel) -> Finish:
        await store_ahead(kernel, contents)
        return partial(handler, ahead=contents)

    if any(len(each) > CHUNK_BYTES for each in contents):
        raise ContinueAsTask(store)
    return contents


@table.write(by_effects=True)
def mail(ctx: Context, args: proc.Mail) -> proc.SendResult:
    target = _same_owner(ctx, args.pid)
    guards.declare_mail(ctx, args, target)
    return _sent(target, messaging.send(ctx, target, args.conversation_id, args.message, metadata=args.metadata))


@table.write(by_effects=True)
def call(ctx: Context, args: proc.Ask) -> proc.AskResult:
    target, acting = _same_owner(ctx, args.pid), ctx.caller.process
    guards.declare_mail(ctx, args, target)
    run_id = messaging.send(
        ctx, target, args.conversation_id, args.message, purpose="call", metadata=args.metadata, is_chat=True
    )
    deadline_at, call_id = ctx.tx.now + args.timeout_ms, ""
    if acting:
        origin = messaging.origin_of(ctx)
        call_id = calls.open_call(ctx.tx, (acting.pid, acting.conversation_id), origin, target.pid, run_id, deadline_at)
    return proc.AskResult(call_id, target.pid, run_id, deadline_at)


@table.write()
def abort(ctx: Context, args: proc.Abort) -> proc.AbortResult:
    process = processes.find(ctx.tx, ctx.caller, args.pid)
    if args.run_id:
        run = next((run for run in inbox.open_runs(ctx.tx, process.pid) if run.id == args.run_id), None)
    else:  # a run that is only just due begins first, so that its message is in history however the race went
        run = inbox.leading(ctx.tx, process.pid) or inbox.start_next(ctx.tx, process)
        if args.conversation_id and run and run.conversation_id != args.conversation_id:
            waiting = inbox.open_runs(ctx.tx, process.pid, "queued")
            run = next((run for run in waiting if run.conversation_id == args.conversation_id), None)
    ending = Ending("aborted", "abort", error=f"It was aborted by {ctx.caller.account.username}.")
    if run and run.status == "queued":
        outcomes.cancel_queued(ctx.tx, process, [run], ending)
    elif run:
        outcomes.interrupt(ctx.tx, process, ending)
    return proc.AbortResult(process.pid, run is not None, run.id if run else None)


@table.write(by_effects=True)
def reset(ctx: Context, args: proc.Reset) -> proc.EndResult:
    process = processes.find(ctx.tx, ctx.caller, args.pid)
    guards.declare_change(ctx, args, process, None, "empty", "destructive")
    return lifecycle.reset(ctx.tx, process)


@table.write(by_effects=True)
def kill(ctx: Context, args: proc.Kill) -> proc.EndResult:
    if not args.archive and not ctx.caller.is_person:
        raise Forbidden("Only a person can erase a process's history. Leave out --no-archive.")
    process = processes.find(ctx.tx, ctx.caller, args.pid)
    guards.declare_change(ctx, args, process, None, "end", "destructive")
    return lifecycle.kill(ctx.tx, process, args.archive)


def _same_owner(ctx: Context, pid: str) -> Process:
    target = messaging.recipient(ctx, pid)
    if target.owner_uid != ctx.caller.owner.uid:
        raise Forbidden(
            "Mail and calls pass only between processes of one owner, even for root. Use `proc send --pid`."
        )
    return target


def _own_conversation(ctx: Context) -> str:
    return ctx.caller.process.conversation_id if ctx.caller.process else DEFAULT_CONVERSATION


def _sent(target: Process, run_id: str) -> proc.SendResult:
    return proc.SendResult(target.pid, run_id, queued=target.state != "idle")
