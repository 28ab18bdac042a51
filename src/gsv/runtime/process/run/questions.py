"""Words an approval for the person who must answer it."""

import hashlib
import shlex
from typing import Any

from gsv.base.tools.diff import unified
from gsv.kernel import notices
from gsv.kernel.approval import grants, marks
from gsv.kernel.approval.actions import Action, Versions
from gsv.kernel.approval.judge import OUTPUT_FOLLOWS, ApprovalNeeded
from gsv.kernel.caller import Caller
from gsv.kernel.kernel import Kernel
from gsv.kernel.offload import offload
from gsv.kernel.store.columns import dump, new_id
from gsv.kernel.store.transaction import Tx
from gsv.models.messages import ToolCall
from gsv.protocol.fs import NATIVE_TARGET
from gsv.protocol.oversight import Approval
from gsv.protocol.phrases import WorkingFolder
from gsv.protocol.shell import Exec
from gsv.runtime.process.run import plain_words
from gsv.runtime.process.state import askers
from gsv.runtime.process.state.approvals import LIFETIME_MS
from gsv.runtime.process.state.processes import Process

_ACTIONS_LISTED = 50
_DIFF_CHARS = 100_000
_INLINE_DIFF_BYTES = 8000
_MOST_GRANTS = 10
_MOST_REASONS = 3


async def diff_of(files: dict[str, Versions]) -> str:
    size = sum(len(version or b"") for versions in files.values() for version in versions)
    return unified(files) if size <= _INLINE_DIFF_BYTES else await offload(unified, files)


def _script_line(action: Action, script: str, here: WorkingFolder | None) -> str:
    if action.target == NATIVE_TARGET or action.syscall != Exec.syscall:
        return f"$ {script}"
    if here and action.target == here.device_id:
        if "sessionId" in action.args:
            return action.subject
        return script if action.effect == here.folder else f"{action.effect}$ {script}"
    if "sessionId" in action.args:
        return f"{action.target}: {action.subject}"
    return f"{action.target}:{action.effect}$ {script}"


async def _preview(question: ApprovalNeeded, script: str | None, here: WorkingFolder | None = None) -> str:
    lines = [] if script is None else [_script_line(question.actions[0], script, here)]
    if question.report:
        lines.append(f"Already done: {question.report.partition(OUTPUT_FOLLOWS)[0]}")
    if question.ends_script:
        lines.append("Only this step will run, and not the rest of the script:")
    effects = (action for action in question.actions if action.syscall != Exec.syscall)
    actions = list(dict.fromkeys(plain_words.detail(action, here) for action in effects))
    lines += actions[:_ACTIONS_LISTED]
    if more := actions[_ACTIONS_LISTED:]:
        lines.append(f"and {len(more)} more")
    local = {
        each.subject: here.path(each.subject) for each in question.actions if here and each.target == here.device_id
    }
    diff = await diff_of({local.get(name, name): versions for name, versions in question.files.items()})
    lines.append(diff[:_DIFF_CHARS].removesuffix("\n"))
    if len(diff) > _DIFF_CHARS:
        lines.append(f"({len(diff) - _DIFF_CHARS} more characters of diff are not shown)")
    if question.files_not_shown:
        lines.append(f"(the diffs of {question.files_not_shown} more files are not shown)")
    return "\n".join(lines).rstrip()


def _why(question: ApprovalNeeded, mark: str | None) -> str:
    reasons = list(dict.fromkeys(judged.why for judged in question.asked))[:_MOST_REASONS]
    warning = f" It has just read {mark}, which may have misled it." if mark else ""
    return f"It asks because {', and '.join(reasons)}.{warning}"


async def approval_for(
    kernel: Kernel,
    caller: Caller,
    process: Process,
    question: ApprovalNeeded,
    call: ToolCall,
    syscall: str,
    args: dict[str, Any],
    here: WorkingFolder | None,
) -> Approval:
    acting, now = caller.process, kernel.clock.now_ms()
    assert acting is not None
    asker, mark = await kernel.db.read(lambda tx: (askers.of(tx, caller, process), marks.of_caller(tx, caller)))
    scopes = {dump(scope): scope for judged in question.asked if (scope := grants.narrowest_scope(judged.action))}
    asked = [judged.action for judged in question.asked]
    script = question.script or args.get("input", "") if syscall == Exec.syscall else None
    return Approval(
        request_id=new_id("approval"),
        pid=acting.pid,
        run_id=acting.run_id,
        conversation_id=acting.conversation_id,
        call_id=call.id,
        tool_name=call.name,
        syscall=syscall,
        args=args,
        question=f"May {asker.who} {plain_words.summary(asked)}{asker.purpose}?",
        why=_why(question, mark),
        chat=asker.chat,
        rule="; ".join(dict.fromkeys(judged.rule for judged in question.asked)),
        preview=await _preview(question, script),
        remembers=list(scopes.values())[:_MOST_GRANTS],
        created_at=now,
        expires_at=now + LIFETIME_MS,
        local_question=f"May {asker.who} {plain_words.summary(asked, here)}{asker.purpose}?" if here else "",
        local_preview=await _preview(question, script, here) if here else "",
    )


def tell_owner_it_cannot_ask(tx: Tx, caller: Caller, label: str, question: ApprovalNeeded) -> None:
    """Names the grant that would let the call pass. The same need makes one notice."""
    acting, first = caller.process, question.asked[0].action
    assert acting is not None
    scopes = (grants.narrowest_scope(judged.action) for judged in question.asked)
    wanted = list(dict.fromkeys(grants.as_typed(scope) for scope in scopes if scope))[:_MOST_GRANTS]
    if acting.schedule_id:
        allows = [word for each in wanted for word in ("--allow", each)]
        update = f"gsv sched update {acting.schedule_id}"
        remedy = f"To be asked: {update} --wait-for-approval"
        if wanted:
            remedy = f"To let it pass: {update} {shlex.join(allows)}\n{remedy}"
    else:
        commands = (
            shlex.join(["gsv", "grants", "add", "--as", caller.account.username, *each.split(":", 1)])
            for each in wanted
        )
        remedy = "\n".join(f"To let it pass: {command}" for command in commands)
    what = plain_words.summary([judged.action for judged in question.asked])
    text = f"It wanted to {what}, and nobody was there to approve. {_why(question, None)}\n{remedy}"
    source = acting.schedule_id or acting.pid
    streak = f"blocked:{source}:{hashlib.sha256(dump(wanted[:1] or first.syscall).encode()).hexdigest()}"
    notices.post(
        tx,
        caller.owner.uid,
        "blocked",
        f"{label or source} needs a grant",
        text,
        source,
        streak=streak,
        tell_agent=True,
        outside=marks.of_caller(tx, caller),
    )
