"""Archives and compacted segments. Each names spans of the journal, so nothing is copied."""

from msgspec import Struct

from gsv.kernel.caller import Caller
from gsv.kernel.store.columns import dump, load, new_id
from gsv.kernel.store.transaction import Tx
from gsv.protocol.conversations import ArchiveInfo, ArchiveKind
from gsv.protocol.errors import NotFound
from gsv.protocol.remedies import Remedy
from gsv.runtime.process.state import journal, processes
from gsv.runtime.process.state.conversations import Conversation, summaries_of
from gsv.runtime.process.state.journal import Span
from gsv.runtime.process.state.processes import Process


class Archive(Struct, frozen=True):
    info: ArchiveInfo
    spans: list[Span]
    log: str  # tells a conversation's generations apart
    kept_beside: list[Span]  # for a segment: the messages that stayed live


def create(
    tx: Tx,
    process: Process,
    conversation: Conversation,
    kind: ArchiveKind,
    spans: list[Span],
    summary: str = "",
    kept_beside: list[Span] | None = None,
) -> ArchiveInfo | None:
    """Returns None if the spans hold nothing."""
    if not (count := journal.count(tx, spans)):
        return None
    archive_id = new_id("segment" if kind == "segment" else "archive")
    info = ArchiveInfo(archive_id, kind, process.pid, process.setup.label, conversation.id, count, summary, tx.now)
    archive = Archive(info, spans, conversation.log, kept_beside or [])
    tx.run(
        "INSERT INTO archives VALUES (?, ?, ?, ?, ?, ?)",
        archive_id,
        process.owner_uid,
        process.pid,
        kind,
        tx.now,
        dump(archive),
    )
    return info


def select(tx: Tx, condition: str, *parameters: object) -> list[Archive]:
    return [load(text, Archive) for text in tx.column(f"SELECT archive FROM archives WHERE {condition}", *parameters)]


def visible_to(caller: Caller) -> tuple[str, object]:
    """Returns an SQL condition on `owner_uid` and `pid`, with its one parameter."""
    if caller.process and caller.mounts is not None:
        return "pid = ?", caller.process.pid
    return ("? IS NULL", None) if caller.is_root else ("owner_uid = ?", caller.owner.uid)


def pid_of(tx: Tx, caller: Caller, typed: str | None) -> str:
    """Works like `processes.find`, but also finds a killed process that left an archive."""
    try:
        return processes.find(tx, caller, typed).pid
    except NotFound:
        condition, parameter = visible_to(caller)
        start = f"proc:{str(typed).removeprefix('proc:')}"
        sql = f"SELECT DISTINCT pid FROM archives WHERE pid >= ? AND pid < ? AND {condition} LIMIT 2"
        if len(pids := tx.column(sql, start, f"{start}~", parameter)) != 1:
            raise
        return str(pids[0])


def get(tx: Tx, caller: Caller, archive_id: str) -> Archive:
    condition, parameter = visible_to(caller)
    for archive in select(tx, f"archive_id = ? AND {condition}", archive_id.strip(), parameter):
        return archive
    raise NotFound(
        f"There is no archive or segment {archive_id[:100]!r}.",
        remedy=Remedy("See `proc archives` and `proc segments`."),
    )


def was_taken_back(tx: Tx, pid: str, message_id: int) -> bool:
    """Says whether an edit or a retry has replaced the message."""
    replaced = [span for archive in select(tx, "pid = ? AND kind = 'resend'", pid) for span in archive.spans]
    return bool(replaced and journal.split(tx, pid, replaced, message_id))


def segments(tx: Tx, conversation: Conversation) -> list[Archive]:
    found = select(tx, "pid = ? AND kind = 'segment' ORDER BY created_at, archive_id", conversation.pid)
    return [
        segment
        for segment in found
        if segment.log == conversation.log
        or (segment.log in conversation.earlier_logs and not journal.without(segment.spans, _known(conversation)))
    ]


def _known(conversation: Conversation) -> list[Span]:
    return conversation.whole + [Span(summaries_of(log)) for log in conversation.earlier_logs]


def as_read_at(tx: Tx, conversation: Conversation, message_id: int) -> list[Span]:
    """Returns spans that hold the message, and in which nothing before it tells of what came after it.

    A kept task is live, but the summary before it does.
    """
    compacted = [span for segment in segments(tx, conversation) for span in segment.spans]
    is_live = journal.split(tx, conversation.pid, conversation.live, message_id)
    is_compacted = journal.split(tx, conversation.pid, compacted, message_id)
    return conversation.live if is_live and not is_compacted else conversation.whole
