"""/proc: the caller's processes as read-only files."""

from collections.abc import Callable
from functools import partial

import msgspec

from gsv.kernel import accounts
from gsv.kernel.approval.actions import Action
from gsv.kernel.context import Context
from gsv.kernel.store.columns import dump
from gsv.protocol import proc
from gsv.runtime.fs.live.tree import LiveDir, LiveFile, LiveMount, fixed
from gsv.runtime.process.state import archives, conversations, journal, processes, views
from gsv.runtime.process.state.conversations import Conversation
from gsv.runtime.process.state.processes import Process

_LISTED = 1000
_HISTORY_MESSAGES = 200


def _root(ctx: Context) -> LiveDir:
    caller = ctx.caller
    visible, parameter = processes.visible_to(caller)

    def names() -> list[str]:
        sql = f"SELECT pid FROM processes WHERE owner_uid = ? AND {visible} ORDER BY position DESC LIMIT ?"
        return ["self", *ctx.tx.column(sql, caller.owner.uid, parameter, _LISTED)]

    def child(name: str) -> LiveDir | None:
        pid = processes.own_pid(caller) if name == "self" else name
        found = processes.select(ctx.tx, f"pid = ? AND {visible}", pid, parameter)
        return _process(ctx, found[0]) if found and _may_read(ctx, pid) else None

    return LiveDir(names, child)


def _may_read(ctx: Context, pid: str) -> bool:
    """These files must not be a way around a rule on `proc.history`."""
    if not ctx.caller.can(proc.History.syscall):
        return False
    is_own = pid == processes.own_pid(ctx.caller) and ctx.caller.process is not None
    return is_own or ctx.judge(Action(proc.History.syscall, {"pid": pid}, pid)).verdict == "auto"


def _fields(describe: Callable[[], object]) -> LiveFile:
    def read() -> str:
        fields = msgspec.to_builtins(describe())
        return "".join(f"{name}:\t{'' if value is None else value}\n" for name, value in fields.items() if name != "ok")

    return LiveFile(read)


def _process(ctx: Context, process: Process) -> LiveDir:
    tx = ctx.tx

    def identity() -> dict[str, object]:
        account = accounts.get(tx, process.uid)
        return {"uid": account.uid, "username": account.username, "home": account.home, "cwd": process.setup.cwd}

    def conversation(name: str) -> LiveDir | None:
        found = conversations.find(tx, process.pid, name)
        return _conversation(ctx, found) if found else None

    def assignment() -> dict[str, str]:
        return {file.name.replace("/", "_"): file.text for file in processes.assignment(tx, process.pid)}

    return fixed(
        {
            "status": _fields(lambda: views.describe(tx, [process])[0]),
            "identity": _fields(identity),
            "context.d": LiveDir(
                assignment, lambda name: LiveFile(partial(str, text)) if (text := assignment().get(name)) else None
            ),
            "conversations": LiveDir(
                lambda: [each.id for each in conversations.of_process(tx, process.pid)], conversation
            ),
        }
    )


def _conversation(ctx: Context, it: Conversation) -> LiveDir:
    tx = ctx.tx

    def history() -> str:
        ctx.note_history(it.pid)
        return "".join(f"{dump(views.message(entry))}\n" for entry in journal.read_last(tx, it.live, _HISTORY_MESSAGES))

    return fixed(
        {
            "status": _fields(
                lambda: {"title": it.title, "generation": it.generation, "messages": journal.count(tx, it.live)}
            ),
            "history": LiveFile(history),
            "segments": LiveFile(lambda: "".join(f"{dump(each.info)}\n" for each in archives.segments(tx, it))),
        }
    )


PROC = LiveMount("proc", _root)
