"""Reset, close and kill. Each archives first, ends the runs, closes approvals and answers open calls."""

from msgspec.structs import replace

from gsv.kernel.approval import grants, links
from gsv.kernel.store.transaction import Tx
from gsv.protocol.conversations import ArchiveKind
from gsv.protocol.proc import DEFAULT_CONVERSATION, PERSONAL, EndResult, RunOutcome
from gsv.protocol.signals import Exited
from gsv.runtime.fs import seen
from gsv.runtime.process.state import archives, calls, chat_lines, conversations, erasure, inbox, outcomes, processes
from gsv.runtime.process.state.conversations import Conversation
from gsv.runtime.process.state.outcomes import Ending
from gsv.runtime.process.state.processes import Process
from gsv.runtime.process.state.supervisors import Supervisor

_ENDINGS = {
    "reset": Ending("aborted", "reset", error="The conversation was reset."),
    "close": Ending("aborted", "reset", error="The conversation was closed."),
    "kill": Ending("aborted", "kill", error="The process was killed."),
}


def end_conversation(tx: Tx, process: Process, conversation: Conversation, kind: ArchiveKind) -> list[str]:
    """Returns the id of its archive, if it held anything."""
    process, ending = processes.by_pid(tx, process.pid) or process, _ENDINGS[kind]
    calls.drop_made_by(tx, process.pid, conversation.id)
    lead = inbox.leading(tx, process.pid)
    if lead and lead.conversation_id == conversation.id:
        process = outcomes.interrupt(tx, process, ending)
    unread = [run for run in inbox.open_runs(tx, process.pid) if run.conversation_id == conversation.id]
    for run in unread:
        inbox.archive_unread(tx, process, conversation, run)
    outcomes.cancel_queued(tx, process, unread, ending)
    if conversation.id == DEFAULT_CONVERSATION:  # a task lives there, also while it only waits for replies
        calls.report_task(tx, process.pid, RunOutcome("", ending.status, "", ending.error), 0)
        for supervisor in tx.extensions.of(Supervisor):
            supervisor.task_abandoned(tx, process, ending)
    grants.end_with_conversation(tx, process.pid, conversation.id)
    links.end_with_conversation(tx, process.pid, conversation.id)
    archive = archives.create(tx, process, conversation, kind, conversation.whole)
    if kind == "close":
        conversations.remove(tx, conversation)
    else:
        conversations.save(tx, conversation.emptied())
    return [archive.id] if archive else []


def reset(tx: Tx, process: Process, kind: ArchiveKind = "reset") -> EndResult:
    every = conversations.of_process(tx, process.pid)
    archive_ids = [each for conversation in every for each in end_conversation(tx, process, conversation, kind)]
    seen.forget(tx, process.pid)
    return EndResult(process.pid, archive_ids, [])


def kill(tx: Tx, process: Process, archive: bool = True, spare_personal: bool = True) -> EndResult:
    family = processes.family(tx, process)
    for member in family:  # first, so that nobody in the family is sent the news of another's end
        for conversation in conversations.of_process(tx, member.pid):
            calls.drop_made_by(tx, member.pid, conversation.id)
    result = EndResult(process.pid, [], [])
    for member in family:
        result.archive_ids += reset(tx, member, "kill").archive_ids
        if not archive:
            erasure.erase_process(tx, member.pid)
            tx.run("UPDATE runs SET text = '' WHERE pid = ?", member.pid)  # the personal process keeps these rows
        chat_lines.delete(tx, member.pid)
        if member.setup.profile != PERSONAL or not spare_personal:
            processes.delete(tx, member.pid)
            member.announce(tx, Exited(member.pid))
            result.killed.append(member.pid)
    return result if archive else replace(result, archive_ids=[])
