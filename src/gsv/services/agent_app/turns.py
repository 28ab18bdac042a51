"""What a finished request leaves: a slot for its conversation, and the counters of `agent status`."""

from gsv.base.commands.text import one_line
from gsv.kernel.config import keys
from gsv.kernel.store.columns import dump, load
from gsv.kernel.store.transaction import Tx
from gsv.models.messages import AssistantMessage, ToolResult
from gsv.protocol.apps import LastRequest, Tally, refusal_in
from gsv.runtime.process.run.steps import Progress
from gsv.runtime.process.state import conversations, journal
from gsv.runtime.process.state.inbox import Run
from gsv.runtime.process.state.journal import Entry, Span
from gsv.runtime.process.state.outcomes import Ending
from gsv.runtime.process.state.processes import Process
from gsv.runtime.process.state.supervisors import Supervisor
from gsv.services.agent_app import slots
from gsv.services.agent_app.settings import AppSettings

_TITLE_CHARS = 63
_RECENT = 8


def latest(tx: Tx, pid: str) -> list[Entry]:
    """Returns the messages of the last request to which the model has replied."""
    log = conversations.get(tx, pid).log
    recent = journal.read_last(tx, [Span(log)], _RECENT)
    run_id = next((entry.run_id for entry in reversed(recent) if entry.source == "run"), None)
    first = tx.value("SELECT first_message_id FROM runs WHERE run_id = ?", run_id)
    return [entry for entry in journal.read(tx, [Span(log, first)]) if entry.run_id == run_id] if first else []


def tools_used(entries: list[Entry], max_tools: int) -> int:
    return min(max_tools, Progress(max_tools, (entry.message for entry in entries)).tools_used)


def tally_of(tx: Tx, uid: int) -> Tally:
    return load(tx.value("SELECT tally FROM app_tallies WHERE uid = ?", uid) or "{}", Tally)


class TurnRecorder(Supervisor):
    def run_ended(self, tx: Tx, process: Process, run: Run, ending: Ending) -> None:
        if run.status != "leading" or not slots.is_conversation(process):
            return
        log = conversations.get(tx, process.pid, run.conversation_id).log
        entries, settings = journal.read(tx, [Span(log, run.first_message_id or 0)]), AppSettings.of(tx, process)
        _count(tx, process.owner_uid, entries, ending, settings[keys.MAX_TOOLS])
        # A request that was cut short counts too, once the model has said or done something.
        got_somewhere = any(isinstance(entry.message, AssistantMessage) for entry in entries)
        if got_somewhere and ending.reason not in ("kill", "reset") and slots.is_saved(tx, process.pid):
            title = one_line(" ".join(entries[0].message.text[:1000].split()), _TITLE_CHARS)
            slots.record_turn(tx, process, title, settings.model or "", settings.slots)


def _count(tx: Tx, uid: int, entries: list[Entry], ending: Ending, max_tools: int) -> None:
    tally = tally_of(tx, uid)
    tally.requests += 1
    if ending.status == "error":
        tally.failures += 1
        tally.last_failure = ending.error
    for result in (entry.message for entry in entries if isinstance(entry.message, ToolResult)):
        if not result.is_error:
            tally.tools_executed += 1
        elif (refusal_in(result.text) or {}).get("reason") == "denied":
            tally.tools_denied += 1
        else:
            tally.tools_failed += 1
    tally.last_request = LastRequest(ending.status, tools_used(entries, max_tools), max_tools, tx.now - entries[0].at)
    tx.run(
        "INSERT INTO app_tallies VALUES (?, ?) ON CONFLICT (uid) DO UPDATE SET tally = excluded.tally", uid, dump(tally)
    )
