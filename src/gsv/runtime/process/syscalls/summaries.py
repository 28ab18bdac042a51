from msgspec.structs import replace

from gsv.kernel import accounts
from gsv.kernel.context import Context
from gsv.kernel.store.transaction import Tx, marks
from gsv.kernel.table import Table
from gsv.protocol import proc
from gsv.protocol.remedies import Problem
from gsv.runtime.process.state import archives, chats, conversations, journal, outcomes, processes

table = Table()


@table.read(who="people")
def summaries(ctx: Context, args: proc.Summaries) -> proc.SummariesResult:
    """Another person's process looks like one that left nothing."""
    tx, found = ctx.tx, {}
    names = {account.uid: account.username for account in accounts.everyone(tx)}
    visible, parameter = processes.visible_to(ctx.caller)
    for process in processes.select(tx, f"pid IN ({marks(args.pids)}) AND {visible}", *args.pids, parameter):
        name = chats.describe(tx, process, conversations.get(tx, process.pid)).title
        last, problem = outcomes.of_run(tx, process.pid, None), None
        if last and last.error and args.chars:
            problem = _problem(tx, process.pid, last.run_id) or Problem(last.error)
        last = last and replace(last, text=last.text[: args.chars])
        found[process.pid] = proc.Summary(process.pid, name, names[process.uid], True, None, last, problem)
    ended = [pid for pid in args.pids if pid not in found]
    visible, parameter = archives.visible_to(ctx.caller)
    condition = f"pid IN ({marks(ended)}) AND kind != 'segment' AND {visible} ORDER BY created_at"
    for info in (archive.info for archive in archives.select(tx, condition, *ended, parameter)):
        if info.pid not in found or info.conversation_id == proc.DEFAULT_CONVERSATION:
            found[info.pid] = proc.Summary(info.pid, info.label, "", False, info.id, None)
    return proc.SummariesResult([found.get(pid) or proc.Summary(pid, "", "", False, None, None) for pid in args.pids])


def _problem(tx: Tx, pid: str, run_id: str) -> Problem | None:
    """A failed run leaves it with the last message of its conversation."""
    conversation_id = tx.value("SELECT conversation_id FROM runs WHERE run_id = ?", run_id)
    logs = (each.live for each in conversations.of_process(tx, pid) if each.id == conversation_id)
    return next((entry.problem for live in logs for entry in journal.read_last(tx, live, 1)), None)
