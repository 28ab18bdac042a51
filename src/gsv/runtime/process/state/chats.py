"""The list of a person's chats, and their names."""

import re
from itertools import islice
from textwrap import shorten

from gsv.kernel.store.transaction import Tx, marks
from gsv.protocol.chats import Chat, Shelf
from gsv.protocol.proc import DEFAULT_CONVERSATION, PERSONAL, State
from gsv.runtime.process.state import conversations, inbox, processes
from gsv.runtime.process.state.conversations import Conversation
from gsv.runtime.process.state.journal import END
from gsv.runtime.process.state.processes import Process

_TITLE_CHARS = 60
_UNNAMED = "Chat"
_MARKUP = re.compile(r"^\s*(?:```.*|[#>*-]+\s)|\*\*|`", re.MULTILINE)
_SENTENCE = re.compile(r".{20,}?[.!?](?=\s+[^\sa-z])")


def opening_of(text: str) -> str:
    """Makes a title of a message's first sentence or line, with no model."""
    line = next(filter(None, map(str.strip, _MARKUP.sub("", text[:2000]).splitlines())), "")
    line = " ".join("".join(each if each.isprintable() else " " for each in line).split())
    line = (found[0] if (found := _SENTENCE.match(line)) else line).rstrip(".:,") or line
    by_words = shorten(line, _TITLE_CHARS, placeholder="…")
    return by_words if len(by_words) >= min(len(line), _TITLE_CHARS // 2) else f"{line[: _TITLE_CHARS - 1]}…"


def note_use(tx: Tx, process: Process, conversation_id: str, said: str = "") -> None:
    """Moves a chat to the top of its list. The first time, `said` names one that has no name."""
    if not tx.run(
        "UPDATE chats SET used_at = ?, shelf = CASE shelf WHEN 'pinned' THEN 'pinned' ELSE 'recent' END"
        " WHERE pid = ? AND conversation_id = ?",
        tx.now,
        process.pid,
        conversation_id,
    ):
        title = _given_name(process, conversations.get(tx, process.pid, conversation_id)) or opening_of(said)
        save(tx, process, Chat(process.pid, conversation_id, title, "recent", tx.now, "idle"))


def save(tx: Tx, process: Process, chat: Chat) -> None:
    tx.run(
        "INSERT INTO chats VALUES (?, ?, ?, ?, ?, ?)"
        " ON CONFLICT (pid, conversation_id) DO UPDATE SET shelf = excluded.shelf, title = excluded.title",
        chat.pid,
        chat.conversation_id,
        process.owner_uid,
        chat.shelf,
        chat.title,
        chat.used_at,
    )


def unlist(tx: Tx, conversation: Conversation) -> None:
    tx.run("DELETE FROM chats WHERE pid = ? AND conversation_id = ?", conversation.pid, conversation.id)


def describe(tx: Tx, process: Process, conversation: Conversation) -> Chat:
    """Works for any conversation, listed or not."""
    sql = "SELECT title, shelf, used_at FROM chats WHERE pid = ? AND conversation_id = ?"
    title, shelf, used_at = tx.one(sql, process.pid, conversation.id) or ("", "recent", conversation.created_at)
    title = title or _given_name(process, conversation) or _UNNAMED
    return Chat(
        process.pid, conversation.id, title, shelf, used_at, _state(tx, process.pid, conversation.id, process.state)
    )


def listed(tx: Tx, owner_uid: int, shelves: list[Shelf], words: list[str], start: int, end: int) -> list[Chat]:
    """Returns a slice of those whose title has all the words, which must be case-folded."""
    sql = "SELECT pid, conversation_id, title, used_at FROM chats WHERE owner_uid = ? AND shelf = ?"
    every = (
        (pid, conversation_id, title or _name_of(tx, pid, conversation_id), shelf, used_at)
        for shelf in shelves
        for pid, conversation_id, title, used_at in tx.all(
            f"{sql} ORDER BY used_at DESC, pid DESC LIMIT ?", owner_uid, shelf, END if words else end
        )
    )
    matching = (row for row in every if all(word in row[2].casefold() for word in words))
    page = list(islice(matching, start, end))
    pids = [row[0] for row in page]
    states: dict[str, State] = dict(tx.all(f"SELECT pid, state FROM processes WHERE pid IN ({marks(pids)})", *pids))
    return [Chat(*row, _state(tx, row[0], row[1], states[row[0]])) for row in page]


def _name_of(tx: Tx, pid: str, conversation_id: str) -> str:
    process = processes.by_pid(tx, pid)
    assert process is not None
    return _given_name(process, conversations.get(tx, pid, conversation_id)) or _UNNAMED


def _given_name(process: Process, conversation: Conversation) -> str:
    if conversation.id != DEFAULT_CONVERSATION:
        return conversation.title or conversation.id
    return conversation.title or ("Personal agent" if process.setup.profile == PERSONAL else process.setup.label)


def _state(tx: Tx, pid: str, conversation_id: str, of_process: State) -> State:
    """The conversations of a process take turns, so one may be idle or queued while the process works."""
    if of_process == "idle":
        return "idle"
    own = {run.status for run in inbox.open_runs(tx, pid) if run.conversation_id == conversation_id}
    return of_process if "leading" in own else "queued" if own else "idle"
