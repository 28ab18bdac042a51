"""Stopping all that a person has under way, and letting it go on.

While they are disabled, the login and the gate refuse them, no schedule of theirs fires, and no run of theirs starts.
"""

from msgspec.structs import replace

from gsv.kernel import accounts, notices
from gsv.kernel.accounts import Account
from gsv.kernel.events import CredentialsEnded
from gsv.kernel.store.transaction import Tx
from gsv.protocol.errors import Forbidden
from gsv.runtime.engine.wakeups import Wake
from gsv.runtime.process.state import calls, conversations, inbox, outcomes, processes
from gsv.runtime.process.state.outcomes import Ending
from gsv.runtime.process.state.processes import Process
from gsv.runtime.process.state.supervisors import Supervisor
from gsv.services.people import credentials
from gsv.services.schedules import endings, occurrences, records, schedules

_ENDING = Ending("aborted", "disabled", error="The account was disabled.")


class HoldWhileDisabled(Supervisor):
    """Holds back a disabled person's process when a message, such as root's, arrives all the same."""

    def may_start(self, tx: Tx, process: Process) -> bool:
        return not accounts.is_disabled(tx, process.owner_uid)


def disable(tx: Tx, person: Account) -> None:
    if person.admin:
        raise Forbidden(f"{person.username} is an administrator, and cannot be disabled: nobody could undo it.")
    tx.run("UPDATE accounts SET disabled = 1 WHERE uid = ?", person.uid)
    credentials.void_short_codes(tx, person)
    for account in accounts.household(tx, person.uid):
        tx.emit(CredentialsEnded(uid=account.uid))
    # This comes first, so that nobody is woken by the news of another's end.
    waiting = "SELECT DISTINCT source_pid, conversation_id FROM calls JOIN processes ON pid = source_pid"
    for pid, conversation_id in tx.all(f"{waiting} WHERE owner_uid = ?", person.uid):
        calls.drop_made_by(tx, pid, conversation_id)
    while job := records.first(tx, "owner_uid = ? AND finished_at IS NULL", person.uid):
        endings.stop(tx, job, _ENDING)
    for process in _busy(tx, person):
        _stop(tx, process)


def _busy(tx: Tx, person: Account) -> list[Process]:
    return processes.select(tx, "owner_uid = ? AND state != 'idle'", person.uid)


def _stop(tx: Tx, process: Process) -> None:
    if inbox.leading(tx, process.pid):
        process = outcomes.interrupt(tx, process, _ENDING)
    unread = inbox.open_runs(tx, process.pid)
    for run in unread:
        if run.origin.purpose == "message":  # its text stays in the history
            inbox.archive_unread(tx, process, conversations.get(tx, process.pid, run.conversation_id), run)
    outcomes.cancel_queued(tx, process, unread, _ENDING)


def enable(tx: Tx, person: Account) -> None:
    if not person.disabled:
        return
    tx.run("UPDATE accounts SET disabled = 0 WHERE uid = ?", person.uid)
    for process in _busy(tx, person):
        tx.emit(Wake(process.pid, person.uid))
    if missed := _pass_over_missed(tx, person):
        text = "\n".join(["These were due while your account was disabled, and did not run:", *missed])
        notices.post(tx, person.uid, "failure", "Schedules were missed", text, person.username)


def _pass_over_missed(tx: Tx, person: Account) -> list[str]:
    """Each schedule goes on at its next time. Returns a line for each that came due."""
    lines = []
    for schedule in schedules.select_with_damage(tx, "owner_uid = ? ORDER BY name", person.uid)[0]:
        if (due_at := schedule.next_at) is not None and due_at <= tx.now:
            next_at = occurrences.next_after(schedule.plan.expression, tx.now)
            plan = replace(schedule.plan, enabled=next_at is not None)
            schedules.save(tx, replace(schedule, next_at=next_at, plan=plan, last_status="missed"))
            records.add(tx, schedule.id, person.uid, due_at, "missed", _ENDING.error)
            lines.append(f"- {plan.name}, due at {occurrences.shown(due_at, schedule.zone)}")
    return lines
