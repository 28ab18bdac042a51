"""Tool calls, questions and modes in the protocol's terms."""

import os
from pathlib import Path
from typing import Literal

from acp import schema

from gsv.base.commands.text import fenced, harmless
from gsv.cli.agent.editor import diffs
from gsv.cli.chat import questions
from gsv.cli.chat.commands import Command
from gsv.cli.chat.session import Status
from gsv.cli.chat.tool_calls import ToolCall
from gsv.cli.chat.wording import is_cut
from gsv.protocol.oversight import Approval
from gsv.protocol.signals import Finished

Content = (
    schema.ContentToolCallContent
    | schema.FileEditToolCallContent
    | schema.TerminalToolCallContent
    | schema.ToolCallContentSession
)

MODES = [
    schema.SessionMode(id="confirm", name="Confirm", description="Ask before a change or a sensitive read"),
    schema.SessionMode(id="edit", name="Edit", description="Change this folder's ordinary files without asking"),
    schema.SessionMode(id="readonly", name="Read only", description="Change nothing"),
    schema.SessionMode(id="all", name="All", description="Ask only for your credentials"),
    schema.SessionMode(id="off", name="No tools", description="Only talk"),
]
_KINDS: dict[str, Literal["read", "edit", "delete", "search", "execute"]] = {
    "Read": "read",
    "Write": "edit",
    "Edit": "edit",
    "Delete": "delete",
    "Search": "search",
    "Shell": "execute",
    "script_run": "execute",
}
_RESULT_CHARS = 20_000


def _text(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(type="text", text=text)


def said(text: str) -> schema.AgentMessageChunk:
    return schema.AgentMessageChunk(session_update="agent_message_chunk", content=_text(text))


def thought(text: str) -> schema.AgentThoughtChunk:
    return schema.AgentThoughtChunk(session_update="agent_thought_chunk", content=_text(text))


def typed(text: str) -> schema.UserMessageChunk:
    return schema.UserMessageChunk(session_update="user_message_chunk", content=_text(text))


def _verbatim(text: str) -> Content:
    """An editor draws Markdown, in which a command or a file could hide a part of itself."""
    return schema.ContentToolCallContent(type="content", content=_text(fenced(harmless(text))))


def drawn(hunks: list[diffs.Hunk]) -> list[Content]:
    return [
        schema.FileEditToolCallContent(type="diff", path=hunk.path, old_text=hunk.old, new_text=hunk.new)
        for hunk in hunks
    ]


def local_path(call: ToolCall) -> str | None:
    if not (call.is_here and (path := call.args.get("path"))):
        return None
    return os.path.normpath(Path(call.here.folder, os.path.expanduser(call.here.path(str(path)))))  # noqa: PTH111 - it never raises


def asked_for(call: ToolCall) -> list[diffs.Hunk]:
    path = local_path(call)
    return [diffs.Hunk(path, old or None, new) for old, new in call.replacements()] if path else []


def began(call: ToolCall) -> schema.ToolCallStart:
    path = local_path(call)
    return schema.ToolCallStart(
        session_update="tool_call",
        tool_call_id=call.call_id,
        title=harmless(call.heading()),
        kind=_KINDS.get(call.name, "other"),
        status="in_progress",
        content=drawn(asked_for(call)) if call.name == "Edit" else [],
        locations=[schema.ToolCallLocation(path=path)] if path else [],
        raw_input=call.args,
    )


def ended(call: ToolCall, hunks: list[diffs.Hunk]) -> schema.ToolCallProgress:
    content, result = [] if call.failed else drawn(hunks), (call.result or "").rstrip()
    if result and not (content and call.replacements()):
        cut = f"[The beginning is left out.]\n{result[-_RESULT_CHARS:]}" if len(result) > _RESULT_CHARS else result
        content.append(_verbatim(cut))
    return schema.ToolCallProgress(
        session_update="tool_call_update",
        tool_call_id=call.call_id,
        status="failed" if call.failed else "completed",
        content=content,
    )


def question(call: ToolCall, approval: Approval, hunks: list[diffs.Hunk], words: str) -> schema.ToolCallUpdate:
    """Its kind is never `read` or `search`, since a client may approve those unasked, and this one is sensitive."""
    kind = _KINDS.get(call.name)
    text = "\n".join(filter(None, [approval.local_question or approval.question, words, approval.why]))
    return schema.ToolCallUpdate(
        tool_call_id=call.call_id,
        title=harmless(call.heading()),
        kind=kind if kind and kind not in ("read", "search") else "other",
        status="pending",
        content=[_verbatim(text), *drawn(hunks)],
        raw_input=call.args,
    )


def options(call: ToolCall, approval: Approval) -> list[schema.PermissionOption]:
    def option(choice: questions.Choice) -> schema.PermissionOption:
        if choice.remember:
            name = harmless(f"{choice.label.capitalize()}, let it {questions.remembered(approval, call.here)}")
            return schema.PermissionOption(option_id=choice.key, name=name, kind="allow_always")
        if choice.decision == "approve":
            return schema.PermissionOption(option_id=choice.key, name="Allow once", kind="allow_once")
        return schema.PermissionOption(option_id=choice.key, name="Deny", kind="reject_once")

    return list(map(option, questions.choices(approval, call.here)))


def offered(commands: dict[str, Command]) -> schema.AvailableCommandsUpdate:
    def described(name: str, command: Command) -> schema.AvailableCommand:
        hint = schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=command.argument))
        return schema.AvailableCommand(name=name, description=command.summary, input=hint if command.argument else None)

    listed = [described(name, command) for name, command in commands.items()]
    return schema.AvailableCommandsUpdate(session_update="available_commands_update", available_commands=listed)


def response(finished: Finished, status: Status) -> schema.PromptResponse:
    if finished.status == "aborted":
        return schema.PromptResponse(stop_reason="cancelled")
    if status.spent_tools:
        return schema.PromptResponse(stop_reason="max_turn_requests")
    return schema.PromptResponse(stop_reason="max_tokens" if is_cut(finished) else "end_turn")
