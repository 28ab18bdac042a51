"""The process that answers one request for an agent account. Only the newest few are kept."""

from gsv.kernel import accounts
from gsv.kernel.caller import Caller
from gsv.kernel.context import Context
from gsv.kernel.gate import Gate, Outcome
from gsv.kernel.store.transaction import Tx
from gsv.models.messages import AssistantMessage
from gsv.protocol import proc
from gsv.protocol.errors import NotFound, SyscallError
from gsv.runtime.process.state import attachments, conversations, disposal, journal, lifecycle, messaging, processes
from gsv.runtime.process.state.journal import Entry
from gsv.server.api.chat_request import ChatRequest

KEPT = 20
_REMOVED_AT_ONCE = 10
_UNSENT_MS = 60_000  # until then, a process with no message is about to get one


def no_such_model(name: str) -> NotFound:
    return NotFound(f"You have no agent account called {name!r}. /v1/models lists them.", {"code": "model_not_found"})


async def spawn(gate: Gate, caller: Caller, chat: ChatRequest) -> str:
    """Its history is the client's earlier messages, which are stored as said and answered."""

    def furnish(tx: Tx, outcome: Outcome) -> str | SyscallError:
        if isinstance(outcome, SyscallError):
            return no_such_model(chat.model) if isinstance(outcome, NotFound) else outcome
        assert isinstance(outcome, proc.SpawnResult)
        process = processes.find(tx, caller, outcome.pid)
        if accounts.get(tx, process.uid).kind != "agent":
            raise no_such_model(chat.model)  # raising takes the spawn back
        log = conversations.get(tx, process.pid).log
        for turn in chat.earlier:
            files = attachments.save(Context(tx, caller), process.owner_uid, turn.media)
            said = messaging.spoken(tx, caller, turn.text, turn.media, files) if turn.is_user else None
            journal.append(tx, process, log, said or Entry(AssistantMessage(turn.text), tx.now))
        register(tx, process)
        return process.pid

    files = [proc.ContextFile("client-instructions.md", chat.instructions)] if chat.instructions else []
    wanted = proc.Spawn(chat.model, "app", f"API: {chat.model}", assignment=proc.Assignment(files))
    pid = await gate.call_and_record(caller, wanted, furnish)
    if isinstance(pid, SyscallError):
        raise pid
    return pid


def register(tx: Tx, process: processes.Process) -> None:
    _remove_old(tx, process.owner_uid, KEPT - 1)
    tx.run("INSERT INTO one_off_processes VALUES (?)", process.pid)


def prune(tx: Tx) -> None:
    for owner_uid in tx.column("SELECT DISTINCT owner_uid FROM one_off_processes JOIN processes USING (pid)"):
        _remove_old(tx, owner_uid, KEPT, most=1000)


def _remove_old(tx: Tx, owner_uid: int, kept: int, most: int = _REMOVED_AT_ONCE) -> None:
    finished = tx.column(
        "SELECT pid FROM one_off_processes CROSS JOIN processes AS own USING (pid) WHERE owner_uid = ?"
        " AND NOT EXISTS (SELECT 1 FROM processes WHERE root_pid = own.pid AND state != 'idle')"
        " AND NOT EXISTS (SELECT 1 FROM calls WHERE source_pid = own.pid)"
        " AND (created_at < ? OR EXISTS (SELECT 1 FROM runs WHERE runs.pid = own.pid))"
        " ORDER BY position DESC LIMIT ? OFFSET ?",
        *(owner_uid, tx.now - _UNSENT_MS, most, kept),
    )
    for pid in finished:
        if process := processes.by_pid(tx, pid):
            # The client has the one exchange. Anything more, such as a person's later chat, is archived.
            lifecycle.kill(tx, process, archive=len(disposal.run_sources(tx, pid)) > 1)
