"""Who asks a question, and for which of the person's requests."""

from typing import NamedTuple

from gsv.kernel.caller import Caller
from gsv.kernel.store.transaction import Tx
from gsv.protocol.phrases import quoted
from gsv.protocol.proc import DEFAULT_CONVERSATION, PERSONAL
from gsv.runtime.process.state import conversations, journal, processes
from gsv.runtime.process.state.processes import Process

_RUNS_SEARCHED = 20
_NAME_CHARS = 60


class Asker(NamedTuple):
    who: str
    purpose: str  # ends the question, and may be empty
    chat: str


def of(tx: Tx, caller: Caller, process: Process) -> Asker:
    acting = caller.process
    assert acting is not None
    who = "your agent" if caller.account.uid == caller.owner.personal_agent_uid else caller.account.username
    if caller.borrows_rights:
        who = "a process that has your rights"
    elif process.parent_pid:
        who = f"a helper of {who}"
    if acting.schedule_id:
        name = tx.value("SELECT name FROM schedules WHERE id = ?", acting.schedule_id) or acting.schedule_id
        return Asker(who, f", for the schedule {quoted(name)}", name)
    request = _request(tx, process, acting.conversation_id)
    purpose = f", while working on {quoted(request)}" if request else ""
    return Asker(who, purpose, name_of(tx, process, conversations.get(tx, process.pid, acting.conversation_id)))


def name_of(tx: Tx, process: Process, conversation: conversations.Conversation | None) -> str:
    own = "Personal" if process.setup.profile == PERSONAL else process.setup.label
    own = own or _request(tx, process, DEFAULT_CONVERSATION)[:_NAME_CHARS] or "Untitled"
    if conversation is None or conversation.id == DEFAULT_CONVERSATION:
        return own
    return f"{own} / {conversation.title or conversation.id}"


def _request(tx: Tx, process: Process, conversation_id: str) -> str:
    """Returns the person's latest message, in this conversation or in the one that delegated to it."""
    for message_id in tx.column(
        "SELECT first_message_id FROM runs WHERE pid = ? AND conversation_id = ? AND first_message_id IS NOT NULL"
        " ORDER BY position DESC LIMIT ?",
        *(process.pid, conversation_id, _RUNS_SEARCHED),
    ):
        if (entry := journal.read_one(tx, process.pid, message_id)) and entry.source == "person":
            return entry.message.text
    waiting = tx.value("SELECT conversation_id FROM calls WHERE target_pid = ? AND run_id IS NULL", process.pid)
    parent = processes.by_pid(tx, process.parent_pid) if process.parent_pid and waiting else None
    return _request(tx, parent, waiting) if parent else ""
