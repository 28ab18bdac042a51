"""Accepted messages. Each has a run id, waits its turn, and then leads a run or joins the one under way."""

from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from gsv.kernel.approval import links, marks
from gsv.kernel.budget.budgets import Budget
from gsv.kernel.limits import storage
from gsv.kernel.store.columns import dump, load, new_id
from gsv.kernel.store.transaction import Tx
from gsv.protocol.proc import PERSONAL, FileInfo
from gsv.protocol.signals import Started
from gsv.runtime.engine.wakeups import Wake
from gsv.runtime.process.state import conversations, journal, processes, reports, stored_pictures
from gsv.runtime.process.state.conversations import Conversation
from gsv.runtime.process.state.journal import END, Entry
from gsv.runtime.process.state.processes import Process
from gsv.runtime.process.state.supervisors import Supervisor

# A call gets a run of its own, so that the run's answer is the answer to it. A task is a child's first message,
# and every event that comes back from what the child began for it. A script is a Shell call, with no model.
Purpose = Literal["message", "call", "task", "script"]
_ALONE = ("call", "script")


class Origin(Struct, frozen=True, omit_defaults=True):
    """The chain of processes that a message came through, which pays for the run that it starts."""

    hops: int = 0
    pid: str | None = None  # where the chain began
    uids: list[int] = []
    budgets: list[Budget] = []
    purpose: Purpose = "message"
    schedule_id: str | None = None
    unattended: bool = False  # its run cannot wait for approval, even in an interactive process
    is_chat: bool = False  # a person waits for the answer
    reply_to: list[str] = []  # the ways in that began the chain, whose supervisors pass its answers back
    given: list[FileInfo] = []  # by its run, or by the work that it reports; they leave with the answer

    def given_and(self, more: list[FileInfo]) -> list[FileInfo]:
        return list({file.path: file for file in (*self.given, *more)}.values())


class Run(Struct, frozen=True):
    id: str
    conversation_id: str
    status: str
    origin: Origin
    first_message_id: int | None


def accept(
    tx: Tx, process: Process, conversation_id: str, entry: Entry, origin: Origin, outside: str | None = None
) -> str:
    """`outside` names the outside content that the message may repeat, and marks the run that reads it."""
    conversations.open_(tx, process.pid, conversation_id)
    entry.run_id = run_id = new_id("run")
    entry = replace(entry, message=stored_pictures.store(tx, process, entry.message, run_id))
    position = tx.value("SELECT COALESCE(MAX(position), 0) + 1 FROM runs WHERE pid = ?", process.pid)
    tx.run(
        "INSERT INTO runs (run_id, pid, position, conversation_id, status, origin, entry, outside)"
        " VALUES (?, ?, ?, ?, 'queued', ?, ?, ?)",
        *(run_id, process.pid, position, conversation_id, dump(origin), text := dump(entry), outside),
    )
    storage.count(tx, process.owner_uid, "history", len(text))
    state = processes.change_state(tx, process.pid, "accept")
    if state != "running":  # whoever runs it looks at the inbox before stopping
        tx.emit(Wake(process.pid, process.owner_uid))
    return run_id


def stored_origin(tx: Tx, run_id: str) -> Origin:
    return load(tx.value("SELECT origin FROM runs WHERE run_id = ?", run_id), Origin)


def amend(tx: Tx, run_id: str, **changes: Any) -> None:
    """Changes the origin of an accepted message."""
    tx.run("UPDATE runs SET origin = ? WHERE run_id = ?", dump(replace(stored_origin(tx, run_id), **changes)), run_id)


def open_runs(tx: Tx, pid: str, status: str | None = None, limit: int = END) -> list[Run]:
    rows = tx.all(
        "SELECT run_id, conversation_id, status, origin, first_message_id FROM runs INDEXED BY runs_open"
        " WHERE pid = ? AND finished_at IS NULL AND status = COALESCE(?, status) ORDER BY position LIMIT ?",
        *(pid, status, limit),
    )
    return [
        Run(run_id, conversation, stored_status, load(origin, Origin), first)
        for run_id, conversation, stored_status, origin, first in rows
    ]


def leading(tx: Tx, pid: str) -> Run | None:
    return next(iter(open_runs(tx, pid, "leading", 1)), None)


