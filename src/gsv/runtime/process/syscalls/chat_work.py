"""proc.chat.work: what a chat has set going, gathered from its own process and from its helpers."""

from collections import defaultdict

from msgspec.structs import replace

from gsv.kernel.context import Context
from gsv.kernel.store.transaction import Tx, marks
from gsv.kernel.table import Table
from gsv.protocol import chats as calls
from gsv.runtime.process.state import approvals, chat_lines, inbox, journal, outcomes, processes, views
from gsv.runtime.process.state.journal import Entry
from gsv.runtime.process.state.processes import Process
from gsv.runtime.process.syscalls.chat_list import find

table = Table()

_LINES = 200
_CHANGED_ROWS = 5000
_PATHS_NAMED = 3
_OUTCOME_CHARS = 300


@table.read(who="people")
def work(ctx: Context, args: calls.Work) -> calls.WorkResult:
    tx = ctx.tx
    process, conversation = find(ctx, args.pid, args.conversation_id)
    lines = chat_lines.between(tx, process.pid, args.since, args.until, _LINES)
    helpers = [_helper(tx, line) for line in lines if line.kind == chat_lines.HELPER]
    waiting = [(run, inbox.waiting_entry(tx, run)) for run in inbox.open_runs(tx, process.pid, "queued")]
    return calls.WorkResult(
        waiting=[
            as_waiting(run.id, entry)
            for run, entry in waiting
            if run.conversation_id == conversation.id and entry.source == "person"
        ],
        approvals=approvals.pending(
            tx,
            "owner_uid = ? AND (pid = ? OR EXISTS (SELECT 1 FROM chat_lines WHERE subject = approvals.pid"
            " AND kind = ? AND chat_lines.pid = ? AND conversation_id = ?))",
            process.owner_uid,
            process.pid,
            chat_lines.HELPER,
            process.pid,
            conversation.id,
        ),
        lines=[line for line in lines if line.kind != chat_lines.HELPER],
        helpers=helpers,
        changes=_changes(tx, process, helpers, args),
    )


def as_waiting(run_id: str, entry: Entry) -> calls.Waiting:
    return calls.Waiting(run_id, views.message(entry).typed, entry.files)


def _helper(tx: Tx, line: calls.Line) -> calls.Helper:
    if (child := processes.by_pid(tx, line.subject)) is None:
        return calls.Helper(line.subject, line.run_id, line.text, None, 0, None)
    if outcome := outcomes.of_run(tx, child.pid, None):
        outcome = replace(outcome, text=outcome.text[:_OUTCOME_CHARS])
    steps = journal.last_id(tx, child.pid)
    return calls.Helper(child.pid, line.run_id, line.text, views.state(tx, child), steps, outcome)


def _changes(tx: Tx, process: Process, helpers: list[calls.Helper], args: calls.Work) -> list[calls.Changes]:
    pids = [process.pid, *(helper.pid for helper in helpers)]
    rows = tx.all(
        f"SELECT pid, run_id, conversation_id, path FROM file_changes WHERE pid IN ({marks(pids)})"
        " AND COALESCE(before, after) IS NOT NULL AND (pid != ? OR at BETWEEN ? AND ?) ORDER BY id DESC LIMIT ?",
        *pids,
        process.pid,
        args.since,
        args.until,
        _CHANGED_ROWS,
    )
    by_run: dict[tuple[str, str, str], set[str]] = defaultdict(set)
    for pid, run_id, conversation_id, path in rows:
        by_run[pid, run_id, conversation_id].add(path)
    found = []
    for (pid, run_id, conversation_id), paths in reversed(by_run.items()):
        files = sorted(paths - {path.rpartition("/")[0] for path in paths})  # without the folders that hold them
        starter = chat_lines.starter_of(tx, pid) if pid != process.pid else None
        cause = (starter.run_id, starter.conversation_id) if starter else (run_id, conversation_id or "")
        found.append(calls.Changes(pid, run_id, *cause, files[:_PATHS_NAMED], len(files)))
    return found
