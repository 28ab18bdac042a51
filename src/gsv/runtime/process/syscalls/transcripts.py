"""All of a person's history, for taking it out. Root too gets only its own."""

from collections.abc import Iterator

from gsv.kernel.context import Context
from gsv.kernel.store.columns import load
from gsv.kernel.store.transaction import Row, Tx
from gsv.kernel.table import Table
from gsv.models.messages import AssistantMessage
from gsv.protocol.fs import Media
from gsv.protocol.transcripts import List, ListResult, Message, Read, ReadResult, Span, Transcript
from gsv.runtime.process.state import archives, journal, stored_pictures, views
from gsv.runtime.process.state.conversations import Conversation, summaries_of
from gsv.runtime.process.state.journal import NOT_ERASED, Entry
from gsv.runtime.process.state.processes import Setup

table = Table()

_PAGE_TRANSCRIPTS = 1000
_PAGE_MESSAGES = 2000
_PAGE_CHARS = 2 * 2**20  # a larger message travels alone
_FETCHED_TOGETHER = 32


@table.read(who="people")
def list_transcripts(ctx: Context, args: List) -> ListResult:
    found = (_archived if args.archived else _live)(ctx.tx, ctx.caller.owner.uid, args.after)
    if len(found) < _PAGE_TRANSCRIPTS:
        return ListResult(found, None)
    last = found[-1]
    return ListResult(found, last.archive_id or f"{last.pid}/{last.conversation_id}")


def _live(tx: Tx, owner_uid: int, after: str) -> list[Transcript]:
    pid, _, conversation_id = after.partition("/")
    rows = tx.all(
        "SELECT conversation, setup, last_message_id"
        " FROM conversations JOIN processes USING (pid) JOIN process_setups USING (pid)"
        " WHERE owner_uid + 0 = ? AND (pid, conversation_id) > (?, ?) ORDER BY pid, conversation_id LIMIT ?",
        *(owner_uid, pid, conversation_id, _PAGE_TRANSCRIPTS),
    )
    found = []
    for text, setup, newest in rows:
        live, label = load(text, Conversation), load(setup, Setup).label
        spans = _spans(live.whole, live.log, newest)
        found.append(Transcript(live.pid, label, live.id, live.title, live.created_at, None, None, spans))
    return found


def _archived(tx: Tx, owner_uid: int, after: str) -> list[Transcript]:
    """Segments are left out, since each lies within a conversation or its archive."""
    condition = "owner_uid + 0 = ? AND kind <> 'segment' AND archive_id > ? ORDER BY archive_id LIMIT ?"
    found = []
    for archive in archives.select(tx, condition, owner_uid, after, _PAGE_TRANSCRIPTS):
        info, spans = archive.info, _spans(archive.spans, archive.log, 2**53)
        found.append(
            Transcript(info.pid, info.label, info.conversation_id, "", info.created_at, info.id, info.kind, spans)
        )
    return found


def _spans(spans: list[journal.Span], log: str, newest: int) -> list[Span]:
    every = [*spans, journal.Span(summaries_of(log))]
    return [Span(span.log, span.first, min(span.last, newest)) for span in every]


@table.read(who="people")
def read(ctx: Context, args: Read) -> ReadResult:
    messages: list[Message] = []
    room = _PAGE_CHARS
    for place, span in enumerate(args.spans):
        for message_id, text in _stored(ctx.tx, ctx.caller.owner.uid, span):
            entry = load(text, Entry)
            images = () if isinstance(entry.message, AssistantMessage) else entry.message.images
            room -= len(text) + sum(image.size for image in images) * 4 // 3
            if messages and (room < 0 or len(messages) == _PAGE_MESSAGES):
                return ReadResult(messages, True)
            entry.id = message_id
            media = [Media(image.mime_type, stored_pictures.loaded(ctx.tx, image).base64) for image in images]
            messages.append(Message(place, views.message(entry), media))
    return ReadResult(messages, False)


def _stored(tx: Tx, owner_uid: int, span: Span) -> Iterator[Row]:
    """Reads a few at a time, and fewer after a large one: each may hold many images."""
    sql = f"SELECT id, entry FROM messages WHERE log = ? AND id BETWEEN ? AND ? AND owner_uid + 0 = ? AND {NOT_ERASED}"
    first, limit = span.first, 4
    while True:
        rows = tx.all(f"{sql} ORDER BY id LIMIT ?", span.log, first, span.last, owner_uid, limit)
        yield from rows
        if len(rows) < limit:
            return
        first, largest = rows[-1][0] + 1, max(len(text) for _, text in rows)
        limit = min(_FETCHED_TOGETHER, _PAGE_CHARS // largest + 1)
