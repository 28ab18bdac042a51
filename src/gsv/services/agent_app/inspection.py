"""Syscalls that only report: on the app, on its tools, and on a machine."""

import asyncio
from typing import Literal

from gsv.base.memory import headroom
from gsv.kernel import accounts
from gsv.kernel.approval.policy import STRICTNESS
from gsv.kernel.caller import Caller
from gsv.kernel.config import keys
from gsv.kernel.config.settings import SYSTEM
from gsv.kernel.context import Context
from gsv.kernel.kernel import Kernel
from gsv.kernel.table import Finish, Table
from gsv.protocol import apps
from gsv.services.agent_app import kind, tools, turns
from gsv.services.agent_app.settings import AppSettings
from gsv.services.devices.line import Line

table = Table()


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


@table.task(changes=False, subject=lambda args: args.target)
async def survey(kernel: Kernel, caller: Caller, args: apps.Survey) -> Finish:
    result = await (await Line.open(kernel, caller, args.target, args.syscall)).ask(args)
    return lambda ctx: result


@table.task(changes=False, subject=lambda args: args.query)
async def reference(kernel: Kernel, caller: Caller, args: apps.Reference) -> Finish:
    from gsv.services.agent_app.manual import search  # late: it brings the command parser with it

    result = await asyncio.to_thread(search, args.query)
    return lambda ctx: result
