"""The passages that clearly bear on a message, from what its reader may see without a question."""

from collections.abc import Callable, Iterator
from typing import Literal

from msgspec import Struct

from gsv.base.search import passages, vocabulary
from gsv.base.search.query import Query
from gsv.base.search.words import folded
from gsv.kernel import accounts
from gsv.kernel.caller import Caller
from gsv.kernel.context import Context
from gsv.kernel.kernel import Kernel
from gsv.kernel.store import search
from gsv.kernel.store.transaction import Tx
from gsv.models.messages import AssistantMessage
from gsv.runtime.fs.view import View
from gsv.runtime.process.state import journal, words
from gsv.runtime.process.syscalls.search import catch_up_index
from gsv.services.knowledge.access import read_verdict
from gsv.services.knowledge.skills.library import Library
from gsv.services.knowledge.wiki import index


class Passage(Struct, frozen=True):
    kind: Literal["note", "chat", "skill"]
    source: str  # a path, a pid or a skill's id
    title: str
    at_ms: int
    text: str
    conversation_id: str = ""  # empty if the process has ended
    message_id: int = 0
    role: str = ""  # "user" or "assistant"
    run_id: str = ""


async def relevant(
    kernel: Kernel, caller: Caller, message: str, *, skip: Callable[[Passage], bool] | None = None, limit: int = 3
) -> list[Passage]:
    """Returns the best first. `skip` is called on the event loop."""
    query = Query(message[:2000])
    terms = [term for term in query.terms if term.forms[0] not in vocabulary.COURTESIES][:32]
    if not query.has_subject or not any(term.weight == 1 for term in terms):
        return []
    phrases = [form for term in terms if term.weight == 1 for form in term.forms]

    def find(tx: Tx) -> list[Passage]:
        scored = []
        for passage in _candidates(tx, caller, phrases):
            text = folded(f"{passage.title}\n{passage.text}")
            held = [term.weight for term in terms if term.places(text)]
            if len(held) > 1 and (share := sum(held) / sum(term.weight for term in terms)) > 0.55:
                scored.append((share, passage.at_ms, passage))
        return [each[2] for each in sorted(scored, key=lambda each: each[:2], reverse=True)]

    await index.catch_up(kernel.db)
    await catch_up_index(kernel)
    return [passage for passage in await kernel.db.read(find) if not (skip and skip(passage))][:limit]


def _candidates(tx: Tx, caller: Caller, phrases: list[str]) -> Iterator[Passage]:
    files = View(Context(tx, caller))
    places = [index.place_word(f"{each.home}/knowledge", False) for each in accounts.household(tx, caller.owner.uid)]
    found = index.INDEX.matching(tx, search.Query(places, phrases, needs_all=False))
    best = f"SELECT id, path FROM ({found.sql}) AS found CROSS JOIN notes ON id = found_id ORDER BY score LIMIT 20"
    for note_id, path in tx.all(best, *found.parameters):
        if read_verdict(files, path) == "auto":
            body = tx.value("SELECT body FROM note_words WHERE rowid = ?", note_id)
            for each in passages.cut(body):
                yield Passage("note", path, index.title_of(path, body), files.stat(path).modified_at, each.text)
    for skill in Library(tx, caller.account, caller.owner).skills:
        if read_verdict(files, skill.path) == "auto":
            yield Passage("skill", skill.id, skill.id, files.stat(skill.path).modified_at, skill.description)
    if caller.mounts is not None:
        return
    found = words.INDEX.matching(tx, search.Query([f"u{caller.owner.uid}"], phrases, needs_all=False))
    best = (
        f"SELECT pid, id FROM ({found.sql}) AS found CROSS JOIN messages ON serial = found_id ORDER BY score LIMIT 40"
    )
    for pid, number in tx.all(best, *found.parameters):
        entry = journal.read_one(tx, pid, number)
        if entry and (entry.source == "person" or isinstance(entry.message, AssistantMessage)):
            role = "user" if entry.source == "person" else "assistant"
            conversation = tx.value("SELECT conversation_id FROM runs WHERE run_id = ?", entry.run_id) or ""
            for each in passages.cut(entry.message.text):
                yield Passage("chat", pid, "", entry.at, each.text, conversation, number, role, entry.run_id or "")
