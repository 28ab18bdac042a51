"""The list of a person's chats, and their names."""

import re
from collections.abc import Iterator
from textwrap import shorten

from gsv.kernel.store.columns import load
from gsv.kernel.store.transaction import Tx
from gsv.protocol.chats import Chat, Shelf
from gsv.protocol.proc import DEFAULT_CONVERSATION, PERSONAL, State
from gsv.runtime.process.state import inbox
from gsv.runtime.process.state.conversations import Conversation
from gsv.runtime.process.state.processes import Process, Setup

_TITLE_CHARS = 60
_MARKUP = re.compile(r"^\s*(?:```.*|[#>*-]+\s)|\*\*|`", re.MULTILINE)
_SENTENCE = re.compile(r".{20,}?[.!?](?=\s+[^\sa-z])")


def opening_of(text: str) -> str:
    """Makes a title of a message's first sentence or line, with no model."""
    line = next(filter(None, map(str.strip, _MARKUP.sub("", text[:2000]).splitlines())), "")
    line = " ".join("".join(each if each.isprintable() else " " for each in line).split())
    line = (found[0] if (found := _SENTENCE.match(line)) else line).rstrip(".:,") or line
    by_words = shorten(line, _TITLE_CHARS, placeholder="…")
    return by_words if len(by_words) >= min(len(line), _TITLE_CHARS // 2) else f"{line[: _TITLE_CHARS - 1]}…"


def note_use(tx: Tx, process: Process, conversation_id: str, opening: str = "") -> None:
    tx.run(
        "INSERT INTO chats VALUES (?, ?, ?, 'recent', ?, ?) ON CONFLICT (pid, conversation_id) DO UPDATE"
        " SET used_at = excluded.used_at, shelf = CASE chats.shelf WHEN 'pinned' THEN 'pinned' ELSE 'recent' END,"
        " opening = CASE chats.opening WHEN '' THEN excluded.opening ELSE chats.opening END",
        *(process.pid, conversation_id, process.owner_uid, opening, tx.now),
    )


def shelve(tx: Tx, process: Process, conversation: Conversation, shelf: Shelf) -> None:
    tx.run(
        "INSERT INTO chats VALUES (?, ?, ?, ?, '', ?)"
        " ON CONFLICT (pid, conversation_id) DO UPDATE SET shelf = excluded.shelf",
        *(process.pid, conversation.id, process.owner_uid, shelf, conversation.created_at),
    )


def unlist(tx: Tx, conversation: Conversation) -> None:
    tx.run("DELETE FROM chats WHERE pid = ? AND conversation_id = ?", conversation.pid, conversation.id)


def describe(tx: Tx, process: Process, conversation: Conversation) -> Chat:
    """Works for any conversation, listed or not."""
    sql = "SELECT shelf, opening, used_at FROM chats WHERE pid = ? AND conversation_id = ?"
    shelf, opening, used_at = tx.one(sql, process.pid, conversation.id) or ("recent", "", conversation.created_at)
    title, state = _title(process.setup, conversation, opening), _state(tx, conversation, process.state)
    return Chat(process.pid, conversation.id, title, shelf, used_at, state)


def on_shelf(tx: Tx, owner_uid: int, shelf: Shelf, limit: int) -> Iterator[Chat]:
    newest = "SELECT * FROM chats WHERE owner_uid = ? AND shelf = ? ORDER BY used_at DESC, pid DESC LIMIT ?"
    for stored, setup, opening, used_at, state in tx.all(
        f"SELECT conversation, setup, opening, used_at, state FROM ({newest}) AS newest"
        " JOIN conversations USING (pid, conversation_id) JOIN processes USING (pid) JOIN process_setups USING (pid)"
        " ORDER BY used_at DESC, pid DESC",
        *(owner_uid, shelf, limit),
    ):
        conversation = load(stored, Conversation)
        title = _title(load(setup, Setup), conversation, opening)
        yield Chat(conversation.pid, conversation.id, title, shelf, used_at, _state(tx, conversation, state))


def _title(setup: Setup, conversation: Conversation, opening: str) -> str:
    if conversation.id != DEFAULT_CONVERSATION:
        return conversation.title or conversation.id
    return conversation.title or ("Personal agent" if setup.profile == PERSONAL else setup.label or opening or "Chat")


def _state(tx: Tx, conversation: Conversation, of_process: State) -> State:
    """The conversations of a process take turns, so one may be idle or queued while the process works."""
    if of_process == "idle":
        return "idle"
    own = {run.status for run in inbox.open_runs(tx, conversation.pid) if run.conversation_id == conversation.id}
    return of_process if "leading" in own else "queued" if own else "idle"
