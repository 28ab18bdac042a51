"""Ending runs. Every accepted message gets exactly one outcome here."""

from msgspec import Struct
from msgspec.structs import astuple, replace

from gsv.kernel import audit, notices
from gsv.kernel.approval import marks
from gsv.kernel.budget import ledger
from gsv.kernel.retention import days_ago
from gsv.kernel.store.transaction import Tx
from gsv.models.messages import ToolResult
from gsv.protocol.proc import PERSONAL, FileInfo, Note, RunOutcome, RunStatus, RunUsage
from gsv.protocol.remedies import Problem, Remedy
from gsv.protocol.signals import Finished
from gsv.runtime.engine.wakeups import Interrupt, Wake
from gsv.runtime.process.state import approvals, calls, conversations, drafts, inbox, journal, processes, wording
from gsv.runtime.process.state.inbox import Run
from gsv.runtime.process.state.journal import Entry, Span
from gsv.runtime.process.state.processes import Process
from gsv.runtime.process.state.supervisors import Supervisor
from gsv.runtime.process.state.transitions import StoredState

# A clock can be set back, so it only decides between the last run to be accepted and the last to start.
_ENDED_LAST = (
    "(finished_at IS NULL OR position = (SELECT MAX(position) FROM runs WHERE pid = ?)"
    " OR first_message_id = (SELECT MAX(first_message_id) FROM runs WHERE pid = ?))"
    " ORDER BY COALESCE(finished_at, 1e18) DESC, position DESC LIMIT 1"
)


class Ending(Struct, frozen=True):
    status: RunStatus
    reason: str
    text: str = ""
    error: str | None = None
    files: list[FileInfo] = []  # the run gave them
    problem: Problem | None = None  # `error`, with its remedy apart


def failure(reason: str, cause: str, remedy: Remedy | None = None) -> Ending:
    problem = Problem(cause, remedy)
    return Ending("error", reason, error=str(problem), problem=problem)


def finish(tx: Tx, process: Process, ending: Ending) -> StoredState:
    """Ends the run under way, with the messages that joined it, and leaves its conversation valid."""
    journal.require_current(tx, process)
    runs = inbox.open_runs(tx, process.pid)
    (lead,) = (run for run in runs if run.status == "leading")
    log = conversations.get(tx, process.pid, lead.conversation_id).log
    entries = journal.read(tx, [Span(log, lead.first_message_id or 0)])
    if ending.status != "ok":
        drafts.keep(tx, process, lead)
        _close_history(tx, process, log, lead, entries, ending)
        ledger.settle_interrupted(tx, process.pid)
    is_passed_back = False
    if files := lead.origin.given:
        ending = replace(ending, files=files)
        journal.show_files(tx, process, log, files)
        is_passed_back = calls.pass_files_back(tx, process.pid, lead, files)
    _record(tx, process, lead, ending, _usage(entries))
    for run in runs:
        if run.status == "joined":
            marks.put(tx, run.id, marks.of_run(tx, lead.id))  # they share the answer
            _record(tx, process, run, ending, RunUsage())
    state = processes.change_state(tx, process.pid, "end" if inbox.open_runs(tx, process.pid, limit=1) else "end_last")
    _pass_on(tx, process, lead, ending)
    if files and not is_passed_back:
        _post_unseen_files(tx, process, lead)
    return state


def interrupt(tx: Tx, process: Process, ending: Ending) -> Process:
    """Ends the run under way from outside. Returns the process at its new epoch."""
    if approval := approvals.pending_for(tx, process):
        approvals.close(tx, approval.request_id, "withdrawn")
    finish(tx, process, ending)
    tx.run("UPDATE processes SET epoch = epoch + 1 WHERE pid = ?", process.pid)
    tx.emit(Interrupt(process.pid))
    tx.emit(Wake(process.pid, process.owner_uid))
    return replace(process, epoch=process.epoch + 1, state="idle")


def cancel_queued(tx: Tx, process: Process, runs: list[Run], ending: Ending) -> None:
    for run in runs:
        inbox.drop_waiting(tx, process, run)
        _record(tx, process, run, ending, RunUsage())
    if inbox.leading(tx, process.pid) is None:
        more_wait = inbox.open_runs(tx, process.pid, limit=1)
        processes.change_state(tx, process.pid, "cancel" if more_wait else "cancel_last")
    for run in runs:
        _pass_on(tx, process, run, ending)


