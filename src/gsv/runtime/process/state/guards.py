"""Presents to the policy what an agent does to conversations that are not its own work."""

from typing import Any

from gsv.kernel import accounts
from gsv.kernel.context import Context
from gsv.kernel.gate import call_action
from gsv.protocol.calls import Call
from gsv.protocol.oversight import GrantScope
from gsv.protocol.phrases import quoted
from gsv.protocol.proc import Ask, Mail
from gsv.runtime.process.state import askers, conversations, processes
from gsv.runtime.process.state.conversations import Conversation
from gsv.runtime.process.state.processes import Process


def declare_change(
    ctx: Context, args: Call[Any], target: Process, only: Conversation | None, verb: str, *tags: str
) -> None:
    """Declares a call that ends or rewrites conversations. An agent is free with those that it began itself."""
    action = call_action(ctx.caller, args, target.pid, "mutating", *tags)
    if not ctx.caller.is_person and not _is_descendant(ctx, target):
        affected = [only] if only else conversations.of_process(ctx.tx, target.pid)
        names = [quoted(askers.name_of(ctx.tx, target, each)) for each in affected]
        what = f"the conversation {names[0]}" if len(names) == 1 else f"{len(names)} conversations"
        action.wording, action.remembered = f"{verb} {what}", False
        action.detail = "\n".join([*names, getattr(args, "summary", None) or ""]).rstrip()
        if target.parent_pid is None and not all(_is_current(ctx, target, each.id) for each in affected):
            action.tags |= {"person-made"}
        if ctx.mark():
            action.tags |= {"marked"}
    ctx.declare(action)


def declare_mail(ctx: Context, args: Mail | Ask, target: Process) -> None:
    """Mail stays in the recipient's history after its mark has ended, so a marked run asks before it sends any."""
    action = call_action(ctx.caller, args, target.pid, "mutating")
    if not ctx.caller.is_person and not _is_kin(ctx, target, args.conversation_id):
        conversation = conversations.find(ctx.tx, target.pid, args.conversation_id)
        action.wording = f"send a message to the conversation {quoted(askers.name_of(ctx.tx, target, conversation))}"
        action.scope = GrantScope("process", "proc.*", target.pid)
        if target.uid != ctx.caller.account.uid and accounts.get(ctx.tx, target.uid).kind == "human":
            action.must_ask = "a message to a process that has your own rights"
        if ctx.mark():
            action.tags |= {"marked"}
    ctx.declare(action)


def _is_current(ctx: Context, target: Process, conversation_id: str) -> bool:
    acting = ctx.caller.process
    return acting is not None and (acting.pid, acting.conversation_id) == (target.pid, conversation_id)


def _is_descendant(ctx: Context, target: Process) -> bool:
    acting, member = ctx.caller.process, target
    while acting and member.parent_pid and (parent := processes.by_pid(ctx.tx, member.parent_pid)):
        if parent.pid == acting.pid:
            return True
        member = parent
    return False


def _is_kin(ctx: Context, target: Process, conversation_id: str) -> bool:
    """A parent hears from its child in any case, when the task ends."""
    if ctx.caller.process is None:
        return False
    is_parent = target.pid == processes.find(ctx.tx, ctx.caller, None).parent_pid
    return is_parent or _is_current(ctx, target, conversation_id) or _is_descendant(ctx, target)
