"""The answer that a process is writing. If its run ends first, it goes into history, marked as stopped.

The node that runs it knows every word. The row, which is a moment behind, serves when another node ends the run.
"""

from collections.abc import Callable

from gsv.kernel.store.transaction import Tx
from gsv.models.messages import AssistantMessage
from gsv.runtime.process.state import conversations, journal
from gsv.runtime.process.state.inbox import Run
from gsv.runtime.process.state.journal import Entry
from gsv.runtime.process.state.processes import Process

BEING_WRITTEN: dict[str, Callable[[], str]] = {}  # on this node, by the id of the run


def save(tx: Tx, process: Process, text: str) -> None:
    journal.require_current(tx, process)
    tx.run("INSERT INTO drafts VALUES (?, ?) ON CONFLICT (pid) DO UPDATE SET text = excluded.text", process.pid, text)


def take(tx: Tx, pid: str) -> str:
    return tx.value("DELETE FROM drafts WHERE pid = ? RETURNING text", pid) or ""


def keep(tx: Tx, process: Process, run: Run) -> None:
    saved, live = take(tx, process.pid), BEING_WRITTEN.get(run.id)
    if (text := live() if live else saved).strip():
        log = conversations.get(tx, process.pid, run.conversation_id).log
        journal.append(tx, process, log, Entry(AssistantMessage(text), tx.now, run_id=run.id, stopped=True))