def of_run(tx: Tx, pid: str, run_id: str | None) -> RunOutcome | None:
    """With no id, it takes the run that ended last. Returns None while the run is open."""
    which, values = ("run_id = ?", [run_id]) if run_id else (_ENDED_LAST, [pid, pid])
    row = tx.one(f"SELECT finished_at, run_id, status, text, error FROM runs WHERE pid = ? AND {which}", pid, *values)
    return RunOutcome(*row[1:]) if row and row[0] is not None else None


def recovered(tx: Tx, pid: str, run_id: str) -> Finished | None:
    """Rebuilds the signal for someone who missed it. Returns None while the run is open."""
    if (run := of_run(tx, pid, run_id)) is None:
        return None
    ((conversation_id, first),) = tx.all("SELECT conversation_id, first_message_id FROM runs WHERE run_id = ?", run_id)
    entries = journal.read(tx, [Span(conversations.get(tx, pid, conversation_id).log, first)]) if first else []
    usage = _usage([entry for entry in entries if entry.run_id == run_id])
    files = inbox.stored_origin(tx, run_id).given
    return Finished(pid, run_id, conversation_id, run.status, "recovered", run.text, run.error, usage, files)


def usage_so_far(tx: Tx, pid: str, run: Run) -> RunUsage:
    if run.status != "leading":
        return RunUsage()
    log = conversations.get(tx, pid, run.conversation_id).log
    return _usage(journal.read(tx, [Span(log, run.first_message_id or 0)]))


def prune(tx: Tx) -> None:
    """History keeps what was said. These rows only let a client that lost its connection fetch an outcome."""
    tx.run("DELETE FROM runs WHERE finished_at < ?", days_ago(tx, 30))


def _usage(entries: list[Entry]) -> RunUsage:
    used = [astuple(entry.usage) for entry in entries if entry.usage]
    return RunUsage(*map(sum, zip(*used, strict=True)))


def _close_history(tx: Tx, process: Process, log: str, lead: Run, entries: list[Entry], ending: Ending) -> None:
    intent = tx.value("SELECT intent FROM processes WHERE pid = ?", process.pid)
    if not intent and (asked := approvals.answers(tx, process.pid, entries[-1].id)):
        intent = asked.report  # what the open call did before it asked
    if calls_cut_off := journal.open_calls(entries):
        audit.settle_stopped(tx, process.owner_uid, process.pid)
    for call in calls_cut_off:
        stands = f"This much was done: {intent}." if intent else "It changed nothing."
        result = ToolResult(call.id, call.name, f"Error: the run ended before this call did. {stands}", is_error=True)
        journal.append(tx, process, log, Entry(result, tx.now, run_id=lead.id))
        intent = None
    if ending.reason not in ("reset", "kill"):
        note = (
            Note("failed", "The agent could not finish.") if ending.status == "error" else Note("stopped", "Stopped.")
        )
        text = f"The run ended early ({ending.status}): {wording.defused(ending.error or '')}"
        event = wording.event(tx.now, text, note)
        journal.append(tx, process, log, replace(event, run_id=lead.id, problem=ending.problem))


def _record(tx: Tx, process: Process, run: Run, ending: Ending, usage: RunUsage) -> None:
    tx.run(
        "UPDATE runs SET status = ?, text = ?, error = ?, finished_at = ?, entry = NULL WHERE run_id = ?",
        *(ending.status, ending.text, ending.error, tx.now, run.id),
    )
    outcome = ending.status, ending.reason, ending.text, ending.error
    process.announce(tx, Finished(process.pid, run.id, run.conversation_id, *outcome, usage, ending.files))
    calls.answer(tx, process.pid, RunOutcome(run.id, ending.status, ending.text, ending.error), run.origin.hops)


def _post_unseen_files(tx: Tx, process: Process, run: Run) -> None:
    """Files that no chat shows, and that no schedule's notice has taken along, get a notice of their own."""
    origin = run.origin
    has_reader = origin.is_chat or (origin.reply_to and process.setup.profile == PERSONAL)
    if (has_reader and origin.purpose != "call") or notices.has_just_posted(tx, process.owner_uid, origin.given):
        return
    title, source = f"Files from {process.setup.label or process.pid}", origin.schedule_id or process.pid
    outside, chat = marks.of_run(tx, run.id), (process.pid, run.conversation_id)
    notices.post(tx, process.owner_uid, "message", title, "", source, outside=outside, files=origin.given, chat=chat)


def _pass_on(tx: Tx, process: Process, run: Run, ending: Ending) -> None:
    if run.origin.purpose == "task":
        calls.report_task(
            tx, process.pid, RunOutcome(run.id, ending.status, ending.text, ending.error), run.origin.hops
        )
    for supervisor in tx.extensions.of(Supervisor):
        supervisor.run_ended(tx, process, run, ending)
