"""Stored rows as clients see them."""

from typing import Any

import msgspec

from gsv.kernel import accounts
from gsv.kernel.budget import usage
from gsv.kernel.store.transaction import Tx
from gsv.models.messages import AssistantMessage, ToolCall, ToolResult
from gsv.protocol.proc import HistoryMessage, ProcessInfo, State, ToolCallInfo
from gsv.runtime.process.state import conversations, inbox, journal
from gsv.runtime.process.state.journal import Entry
from gsv.runtime.process.state.processes import Process


def call_arguments(call: ToolCall) -> dict[str, Any]:
    arguments: dict[str, Any] = msgspec.json.decode(call.arguments)
    return arguments


def message(entry: Entry) -> HistoryMessage:
    said = entry.message
    shown = HistoryMessage(entry.id, "user", said.text, entry.at, entry.run_id, entry.sender, files=entry.files)
    shown.note, shown.replaces = entry.note, entry.replaces
    if isinstance(said, AssistantMessage):
        shown.role, shown.thinking = "assistant", said.thinking or None
        shown.tool_calls = [ToolCallInfo(call.id, call.name, call_arguments(call)) for call in said.calls] or None
        shown.stopped = entry.stopped
        return shown
    shown.images = len(said.images)
    if isinstance(said, ToolResult):
        shown.role, shown.call_id, shown.tool_name, shown.is_error = (
            "toolResult",
            said.call_id,
            said.name,
            said.is_error,
        )
    elif entry.source in ("event", "summary"):
        shown.role, shown.problem = "system", entry.problem
    return shown


def state(tx: Tx, process: Process) -> State:
    if process.state == "running" and (lead := inbox.leading(tx, process.pid)):
        recent = journal.read_last_step(tx, conversations.get(tx, process.pid, lead.conversation_id).live)
        return "waiting_tool" if journal.open_calls(recent) else "running"
    return process.state


def describe(tx: Tx, found: list[Process]) -> list[ProcessInfo]:
    names = {account.uid: account.username for account in accounts.everyone(tx)}
    used = usage.of_processes(tx, [process.pid for process in found])
    return [
        ProcessInfo(
            pid=process.pid,
            uid=process.owner_uid,
            run_as=names[process.uid],
            profile=process.setup.profile,
            label=process.setup.label,
            cwd=process.setup.cwd,
            parent_pid=process.parent_pid,
            state=state(tx, process),
            interactive=process.setup.interactive,
            queued_count=0 if process.state == "idle" else inbox.queued_count(tx, process.pid),
            created_at=process.created_at,
            cost_usd=used.get(process.pid, (0.0, 0))[0],
            tokens=used.get(process.pid, (0.0, 0))[1],
        )
        for process in found
    ]
