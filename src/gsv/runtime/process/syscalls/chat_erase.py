"""proc.chat.erase. The other conversations of its process stay whole, with the messages that they share with it."""

from functools import partial

from gsv.kernel import notices
from gsv.kernel.caller import Caller
from gsv.kernel.context import Context
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.transaction import Tx
from gsv.kernel.table import Admit, Finish, Table
from gsv.protocol import chats as calls
from gsv.protocol.calls import Result
from gsv.protocol.proc import DEFAULT_CONVERSATION, PERSONAL
from gsv.runtime.process.state import archives, chat_lines, chats, conversations, erasure, journal, lifecycle, processes
from gsv.runtime.process.state.conversations import Conversation, summaries_of
from gsv.runtime.process.state.journal import Span
from gsv.runtime.process.state.processes import Process
from gsv.runtime.process.syscalls.chat_list import find

table = Table()


@table.staged(who="people")
async def erase(kernel: Kernel, caller: Caller, args: calls.Erase, admit: Admit) -> Finish:
    """Part of a history goes a batch at a time. Its archives go last, so after a crash what is left can be seen."""
    pid, doomed = await admit(lambda ctx: _end(ctx, *find(ctx, args.pid, args.conversation_id)))
    while await kernel.db.write(partial(_delete_some, pid=pid, doomed=doomed)):
        pass
    return lambda ctx: Result()


def _end(ctx: Context, process: Process, conversation: Conversation) -> tuple[str, list[str]]:
    """Returns the pid, and the archives that now hold all that is left to erase."""
    tx, pid = ctx.tx, process.pid
    for helper_pid in chat_lines.helpers_of(tx, pid, conversation.id):
        if helper := processes.by_pid(tx, helper_pid):
            lifecycle.kill(tx, helper, archive=False)
        erasure.erase_process(tx, helper_pid)  # a killed one has left an archive
        notices.erase_from(tx, process.owner_uid, helper_pid)
    if process.setup.profile != PERSONAL and not _holds_more(tx, conversation):
        lifecycle.kill(tx, process, archive=False)
        notices.erase_from(tx, process.owner_uid, pid)
        return pid, []
    is_default = conversation.id == DEFAULT_CONVERSATION
    lifecycle.end_conversation(tx, process, conversation, "reset" if is_default else "close")
    if is_default:
        conversations.create(tx, pid, conversation.id, generation=conversation.generation + 1)
        chats.unlist(tx, conversation)
        if process.setup.profile != PERSONAL:
            processes.set_label(tx, process, "")
    chat_lines.delete(tx, pid, conversation.id)
    notices.erase_from(tx, process.owner_uid, pid, conversation.id)
    erasure.erase_outcomes(tx, pid, conversation.id)
    own = archives.select(tx, "pid = ? ORDER BY created_at", pid)
    return pid, [each.info.id for each in own if each.info.conversation_id == conversation.id]


def _holds_more(tx: Tx, conversation: Conversation) -> bool:
    """Says whether the process has another conversation that is in use, live or archived."""
    pid = conversation.pid
    others = [each for each in conversations.of_process(tx, pid) if each.id != conversation.id]
    return any(each.id != DEFAULT_CONVERSATION or journal.read(tx, each.whole, 1) for each in others) or any(
        each.info.conversation_id != conversation.id for each in archives.select(tx, "pid = ?", pid)
    )


def _delete_some(tx: Tx, pid: str, doomed: list[str]) -> bool:
    """Returns True if more may be left."""
    going: list[Span] = []
    kept = [span for each in conversations.of_process(tx, pid) for span in each.whole + each.live]
    for archive in archives.select(tx, "pid = ?", pid):
        if archive.info.id in doomed:
            going += [*archive.spans, *(Span(summaries_of(span.log)) for span in archive.spans)]
        else:
            kept += archive.spans + archive.kept_beside
    kept += [Span(summaries_of(span.log)) for span in kept if span == Span(span.log)]  # of the logs that stay whole
    if any(erasure.delete_batch(tx, span) for span in journal.without(going, kept)):
        return True
    tx.run_many("DELETE FROM archives WHERE archive_id = ?", [(each,) for each in doomed])
    return False
