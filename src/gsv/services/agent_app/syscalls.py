import asyncio
from typing import Literal

from msgspec.structs import astuple

from gsv.base.memory import headroom
from gsv.kernel import accounts
from gsv.kernel.approval.policy import STRICTNESS
from gsv.kernel.caller import Caller
from gsv.kernel.config import keys
from gsv.kernel.config.settings import SYSTEM
from gsv.kernel.context import Context
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.columns import dump
from gsv.kernel.table import Admit, Finish, Table
from gsv.protocol import apps, oversight, proc
from gsv.protocol.errors import Invalid, NotFound
from gsv.runtime.process.state import processes, spawning, wording
from gsv.runtime.process.state.processes import Process
from gsv.runtime.process.syscalls.proc import abort
from gsv.services.agent_app import kind, slots, tools, turns
from gsv.services.agent_app.settings import AppSettings
from gsv.services.devices import undo as proc_undo

table = Table()

_ROLE = """\
The application is `agent`, a terminal chat. Your owner is at the keyboard, in {folder} on the default target. \
Unless they say otherwise, they mean that machine and folder: relative paths start there, and Shell is real bash. \
Your home and notes are on the target gsv, and only there does `cp -r` take TARGET:PATH. Read before you change, \
make small edits with Edit, and check your work by running it. Never guess: discover hardware with system_status, \
and look gsv up with gsv_reference. Answer briefly, in Markdown."""


def own_conversation(ctx: Context, pid: str) -> Process:
    if not slots.is_conversation(process := processes.find(ctx.tx, ctx.caller, pid)):
        raise NotFound(f"{process.pid} is not a conversation of the app. See `agent list`.")
    return process


@table.write(who="people", subject=lambda args: args.folder)
def open_conversation(ctx: Context, args: apps.Open) -> apps.Conversation:
    tx = ctx.tx
    files = [proc.ContextFile("00-agent.md", _ROLE.format(folder=dump(args.folder)))]
    if args.instructions.strip():
        files.append(proc.ContextFile("AGENTS.md", wording.defused(args.instructions)))
    if args.slot is None:
        wanted = proc.Spawn(profile=slots.PROFILE, label="agent", assignment=proc.Assignment(files))
        return slots.add(tx, spawning.spawn(ctx, wanted, [], slots.KIND), args)
    resumed = slots.closed_in(tx, ctx.caller.owner.uid, args.slot)
    slots.move(tx, resumed.pid, args)
    slots.set_preset(tx, resumed.pid, None)
    processes.set_assignment(tx, resumed.pid, files)
    return resumed


@table.write(who="people")
def close(ctx: Context, args: apps.Close) -> apps.Conversation:
    tx, pid = ctx.tx, own_conversation(ctx, args.pid).pid
    while abort(ctx, proc.Abort(pid)).aborted:
        pass
    if (closed := slots.of_process(tx, pid)).slot is None:
        slots.remove(tx, pid, archive=slots.is_saved(tx, pid))
    return closed


@table.read(who="people")
def get_turn(ctx: Context, args: apps.GetTurn) -> apps.Turn:
    tx, process = ctx.tx, own_conversation(ctx, args.pid)
    settings, entries = AppSettings.of(tx, process), turns.latest(tx, process.pid)
    usage = next((proc.RunUsage(*astuple(entry.usage)) for entry in reversed(entries) if entry.usage), None)
    most, slot = settings[keys.MAX_TOOLS], slots.of_process(tx, process.pid).slot
    return apps.Turn(slot, usage, turns.tools_used(entries, most), most, settings.model or "no model", settings.preset)


@table.write(who="people", subject=lambda args: args.preset)
def set_preset(ctx: Context, args: apps.SetPreset) -> apps.Turn:
    try:
        name = keys.AGENT_TOOLS.parse(args.preset)
    except ValueError as error:
        raise Invalid(str(error)) from error
    slots.set_preset(ctx.tx, own_conversation(ctx, args.pid).pid, name)
    return get_turn(ctx, apps.GetTurn(args.pid))


@table.staged(who="people")
async def undo(kernel: Kernel, caller: Caller, args: apps.Undo, admit: Admit) -> Finish:
    pid = (await kernel.db.read(lambda tx: own_conversation(Context(tx, caller), args.pid))).pid
    return await proc_undo.undo(kernel, caller, oversight.Undo(pid), admit)


@table.read(who="people")
def list_slots(ctx: Context, args: apps.List) -> apps.ListResult:
    return apps.ListResult(slots.filled(ctx.tx, ctx.caller.owner.uid))


@table.write(who="people", tags=frozenset({"destructive"}), subject=lambda args: f"slot {args.slot}")
def delete(ctx: Context, args: apps.Delete) -> apps.Conversation:
    deleted = slots.closed_in(ctx.tx, ctx.caller.owner.uid, args.slot)
    slots.remove(ctx.tx, deleted.pid, archive=False)
    return deleted


def _settings(ctx: Context) -> AppSettings:
    return AppSettings(ctx.tx, accounts.default_agent(ctx.tx, ctx.caller.owner))


@table.read(who="people")
def status(ctx: Context, args: apps.Status) -> apps.StatusResult:
    import psutil  # late: most kernels are never asked

    settings, uid, memory = _settings(ctx), ctx.caller.owner.uid, headroom()
    is_running = ctx.tx.value(
        "SELECT 1 FROM app_conversations JOIN processes USING (pid) WHERE processes.owner_uid = ? AND state != 'idle'",
        uid,
    )
    return apps.StatusResult(
        provider=settings.provider,
        endpoint=settings.shown_endpoint,
        model=settings.model,
        key=_key_state(ctx.caller, settings),
        reasoning=settings.optional(keys.REASONING),
        policy=settings.preset,
        max_tools=settings[keys.MAX_TOOLS],
        slots=settings.slots,
        state="running" if is_running else "idle",
        tally=turns.tally_of(ctx.tx, uid),
        kernel_memory_bytes=psutil.Process().memory_info().rss,
        available_memory_bytes=memory.available_bytes,
        total_memory_bytes=memory.total_bytes,
    )


def _key_state(caller: Caller, settings: AppSettings) -> Literal["set", "not set", "left to the system"]:
    """Only an administrator learns whether the system has a key."""
    key = settings.setting(keys.API_KEY)
    deciding = key or settings.setting(keys.ENDPOINT) or settings.setting(keys.PROVIDER)
    if not caller.admin and (deciding is None or deciding.scope == SYSTEM):
        return "left to the system"
    return "set" if key else "not set"


@table.read(who="people")
def list_tools(ctx: Context, args: apps.Tools) -> apps.ToolsResult:
    settings, account = _settings(ctx), accounts.default_agent(ctx.tx, ctx.caller.owner)
    policies = kind.in_conversation(settings, [settings.policy((account.home, ctx.caller.owner.home))])
    dispositions = [
        apps.Disposition(
            *use,
            available=use.tool != tools.SCRIPT_RUN or bool(args.runtimes),
            verdict=max((policy.judge(use.example()).verdict for policy in policies), key=STRICTNESS.__getitem__),
        )
        for use in tools.USES
    ]
    return apps.ToolsResult(settings.preset, dispositions)


@table.task(changes=False, subject=lambda args: args.query)
async def reference(kernel: Kernel, caller: Caller, args: apps.Reference) -> Finish:
    from gsv.services.agent_app.manual import search  # late: it brings the command parser with it

    result = await asyncio.to_thread(search, args.query)
    return lambda ctx: result
