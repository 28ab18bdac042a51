"""Named conversations: listing, compacting, forking and closing them."""

from argparse import Namespace
from typing import get_args

from gsv.base.commands.declare import Option, UsageError, action, flag
from gsv.base.commands.invocation import Invocation
from gsv.base.commands.options import CONVERSATION, PID, PID_WORD
from gsv.base.commands.proc.lifecycle import report_end
from gsv.base.commands.text import moment
from gsv.base.commands.values import amount, count, positive
from gsv.protocol import conversations

_KEEP_LAST = Option("--keep-last", type=count, metavar="N", help="how many of the newest messages stay")


@action(PID, PID_WORD)
def list_conversations(invocation: Invocation, args: Namespace) -> None:
    """List the conversations of a process."""
    result = invocation.call(conversations.List(pid=args.pid))
    rows = ((c.conversation_id, c.message_count, moment(c.created_at), c.title) for c in result.conversations)
    invocation.report_table(result, "NAME MESSAGES CREATED TITLE", rows)


@action(Option("name", metavar="NAME", help="the conversation"), PID)
def close(invocation: Invocation, args: Namespace) -> None:
    """Archive and remove a named conversation."""
    report_end(invocation, invocation.call(conversations.Close(conversation_id=args.name, pid=args.pid)))


@action(
    PID,
    PID_WORD,
    CONVERSATION,
    Option("--overflow", choices=get_args(conversations.Overflow), help="what to do when the window is full"),
    Option("--compact-at", type=amount, metavar="SHARE", help="how full it may get, as in 0.9"),
    _KEEP_LAST,
)
def policy(invocation: Invocation, args: Namespace) -> None:
    """Show or change when a conversation is compacted."""
    changes = (args.overflow, args.compact_at, args.keep_last)
    if changes == (None, None, None):
        result = invocation.call(conversations.GetPolicy(args.pid, args.conversation))
    else:
        result = invocation.call(conversations.SetPolicy(args.pid, args.conversation, *changes))
    invocation.report_fields(
        result, overflow=result.overflow, compactAtPressure=result.compact_at_pressure, keepLast=result.keep_last
    )


@action(
    PID,
    PID_WORD,
    CONVERSATION,
    _KEEP_LAST,
    Option("--through-message-id", type=positive, metavar="ID", help="the last message to take out"),
    Option("--summary", metavar="TEXT", help="your own summary; `-` reads it from standard input"),
    flag("--generate-summary", help="have the model write it, which is the default"),
)
def compact(invocation: Invocation, args: Namespace) -> None:
    """Replace older messages by a summary. They stay readable as a segment."""
    if args.keep_last is not None and args.through_message_id is not None:
        raise UsageError("Give --keep-last or --through-message-id, not both.")
    if args.summary is not None and args.generate_summary:
        raise UsageError("Give --summary or --generate-summary, not both.")
    request = conversations.Compact(
        pid=args.pid,
        conversation_id=args.conversation,
        keep_last=args.keep_last,
        through_message_id=args.through_message_id,
        summary=args.summary and invocation.text_or_stdin(args.summary),
        generate_summary=args.summary is None,
    )
    result = invocation.call(request)
    segment_id = result.segment.id if result.segment else None
    invocation.report_fields(result, pid=result.pid, archivedMessages=result.archived_messages, segment=segment_id)


@action(
    Option("segment", nargs="?", metavar="SEGMENT", help="restore this segment, from `proc segments`"),
    PID,
    CONVERSATION,
    Option("--message-id", type=positive, metavar="ID", help="share the history up to this message"),
    Option("--target", metavar="NAME", help="the new conversation's name"),
    Option("--title", default="", metavar="TEXT", help="its title"),
    flag("--segment-only", help="leave out the messages that were kept beside the segment"),
)
def fork(invocation: Invocation, args: Namespace) -> None:
    """Branch a new conversation off a message or a segment."""
    if args.segment is not None and args.message_id is not None:
        raise UsageError("Give a segment or --message-id, not both.")
    request = conversations.Fork(
        pid=args.pid,
        conversation_id=args.conversation,
        through_message_id=args.message_id,
        segment_id=args.segment,
        segment_only=args.segment_only,
        target_conversation_id=args.target,
        title=args.title,
    )
    result = invocation.call(request)
    invocation.report_fields(result, pid=result.pid, conversation=result.conversation_id, messages=result.message_count)
