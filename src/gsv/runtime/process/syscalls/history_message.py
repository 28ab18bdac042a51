from bisect import bisect_right
from itertools import accumulate

from gsv.kernel.context import Context
from gsv.kernel.store.transaction import Tx
from gsv.kernel.table import Table
from gsv.protocol import proc
from gsv.protocol.errors import NotFound
from gsv.protocol.remedies import Remedy
from gsv.runtime.process.state import approvals, archives, conversations, journal, processes, views
from gsv.runtime.process.state.journal import Span

table = Table()

_PAGE_CHARS = 16_000_000


@table.read()
def history(ctx: Context, args: proc.History) -> proc.HistoryResult:
    tx = ctx.tx
    process = processes.find(tx, ctx.caller, args.pid)
    conversation = conversations.meant(tx, ctx.caller, process.pid, args.conversation_id)
    spans = conversation.whole if args.whole else conversation.live
    ctx.note_history(process.pid)
    anchors = filter(None, (args.before_message_id, args.after_message_id))
    if not all(journal.split(tx, process.pid, spans, anchor) for anchor in anchors):
        spans = conversation.whole  # a reader's place may have been compacted since the last page
    if args.before_message_id is not None:
        spans = split_at(tx, process.pid, spans, args.before_message_id)[0]
    if args.after_message_id:
        spans = split_at(tx, process.pid, spans, args.after_message_id)[2]
    if args.tail or (args.offset is None and args.after_message_id is None):
        entries = journal.read_last(tx, spans, args.limit + 1)
        page = _fitting(entries[-args.limit :][::-1])[::-1]
    else:
        entries = journal.read(tx, spans, args.limit + 1, args.offset or 0)
        page = _fitting(entries[: args.limit])
    messages, more = [views.message(entry) for entry in page], len(entries) > len(page)
    for message in messages:
        message.images_refused = message.id in conversation.images_set_aside
    return proc.HistoryResult(
        process.pid, conversation.id, messages, more, views.state(tx, process), approvals.pending_for(tx, process)
    )


def _fitting(entries: list[journal.Entry]) -> list[journal.Entry]:
    """A page is one frame, and encoding that holds the event loop."""
    totals = list(accumulate(len(entry.message.text) for entry in entries))
    return entries[: max(1, bisect_right(totals, _PAGE_CHARS))]


def split_at(tx: Tx, pid: str, spans: list[Span], message_id: int) -> tuple[list[Span], Span, list[Span]]:
    if parts := journal.split(tx, pid, spans, message_id):
        return parts
    raise NotFound(f"Message {message_id} is not in this conversation.", remedy=Remedy("`proc history` shows the ids."))


@table.read()
def get_message(ctx: Context, args: proc.GetMessage) -> proc.MessageResult:
    pid = archives.pid_of(ctx.tx, ctx.caller, args.pid)
    if entry := journal.read_one(ctx.tx, pid, args.message_id):
        ctx.note_history(pid)
        return proc.MessageResult(pid, views.message(entry))
    raise NotFound(f"{pid} has no message {args.message_id}.", remedy=Remedy("`proc history` shows the ids."))
