"""Taking a message back: before it is read, or afterwards, to send it again."""

from msgspec.structs import replace

from gsv.kernel.context import Context
from gsv.kernel.store.columns import new_id
from gsv.kernel.store.transaction import Tx
from gsv.kernel.table import Table
from gsv.models.messages import ToolResult, UserMessage
from gsv.protocol import chats as calls
from gsv.protocol.errors import Conflict, Invalid
from gsv.protocol.proc import Note, SendResult, attached_lines
from gsv.runtime.fs import seen
from gsv.runtime.process.state import (
    archives,
    conversations,
    inbox,
    journal,
    messaging,
    outcomes,
    processes,
    stored_pictures,
    views,
    wording,
)
from gsv.runtime.process.state.conversations import Conversation
from gsv.runtime.process.state.journal import Entry
from gsv.runtime.process.state.outcomes import Ending
from gsv.runtime.process.state.processes import Process
from gsv.runtime.process.syscalls.chat_list import find
from gsv.runtime.process.syscalls.chat_work import as_waiting
from gsv.runtime.process.syscalls.history_message import split_at

table = Table()

_MESSAGES_SEARCHED = 2000


@table.write(who="people")
def withdraw(ctx: Context, args: calls.Withdraw) -> calls.Waiting:
    tx, process = ctx.tx, processes.find(ctx.tx, ctx.caller, args.pid)
    for run in inbox.open_runs(tx, process.pid, "queued"):
        if run.id == args.run_id:
            waiting = as_waiting(run.id, inbox.waiting_entry(tx, run))
            outcomes.cancel_queued(tx, process, [run], Ending("aborted", "abort", error="It was withdrawn."))
            return waiting
    raise Conflict("That message no longer waits: the agent has read it. Send a correction, or stop the agent.")


@table.write(who="people")
def resend(ctx: Context, args: calls.Resend) -> SendResult:
    tx = ctx.tx
    process, conversation = find(ctx, args.pid, args.conversation_id)
    if any(run.conversation_id == conversation.id for run in inbox.open_runs(tx, process.pid)):
        raise Conflict("The agent is still working in this chat. Wait for it or stop it, and then try again.")
    if args.message_id:
        _, found, after = split_at(tx, process.pid, conversation.whole, args.message_id)
        tail = journal.read(tx, [found, *after], _MESSAGES_SEARCHED)
    else:
        tail = _since_last_request(tx, conversation)
    if args.message_id is None and args.text is None and _failed_part_way(tail):
        text = "Your owner asks you to try again. Go on from where the run ended, and repeat nothing that is done."
        entry = wording.event(tx.now, text, Note("retry", "You asked it to try again."))
    elif tail and tail[0].source == "person":
        entry = _again(tx, tail[0], args.text)
        _rewind(tx, process, conversation, tail, entry)
    else:
        raise Invalid("There is no message of yours to send again here. Write a new one.")
    run_id = messaging.accept(ctx, process, conversation.id, entry, "message", is_chat=True)
    return SendResult(process.pid, run_id, queued=process.state != "idle")


def _since_last_request(tx: Tx, conversation: Conversation) -> list[Entry]:
    recent = journal.read_last(tx, conversation.whole, _MESSAGES_SEARCHED)
    return recent[max((at for at, entry in enumerate(recent) if entry.source == "person"), default=0) :]


def _failed_part_way(tail: list[Entry]) -> bool:
    """Starting such a request afresh would have the agent do again what it has done, such as sending a mail."""
    has_failed = bool(tail and tail[-1].note and tail[-1].note.kind in ("failed", "stopped"))
    return has_failed and (tail[0].source != "person" or _has_acted(tail))


def _has_acted(entries: list[Entry]) -> bool:
    return any(isinstance(entry.message, ToolResult) for entry in entries)


def _again(tx: Tx, old: Entry, text: str | None) -> Entry:
    assert isinstance(old.message, UserMessage)
    typed = views.message(old).typed if text is None else text
    if not (typed.strip() or old.files or old.message.images):
        raise Invalid("The message is empty. Give some text.")
    whole = "\n\n".join(filter(None, (typed, attached_lines(old.files))))
    pictures = tuple(stored_pictures.loaded(tx, image) for image in old.message.images)
    return Entry(UserMessage(whole, pictures), tx.now, "person", files=old.files)


def _rewind(tx: Tx, process: Process, conversation: Conversation, tail: list[Entry], new: Entry) -> None:
    """Leaves the conversation as it was before `tail`, with a new log, as if it had been forked there."""
    message_id = tail[0].id
    before, found, after = split_at(tx, process.pid, conversation.whole, message_id)
    head = split_at(tx, process.pid, archives.as_read_at(tx, conversation, message_id), message_id)[0]
    archive = archives.create(tx, process, conversation, "resend", journal.closed(tx, process.pid, [found, *after]))
    assert archive is not None
    new.replaces, log = archive.id, new_id("log")
    rewound = replace(
        conversation,
        log=log,
        earlier_logs=[*conversation.earlier_logs, conversation.log],
        generation=conversation.generation + 1,
        inherited=before,
        head=head,
        start=0,
    )
    conversations.save(tx, rewound)
    seen.forget(tx, process.pid)
    if _has_acted(tail):
        text = (
            "Your owner took back the end of this conversation. What your tool calls did in it was not undone, so check"
            f" before you repeat an action. `proc archive {archive.id}` prints it."
        )
        note = Note("other", "What the agent did for the earlier version was not undone.")
        journal.append(tx, process, log, wording.event(tx.now, text, note))
