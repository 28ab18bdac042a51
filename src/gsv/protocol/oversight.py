"""Syscalls with which people watch and limit their agents: approvals, grants, policy, usage, audit and undo."""

from datetime import date
from typing import Annotated, Any, Literal

from msgspec import Meta

from gsv.protocol.calls import Call, Count, Label, Positive, Record, Result
from gsv.protocol.fs import NATIVE_TARGET

Verdict = Literal["auto", "ask", "deny"]
GrantKind = Literal[
    "command", "program", "folder", "read", "send", "search", "host", "web", "mcp", "mail", "account", "process"
]


class GrantScope(Record):
    kind: GrantKind
    syscall: str
    value: str  # the command, folder, site, host, SERVER/TOOL, recipient, account or pid; empty for `web` and `search`
    folder: str = ""  # for a command: the only folder in which it may change files, or on a device run
    target: str = NATIVE_TARGET


class Approval(Record):
    request_id: str
    pid: str
    run_id: str
    conversation_id: str
    call_id: str
    tool_name: str
    syscall: str
    args: dict[str, Any]
    question: str  # one plain sentence: who asks to do what, and for which request
    why: str  # a sentence on why this needs a person
    chat: str  # the name of the conversation or job
    rule: str  # what asked
    preview: str  # the command, the paths and the diff, as plain text
    remembers: list[GrantScope]  # what `remember` would allow
    created_at: int
    expires_at: int
    local_question: str = ""  # `question` without naming the process's attached device and its folder, if it has one
    local_preview: str = ""  # `preview`, shortened in the same way


class ApprovalsResult(Result):
    approvals: list[Approval]


class ListApprovals(Call[ApprovalsResult]):
    """List the approvals that wait for the caller."""

    syscall = "proc.hil.list"
    pid: str | None = None


class Grant(Record):
    grant_id: str
    account: str
    scope: GrantScope
    pid: str | None  # with `conversationId`, the one conversation that it lasts for; alone, a schedule's id
    conversation_id: str | None
    created_at: int
    expires_at: int | None


class AnswerResult(Result):
    request_id: str
    pid: str
    decision: str
    grants: list[Grant]
    released: list[str] = []  # other requests that waited for what is now granted


class Answer(Call[AnswerResult]):
    """Approve or deny. `remember` adds narrow grants: true or `conversation` for this one, `always` until revoked."""

    syscall = "proc.hil"
    request_id: str
    decision: Literal["approve", "deny"]
    pid: str | None = None
    remember: bool | Literal["conversation", "always"] = False
    remember_for_ms: Positive | None = None


class GrantsResult(Result):
    grants: list[Grant]


class ListGrants(Call[GrantsResult]):
    """List the standing grants of the caller's agents."""

    syscall = "sys.grant.list"


class AddGrant(Call[GrantsResult]):
    """Let an account, by default the personal agent, do one narrow thing without asking. It never beats a deny."""

    syscall = "sys.grant.add"
    kind: GrantKind
    value: str = ""
    action: str | None = None  # for a folder: fs.read, fs.write or fs.delete; all three if absent
    account: str | None = None
    for_ms: Positive | None = None
    target: str = NATIVE_TARGET  # for a command or a folder


class RevokeGrant(Call[Result]):
    """End a grant."""

    syscall = "sys.grant.revoke"
    grant_id: str


class Ruling(Record):
    syscall: str
    subject: str
    tags: list[str]
    verdict: Verdict
    rule: str


class PolicyResult(Result):
    verdict: Verdict
    rule: str
    rulings: list[Ruling]
    note: str = ""  # what the verdict leaves out, such as a file that is not there


class ExplainPolicy(Call[PolicyResult]):
    """Explain the verdict that a call would get. The call is rehearsed, and nothing is changed."""

    syscall = "sys.policy.test"
    call: str
    args: dict[str, Any] = {}
    run_as: str | None = None
    pid: str | None = None


class PolicyRule(Record):
    verdict: Verdict
    match: str
    when: str
    origin: str  # a config key, a profile's file, or the built-in policy
    why: str


class RulesResult(Result):
    account: str
    policies: list[list[PolicyRule]]  # in each, the first rule that matches holds; of them all, the strictest
    always_ask: list[str]  # what asks whatever the rules say


class ShowPolicy(Call[RulesResult]):
    """List the rules that bind a process or an account, each with its origin."""

    syscall = "sys.policy.get"
    run_as: str | None = None
    pid: str | None = None


class UsageRow(Record):
    key: str  # the day, account name, pid or model
    calls: int
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    cost_usd: float | None  # None when no call in the row has a known price
    unpriced_tokens: int  # tokens that `costUsd` leaves out


class BudgetState(Record):
    scope: str
    spent_usd: float
    limit_usd: float | None
    unpriced_tokens: int
    limit_tokens: int | None


class UsageResult(Result):
    days: list[UsageRow]
    accounts: list[UsageRow]
    processes: list[UsageRow]
    origins: list[UsageRow]  # by the process that began the chain of children and messages
    models: list[UsageRow]
    budgets: list[BudgetState]  # today's
    today: str = ""
    timezone: str = ""  # in which the days are counted: the server's, like those of budgets


class GetUsage(Call[UsageResult]):
    """Tokens, cache hits and cost of the last `days` days, or from `firstDay` to `lastDay`."""

    syscall = "sys.usage"
    days: Annotated[int, Meta(ge=1, le=3660)] = 7
    uid: Count | None = None
    first_day: date | None = None
    last_day: date | None = None  # by default, today


class Question(Record):
    request_id: str | None  # unknown for one that was never stored, or was asked over a month ago
    rule: str  # that asked
    answer: Literal["approved", "denied"] | None
    answered_by: str | None


class AuditEntry(Record):
    id: int
    at: int
    actor: str
    as_root: bool
    pid: str | None
    syscall: str
    target: str
    subject: str
    outcome: Literal["ok", "failed", "denied", "asked", "started", "stopped"]  # `started` until an answer has come
    rule: str
    question: Question | None = None  # if it asked, or went ahead on an approval


class AuditResult(Result):
    entries: list[AuditEntry]


class GetAudit(Call[AuditResult]):
    """The newest audit entries of the caller and their agents, oldest first."""

    syscall = "sys.audit"
    limit: Annotated[int, Meta(ge=1, le=10_000)] = 50
    before_id: Count | None = None
    pid: str | None = None
    call: str | None = None  # or several, with commas between them
    uid: Count | None = None
    text: Label | None = None  # words that must all be in the subject, such as a file's name
    actor: str | None = None
    first_day: date | None = None  # in the caller's time zone
    last_day: date | None = None


class FileChange(Record):
    path: str
    change: Literal["created", "modified", "deleted", "renamed"]
    renamed_to: str | None = None  # that path is listed too only if it had other content before


class DiffResult(Result):
    pid: str
    run_id: str | None
    changes: list[FileChange]
    diff: str


class Diff(Call[DiffResult]):
    """Show the file changes of a run, by default the last one that has any, in `conversationId` if that is given."""

    syscall = "proc.diff"
    pid: str | None = None
    run_id: str | None = None
    conversation_id: str | None = None


class UndoResult(Result):
    pid: str
    run_id: str
    changes: list[FileChange]


class Undo(Call[UndoResult]):
    """Revert a run's file changes, all or none. A file that has changed since is refused, unless it is in `skip`."""

    syscall = "proc.undo"
    pid: str | None = None
    run_id: str | None = None
    skip: list[str] = []
    conversation_id: str | None = None
