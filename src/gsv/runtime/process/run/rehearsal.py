"""Explains the verdict on a call by making it as the process would, and rolling it back."""

import errno
import posixpath
import re
import shlex
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import partial

import msgspec
from msgspec.structs import replace

from gsv.kernel.approval.actions import Action, absolute, path_tags
from gsv.kernel.approval.judge import Judged
from gsv.kernel.approval.policy import STRICTNESS
from gsv.kernel.caller import Caller
from gsv.kernel.context import Context
from gsv.kernel.gate import Gate
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.columns import dump
from gsv.kernel.store.transaction import Tx
from gsv.protocol import fs
from gsv.protocol.catalog import check_pattern
from gsv.protocol.errors import Invalid, SyscallError
from gsv.protocol.oversight import ExplainPolicy, PolicyResult, Ruling
from gsv.protocol.proc import DEFAULT_CONVERSATION, Spawn
from gsv.protocol.shell import Exec, ExecResult
from gsv.runtime.fs.view import View
from gsv.runtime.process.prompt.toolset import CALLS
from gsv.runtime.process.run.rights import caller_for
from gsv.runtime.process.state import processes, spawning
from gsv.runtime.process.state.processes import Process

_MOST_RULINGS = 200
_TAGS = {
    "fs.delete": {"mutating", "destructive"},
    "fs.write": {"mutating"},
    "fs.edit": {"mutating"},
    "net.fetch": {"network", "composed"},
}
_REMOVAL = re.compile(r"(?:^|[;&|(\n])\s*(rm|rmdir|unlink|mv)\s([^;&|()<>\n]*)")
_FATE = {"auto": "run without a question", "ask": "ask you first", "deny": "be refused"}


async def explain(kernel: Kernel, caller: Caller, args: ExplainPolicy) -> PolicyResult:
    name = _syscall_named(args.call)
    actor = await kernel.db.write(lambda tx: actor_for(Context(tx, caller), args.run_as, args.pid))
    # A call that cannot be rehearsed, such as the deletion of a missing file, is judged by its arguments.
    judged, failure = await _rehearse(kernel.service(Gate), actor, name, args.args)
    judged = judged or [await kernel.db.read(partial(_judge_as_given, actor=actor, name=name, given=args.args))]
    supposed = await kernel.db.read(partial(_missing_deletions, actor=actor, name=name, given=args.args))
    notes = [
        f"{it.action.subject} does not exist, so nothing would be deleted."
        f" If it existed, that would {_FATE[it.verdict]}."
        for it in supposed
    ]
    if failure and not supposed:
        notes.append(f"The call failed, so the verdict covers only what it got to: {failure[-500:]}")
    judged += supposed
    every = (Ruling(j.action.syscall, j.action.subject, sorted(j.action.tags), j.verdict, j.rule) for j in judged)
    rulings = sorted({dump(each): each for each in every}.values(), key=lambda each: -STRICTNESS[each.verdict])
    return PolicyResult(rulings[0].verdict, rulings[0].rule, rulings[:_MOST_RULINGS], "\n".join(notes))


def _syscall_named(typed: str) -> str:
    name = CALLS[typed].syscall if typed in CALLS else typed
    try:
        check_pattern(name)
    except ValueError as error:
        raise Invalid(str(error)) from error
    if name.endswith("*"):
        raise Invalid(f"{name} is a group of syscalls. Name one of them.")
    return name


def actor_for(ctx: Context, run_as: str | None, pid: str | None) -> Caller:
    """Returns a process, or a task that the account might run."""
    if run_as and pid:
        raise Invalid("Give a process or an account, not both.")
    if run_as:
        account, _, setup = spawning.draft(ctx, Spawn(run_as=run_as), "")
        process = Process("", account.owner_uid, account.uid, None, "", 0, "idle", 0, 0, None, setup)
    else:
        process = processes.find(ctx.tx, ctx.caller, pid)
    actor = caller_for(ctx.tx, process, "rehearsal", DEFAULT_CONVERSATION)
    assert actor.process is not None
    return replace(actor, process=replace(actor.process, record_intent=lambda tx, intent: None))


async def _rehearse(gate: Gate, actor: Caller, name: str, given: dict[str, object]) -> tuple[list[Judged], str]:
    """Returns the verdicts, and what a script printed if it failed."""
    if name not in gate.syscalls:
        return [], ""
    if name == fs.Write.syscall:
        given = {"content": "", **given}
    judged: list[Judged] = []
    with suppress(SyscallError):  # any refusal is among the verdicts
        result = await gate.call(replace(actor, rehearsal=judged), await gate.decode(name, msgspec.json.encode(given)))
        if isinstance(result, ExecResult) and result.error:
            judged.append(Judged(Action(name, {}, ""), "deny", result.error))
        elif isinstance(result, ExecResult) and result.exit_code and not any(it.verdict != "auto" for it in judged):
            return judged, result.output.strip() or f"exit status {result.exit_code}"
    return judged, ""


def _missing_deletions(tx: Tx, actor: Caller, name: str, given: dict[str, object]) -> list[Judged]:
    """People try a rule on a file that they have only made up, where a rehearsal would find nothing to judge."""
    if given.get("target", fs.NATIVE_TARGET) != fs.NATIVE_TARGET:
        return []
    named = {fs.Delete.syscall: [str(given.get("path", "."))], Exec.syscall: _removed_by(str(given.get("input", "")))}
    files = View(Context(tx, actor))
    missing = [path for path in named.get(name, ()) if not _exists(files, path)]
    return [_judge_as_given(tx, actor, fs.Delete.syscall, {"path": path}) for path in missing]


def _removed_by(script: str) -> list[str]:
    paths: list[str] = []
    for command, operands in _REMOVAL.findall(script):
        with suppress(ValueError):  # the quotes reach beyond this command
            named = [word for word in shlex.split(operands) if not word.startswith(("-", "$"))]
            paths += named[:-1] if command == "mv" else named
    return paths


def _exists(files: View, typed: str) -> bool:
    path = files.absolute(typed)
    try:
        folder, pattern = posixpath.split(path.rstrip("/"))
        if "*" in pattern:
            return any(fnmatchcase(name, pattern) for name, _ in files.listdir(folder))
        files.lstat(path)
    except OSError as error:
        return error.errno != errno.ENOENT
    return True


def _judge_as_given(tx: Tx, actor: Caller, name: str, given: dict[str, object]) -> Judged:
    action = Action(name, dict(given), str(given.get("path") or given.get("input") or ""))
    tags = set(_TAGS.get(name, ()))
    if action.target != fs.NATIVE_TARGET:
        tags |= {"remote", "unclassified"} if name == Exec.syscall else {"remote"}  # the device could not be asked
    if isinstance(typed := given.get("path"), str):
        path = posixpath.normpath(absolute(typed, actor.cwd, actor.account.home))
        tags |= path_tags(path, actor.cwd, actor.account.home)
        action.args["path"] = action.subject = typed if "remote" in tags else path
    action.tags = frozenset(tags)
    return Context(tx, actor).judge(action)
