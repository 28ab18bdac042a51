"""A conversation is a view of the journal: closed spans, then the open end of its own log."""

from msgspec import Struct
from msgspec.structs import replace

from gsv.kernel.caller import Caller
from gsv.kernel.store.columns import dump, load, new_id
from gsv.kernel.store.transaction import Tx
from gsv.protocol.conversations import Overflow
from gsv.protocol.errors import LimitReached, NotFound
from gsv.protocol.proc import DEFAULT_CONVERSATION
from gsv.protocol.remedies import see
from gsv.runtime.process.state import processes
from gsv.runtime.process.state.journal import END, Span

MAX_CONVERSATIONS = 1000


class ChosenModel(Struct, frozen=True):
    name: str
    by_admin: bool


class Conversation(Struct, frozen=True):
    pid: str
    id: str
    log: str
    created_at: int
    title: str = ""
    generation: int = 1
    inherited: list[Span] = []  # what a fork began with
    head: list[Span] = []  # the live messages before `start`: a summary, a kept task, inherited ones
    start: int = 0
    overflow: Overflow = "auto-compact"
    compact_at_pressure: float = 0.9
    keep_last: int = 80
    images_set_aside: list[int] = []  # ids of messages whose images a provider refused
    shortened_results: dict[int, int] = {}  # after an overflow: how many characters of each the model sees, by id
    cleared_through: int = 0  # the model sees pointers in place of the bulky results up to this id
    refused: list[tuple[int, int]] = []  # the first and last id of each turn that a safety filter stopped
    wasted_summaries: int = 0  # paid for since the last compaction, with nothing to show
    model: ChosenModel | None = None  # in place of the account's
    earlier_logs: list[str] = []  # its own before a message was sent again

    @property
    def live(self) -> list[Span]:
        return [*self.head, Span(self.log, self.start, END)]

    @property
    def whole(self) -> list[Span]:
        return [*self.inherited, Span(self.log)]

    def emptied(self) -> "Conversation":
        fresh = Conversation(self.pid, self.id, new_id("log"), self.created_at, self.title, self.generation + 1)
        fresh = replace(fresh, model=self.model)
        return replace(
            fresh, overflow=self.overflow, compact_at_pressure=self.compact_at_pressure, keep_last=self.keep_last
        )


def summaries_of(log: str) -> str:
    """Returns the log that holds what compaction wrote in place of another's messages."""
    return f"{log}/summaries"


def find(tx: Tx, pid: str, conversation_id: str) -> Conversation | None:
    text = tx.value(
        "SELECT conversation FROM conversations WHERE pid = ? AND conversation_id = ?", pid, conversation_id
    )
    return load(text, Conversation) if text else None


def get(tx: Tx, pid: str, conversation_id: str = DEFAULT_CONVERSATION) -> Conversation:
    if conversation := find(tx, pid, conversation_id):
        return conversation
    raise NotFound(f"{pid} has no conversation {conversation_id!r}.", remedy=see("proc conversations"))


def meant(tx: Tx, caller: Caller, pid: str, conversation_id: str | None) -> Conversation:
    """With no name, a process that asks about itself means the conversation that it is in."""
    acting = caller.process
    return get(
        tx, pid, conversation_id or (acting.conversation_id if acting and acting.pid == pid else DEFAULT_CONVERSATION)
    )


def of_process(tx: Tx, pid: str) -> list[Conversation]:
    stored = tx.column("SELECT conversation FROM conversations WHERE pid = ? ORDER BY conversation_id", pid)
    return [load(text, Conversation) for text in stored]


def open_(tx: Tx, pid: str, conversation_id: str, title: str = "") -> Conversation:
    if existing := find(tx, pid, conversation_id):
        return existing
    if tx.value("SELECT COUNT(*) FROM conversations WHERE pid = ?", pid) >= MAX_CONVERSATIONS:
        raise LimitReached(f"A process may have {MAX_CONVERSATIONS} conversations. Close some, or spawn another.")
    return create(tx, pid, conversation_id, title)


def create(tx: Tx, pid: str, conversation_id: str, title: str = "", generation: int = 1) -> Conversation:
    return save(tx, Conversation(pid, conversation_id, new_id("log"), tx.now, title, generation))


def save(tx: Tx, conversation: Conversation) -> Conversation:
    tx.run(
        "INSERT INTO conversations VALUES (?, ?, ?)"
        " ON CONFLICT (pid, conversation_id) DO UPDATE SET conversation = excluded.conversation",
        *(conversation.pid, conversation.id, dump(conversation)),
    )
    processes.note_change(tx, conversation.pid)
    return conversation


def remove(tx: Tx, conversation: Conversation) -> None:
    tx.run("DELETE FROM conversations WHERE pid = ? AND conversation_id = ?", conversation.pid, conversation.id)
