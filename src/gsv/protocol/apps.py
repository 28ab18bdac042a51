"""Syscalls of the `agent` app: its conversations and slots, its status, and the tools that only it offers."""

import json
from typing import Annotated, Any, Literal

from msgspec import Meta

from gsv.protocol.calls import Arguments, Call, Label, Positive, Record, Result
from gsv.protocol.knowledge import Skill
from gsv.protocol.oversight import UndoResult, Verdict
from gsv.protocol.proc import MessageText, RunStatus, RunUsage

Language = Literal["python", "lua"]
Runtimes = dict[Language, Label]  # the command of each language that the machine has
Risk = Literal["read-only", "sandboxed", "sensitive-read", "mutating", "disruptive"]


class Conversation(Result):
    pid: str
    slot: int | None  # None until a turn has completed
    title: str
    turns: int
    model: str  # of its last turn
    folder: str
    updated_at: int
    is_open: bool  # in some terminal


class Open(Call[Conversation]):
    """Begin a conversation of the app, or resume a slot's. The result's `folder` is where it was last open."""

    syscall = "agent.open"
    folder: Annotated[str, Meta(max_length=1024)]
    instructions: MessageText = ""  # from the folder's AGENTS.md and CLAUDE.md
    runtimes: Runtimes = {}
    slot: Positive | None = None
    saved: bool = True  # otherwise it takes no slot, and closing erases it


class FolderSkill(Arguments):
    path: Annotated[str, Meta(max_length=4096)]  # of its SKILL.md, on the app's machine
    head: Annotated[str, Meta(max_length=16_384)]  # how that file begins


class SkillFile(Record):
    bulk = ("data",)
    name: str  # relative to the skill's folder
    data: bytes
    executable: bool


class LentSkill(Record):
    bulk = ("files",)
    skill: Skill
    files: list[SkillFile] = []  # its instructions first; none for a skill of the folder
    left_out: int = 0  # files that need approval, or are past the limit on size


class SkillsResult(Result):
    bulk = ("skills",)
    skills: list[LentSkill]


class Skills(Call[SkillsResult]):
    """Add the folder's own skills to a conversation's prompt, and fetch its agent's, for use on the app's machine."""

    syscall = "agent.skills"
    pid: str
    own: Annotated[list[FolderSkill], Meta(max_length=200)] = []


class Close(Call[Conversation]):
    """Cancel a conversation's request. One that has no slot is archived, or erased if it is not saved."""

    syscall = "agent.close"
    pid: str


class Turn(Result):
    slot: int | None
    usage: RunUsage | None  # of the latest model call
    tools_used: int
    max_tools: int
    model: str
    policy: str


class GetTurn(Call[Turn]):
    """How far a conversation's latest request has come."""

    syscall = "agent.turn"
    pid: str


class SetPreset(Call[Turn]):
    """Choose the tool policy of one conversation and its children, from the next tool call until it is resumed."""

    syscall = "agent.preset"
    pid: str
    preset: Label


class Undo(Call[UndoResult]):
    """Revert the latest turn that changed files, and tell the model so."""

    syscall = "agent.undo"
    pid: str


class ListResult(Result):
    conversations: list[Conversation]


class List(Call[ListResult]):
    """List the caller's slots, latest update first."""

    syscall = "agent.list"


class Delete(Call[Conversation]):
    """Erase the conversation in a slot."""

    syscall = "agent.delete"
    slot: Positive


class LastRequest(Record):
    status: RunStatus
    tools_used: int
    max_tools: int
    duration_ms: int


class Tally(Record):
    requests: int = 0
    failures: int = 0
    tools_executed: int = 0
    tools_denied: int = 0
    tools_failed: int = 0
    last_request: LastRequest | None = None
    last_failure: str | None = None


class StatusResult(Result):
    provider: str
    endpoint: str | None  # without its userinfo and query; None for the embedded model
    model: str | None
    key: Literal["set", "not set", "left to the system"]
    reasoning: str | None
    policy: str
    max_tools: int
    slots: int
    state: Literal["idle", "running"]
    tally: Tally
    kernel_memory_bytes: int
    available_memory_bytes: int
    total_memory_bytes: int


class Status(Call[StatusResult]):
    """The app's settings in force, its counters, and the kernel's memory. It never holds the key."""

    syscall = "agent.status"


class Disposition(Record):
    name: str
    risk: Risk
    covers: str  # which of the tool's calls have that risk
    available: bool
    verdict: Verdict


class ToolsResult(Result):
    policy: str
    tools: list[Disposition]


class Tools(Call[ToolsResult]):
    """What the app's policy and the account's say about each tool."""

    syscall = "agent.tools"
    runtimes: Runtimes = {}


class Excerpt(Record):
    topic: str
    section: str
    part: int
    parts: int
    reference: str


class ReferenceResult(Result):
    guidance: str
    count: int
    matches: list[Excerpt]
    topics: list[str]


class Reference(Call[ReferenceResult]):
    """Search gsv's manual. Use it before you rely on a gsv command, setting or API."""

    syscall = "agent.reference"
    query: Annotated[str, Meta(min_length=1, max_length=1000, description="Keywords")]


class SurveyResult(Result):
    facts: dict[str, Any]


class Survey(Call[SurveyResult]):
    """Describe the machine: OS, memory, disks, network, sensors, displays and attached hardware."""

    syscall = "sys.device.survey"
    target: str


def refusal_in(tool_result: str) -> dict[str, Any] | None:
    """Returns the fields of a structured failure, and ignores any runtime notes after it."""
    if not tool_result.startswith('{"ok":false,"error":'):
        return None
    try:
        fields: dict[str, Any] = json.JSONDecoder().raw_decode(tool_result)[0]
    except (ValueError, RecursionError):  # a command's output that only begins like one
        return None
    return fields