def queued_count(tx: Tx, pid: str) -> int:
    sql = "SELECT COUNT(*) FROM runs INDEXED BY runs_open WHERE pid = ? AND finished_at IS NULL AND status = 'queued'"
    return int(tx.value(sql, pid))


def start_next(tx: Tx, process: Process) -> Run | None:
    for run in open_runs(tx, process.pid, "queued", 1):
        entry = waiting_entry(tx, run)
        conversation = conversations.get(tx, process.pid, run.conversation_id)
        if entry.source != "person":
            marks.put(tx, run.id, _standing_mark(tx, conversation))
        if process.setup.profile == PERSONAL and (news := reports.since_last_run(tx, process.owner_uid)):
            journal.append(tx, process, conversation.log, news)
        for supervisor in tx.extensions.of(Supervisor):
            supervisor.run_starting(tx, process, entry)
        _deliver(tx, process, conversation, run, entry, "leading")
        processes.change_state(tx, process.pid, "start")
        waiting = queued_count(tx, process.pid)
        process.announce(tx, Started(process.pid, run.id, run.conversation_id, entry.source, waiting))
        return replace(run, status="leading", first_message_id=entry.id)
    return None


def _standing_mark(tx: Tx, conversation: Conversation) -> str | None:
    """A mark lasts until the person speaks again, so that no event lets the agent act on what it has just read."""
    last = journal.read_last(tx, conversation.live, 1)
    return marks.of_run(tx, last[0].run_id) if last else None


def absorb(tx: Tx, process: Process, conversation: Conversation) -> list[Entry]:
    """Moves waiting messages into the run under way. Every tool call must have its result by now."""
    lead = leading(tx, process.pid)
    assert lead is not None
    if lead.origin.purpose in _ALONE:
        return []
    waiting = [run for run in open_runs(tx, process.pid, "queued") if run.conversation_id == conversation.id]
    entries, origin = [], lead.origin
    held_back = set()  # senders with a call waiting, whose later mail must not overtake it
    for run in waiting:
        entry = waiting_entry(tx, run)
        if (sender := entry.sender or entry.source) in held_back or run.origin.purpose in _ALONE:
            held_back.add(sender)
            continue
        _deliver(tx, process, conversation, run, entry, "joined")
        marks.put(tx, lead.id, marks.of_run(tx, run.id))
        entries.append(entry)
        origin = replace(
            origin,
            hops=0 if entry.source == "person" else max(origin.hops, run.origin.hops),
            purpose="task" if run.origin.purpose == "task" else origin.purpose,
            reply_to=list(dict.fromkeys([*origin.reply_to, *run.origin.reply_to])),
            given=origin.given_and(run.origin.given),
        )
        process.announce(
            tx, Started(process.pid, run.id, conversation.id, entry.source, len(waiting) - len(entries), lead.id)
        )
    if origin != lead.origin:
        tx.run("UPDATE runs SET origin = ? WHERE run_id = ?", dump(origin), lead.id)
    return entries


def archive_unread(tx: Tx, process: Process, conversation: Conversation, run: Run) -> None:
    """Keeps the text of a message that a reset or a kill takes out of the queue."""
    _deliver(tx, process, conversation, run, waiting_entry(tx, run), "queued")


def drop_waiting(tx: Tx, process: Process, run: Run) -> None:
    """Must be called before the run's entry is thrown away."""
    _uncount_waiting(tx, process, run)
    stored_pictures.delete(tx, "pid = ? AND message_id IS NULL AND run_id = ?", process.pid, run.id)


def _uncount_waiting(tx: Tx, process: Process, run: Run) -> None:
    """Must be called before the run's entry leaves the queue."""
    size = tx.value("SELECT COALESCE(LENGTH(entry), 0) FROM runs WHERE run_id = ?", run.id)
    storage.count(tx, process.owner_uid, "history", -size)


def waiting_entry(tx: Tx, run: Run) -> Entry:
    return load(tx.value("SELECT entry FROM runs WHERE run_id = ?", run.id), Entry)


def _deliver(tx: Tx, process: Process, conversation: Conversation, run: Run, entry: Entry, status: str) -> None:
    _uncount_waiting(tx, process, run)
    journal.append(tx, process, conversation.log, entry)
    if entry.source == "person":
        links.note_typed(tx, process.pid, conversation.id, entry.message.text)
    tx.run("UPDATE runs SET status = ?, entry = NULL, first_message_id = ? WHERE run_id = ?", status, entry.id, run.id)
