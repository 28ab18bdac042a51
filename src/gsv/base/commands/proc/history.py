"""Reading what was said: live history, segments and archives."""

from argparse import Namespace
from collections.abc import Iterator

from gsv.base.commands.declare import Option, action, flag
from gsv.base.commands.invocation import Invocation
from gsv.base.commands.options import CONVERSATION, ONLY_PID, PID, PID_WORD, limit
from gsv.base.commands.proc.transcript import as_markdown, as_text
from gsv.base.commands.text import moment, one_line
from gsv.base.commands.values import count, positive
from gsv.protocol import conversations, proc

_FULL = flag("--full", help="include reasoning, and do not shorten tool calls and results")


def _transcript(messages: list[proc.HistoryMessage], *, full: bool) -> str:
    return "\n\n".join(as_text(message, full=full) for message in messages)


@action(
    PID,
    PID_WORD,
    CONVERSATION,
    limit(200),
    Option("--offset", type=count, metavar="N", help="start after the oldest N instead"),
    Option("--before", type=count, metavar="ID", help="only messages older than this one"),
    Option("--after", type=count, metavar="ID", help="only messages newer than this one"),
    _FULL,
)
def history(invocation: Invocation, args: Namespace) -> None:
    """Print the newest messages, oldest first."""
    request = proc.History(
        pid=args.pid,
        conversation_id=args.conversation,
        limit=args.limit,
        offset=args.offset,
        before_message_id=args.before,
        after_message_id=args.after,
    )
    result = invocation.call(request)
    invocation.report(result, _transcript(result.messages, full=args.full))
    if invocation.json:
        return
    if result.truncated and result.messages:
        backwards = args.offset is None and args.after is None
        rest = f"--before {result.messages[0].id}" if backwards else f"--after {result.messages[-1].id}"
        invocation.note(f"There are more messages. Read them with {rest}.")
    if result.pending_hil:
        invocation.note(f"It waits for approval: `gsv approvals show {result.pending_hil.request_id}`.")


@action(Option("id", type=positive, metavar="MESSAGE_ID", help="from `proc history` or `proc search`"), PID)
def show(invocation: Invocation, args: Namespace) -> None:
    """Print one message in full, live or archived."""
    result = invocation.call(proc.GetMessage(message_id=args.id, pid=args.pid))
    message = result.message
    if invocation.json or message.tool_calls or message.thinking:
        invocation.report(result, as_text(message, full=True))
    else:  # the bare text, so that a long tool result can be piped to grep or sed
        invocation.write(message.content.removesuffix("\n").encode() + b"\n")


@action(Option("words", nargs="+", metavar="WORD", help="what to look for"), ONLY_PID, limit(20))
def search(invocation: Invocation, args: Namespace) -> None:
    """Search all your history, live and archived."""
    result = invocation.call(proc.Search(query=" ".join(args.words), pid=args.pid, limit=args.limit))
    rows = ((hit.pid, hit.message_id, moment(hit.timestamp), hit.role, hit.snippet) for hit in result.hits)
    invocation.report_table(result, "PID MESSAGE TIME ROLE TEXT", rows)


@action(PID, PID_WORD, CONVERSATION)
def segments(invocation: Invocation, args: Namespace) -> None:
    """List the parts that compaction took out."""
    result = invocation.call(conversations.Segments(pid=args.pid, conversation_id=args.conversation))
    rows = ((s.id, s.message_count, moment(s.created_at), one_line(s.summary, 80)) for s in result.segments)
    invocation.report_table(result, "ID MESSAGES CREATED SUMMARY", rows)


@action(
    Option("id", metavar="ID", help="from `proc segments`"),
    PID,
    CONVERSATION,
    limit(200),
    Option("--offset", type=count, default=0, metavar="N", help="skip the first N"),
    _FULL,
)
def segment(invocation: Invocation, args: Namespace) -> None:
    """Print the messages of a segment."""
    page = invocation.call(conversations.ReadSegment(args.id, args.pid, args.conversation, args.limit, args.offset))
    invocation.report(page, _transcript(page.messages, full=args.full))
    if page.truncated and not invocation.json:
        invocation.note(f"There are more messages. Read them with --offset {args.offset + len(page.messages)}.")


@action(ONLY_PID, limit(200))
def archives(invocation: Invocation, args: Namespace) -> None:
    """List the archives that reset, kill and close left."""
    result = invocation.call(conversations.Archives(pid=args.pid, limit=args.limit))
    rows = (
        (a.id, a.kind, a.pid, a.conversation_id, a.message_count, moment(a.created_at), a.label)
        for a in result.archives
    )
    invocation.report_table(result, "ID KIND PID CONVERSATION MESSAGES CREATED LABEL", rows)


def _messages(invocation: Invocation, page: conversations.ArchivePage) -> Iterator[proc.HistoryMessage]:
    """Yields the messages of an archive's first page, and of all that follow."""
    offset = 0
    while True:
        yield from page.messages
        if not page.truncated:
            return
        offset += len(page.messages)
        page = invocation.call(conversations.ReadArchive(archive_id=page.archive.id, offset=offset))


@action(
    Option("id", metavar="ID", help="from `proc archives`"),
    Option("--format", choices=("text", "jsonl", "markdown"), default="text", help="how to write it (default: text)"),
)
def archive(invocation: Invocation, args: Namespace) -> None:
    """Print or export a whole archive."""
    first = invocation.call(conversations.ReadArchive(archive_id=args.id))
    info, messages = first.archive, _messages(invocation, first)
    if invocation.json:
        invocation.write_json(conversations.ArchivePage(info, list(messages), truncated=False))
        return
    if args.format == "markdown":
        invocation.say(f"# {one_line(info.label) or info.pid}: {info.conversation_id}\n")
    for message in messages:
        if args.format == "jsonl":
            invocation.write_json(message)
        else:
            invocation.say((as_markdown(message) if args.format == "markdown" else as_text(message, full=True)) + "\n")
