"""Presents to the policy what an agent does to conversations that are not its own work."""

from typing import Any

from gsv.kernel import accounts
from gsv.kernel.approval import grants
from gsv.kernel.context import Context
from gsv.kernel.gate import call_action
from gsv.process.state import askers, processes
from gsv.process.state.processes import Process
from gsv.protocol.calls import Call
from gsv.protocol.oversight import GrantScope
from gsv.protocol.phrases import quoted
from gsv.protocol.proc import Ask, Mail


def declare_change(ctx: Context, args: Call[Any], target: Process, verb: str, *tags: str) -> None:
    """For a call that ends or rewrites a conversation. An agent is free with those that it began itself."""
    action = call_action(ctx.caller, args, target.pid, "mutating", *tags)
    action.wording = f"{verb} the conversation {quoted(askers.name_of(target))}"
    if not ctx.caller.is_person and not _is_descendant(ctx, target):
        is_itself = target.pid == processes.own_pid(ctx.caller) and ctx.caller.process is not None
        if target.parent_pid is None and not is_itself:
            action.tags |= {"person-made"}
        if ctx.mark():
            action.tags |= {"marked"}
    ctx.declare(action)


def declare_mail(ctx: Context, args: Mail | Ask, target: Process) -> None:
    """Mail carries the mark, so it asks only where the recipient may do more than the sender."""
    action = call_action(ctx.caller, args, target.pid, "mutating")
    if not ctx.caller.is_person:
        action.wording = f"send a message to {quoted(askers.name_of(target))}"
        action.scope = GrantScope("process", "proc.*", target.pid)
        account = accounts.get(ctx.tx, target.uid)
        is_other = account.uid != ctx.caller.account.uid
        if is_other and account.kind == "human" and not _is_kin(ctx, target):
            action.must_ask = "a message to a process that has your own rights"
        elif ctx.mark() and (is_other or grants.any_within(ctx.tx, target.pid)) and not _is_kin(ctx, target):
            action.tags |= {"marked"}
    ctx.declare(action)


def _is_descendant(ctx: Context, target: Process) -> bool:
    acting, member = ctx.caller.process, target
    while acting and member.parent_pid and (parent := processes.by_pid(ctx.tx, member.parent_pid)):
        if parent.pid == acting.pid:
            return True
        member = parent
    return False


def _is_kin(ctx: Context, target: Process) -> bool:
    """A parent hears from its child in any case, when the task ends."""
    if ctx.caller.process is None:
        return False
    own = processes.find(ctx.tx, ctx.caller, None)
    return target.pid in (own.pid, own.parent_pid) or _is_descendant(ctx, target)
