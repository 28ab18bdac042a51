"""Process syscalls. An absent `pid` means the calling process, or for a person their personal process."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from gsv.protocol.calls import Arguments, Call, Count, Label, Positive, Record, Result
from gsv.protocol.oversight import Approval
from gsv.protocol.remedies import Problem

DEFAULT_CONVERSATION = "default"
PERSONAL = "init"  # the profile of a person's one personal process
MAX_MESSAGE_CHARS = 1_000_000
MAX_ATTACHMENTS = 20
SHOWN_PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp")  # every browser shows these, and none runs

State = Literal["idle", "queued", "running", "waiting_tool", "waiting_hil"]
RunStatus = Literal["ok", "error", "aborted"]
Role = Literal["user", "assistant", "toolResult", "system"]
ContextLayer = Literal["system", "profile", "agent", "owner", "memory", "index", "assignment"]
MessageText = Annotated[str, Meta(max_length=MAX_MESSAGE_CHARS)]
ConversationId = Annotated[str, Meta(pattern=r"^\w[\w .:-]{0,63}\Z")]
PageSize = Annotated[int, Meta(ge=1, le=10_000)]


def personal_pid(owner_uid: int) -> str:
    return f"{PERSONAL}:{owner_uid}"


class ContextFile(Arguments):
    name: Label
    text: MessageText


class Assignment(Arguments):
    context_files: Annotated[list[ContextFile], Meta(max_length=100)] = []
    auto_start: bool = False


class Mount(Arguments):
    kind: Literal["folder", "package-source", "package-repo"]  # a package's source is its whole repository
    path: str = ""  # of a folder
    writable: bool = False
    package_id: str = ""  # a package's name
    mount_path: str = ""  # can only be /src/packages/NAME


class Attachment(Arguments):
    bulk = ("data",)
    mime_type: str  # it may be empty, since the content decides
    data: bytes
    filename: Annotated[str, Meta(max_length=1000)] = ""  # a picture without one goes to the model, and is not saved
    type: Literal["image", "file", "document", "audio", "video"] = "image"
    size: Count | None = None  # like `type`, it decides nothing


class FileInfo(Record):
    """A native file that came with a message, an answer or a notice."""

    path: str
    size: int
    is_picture: bool = False

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


def attached_lines(files: list[FileInfo]) -> str:
    """Returns what ends a message, to tell the model where its files are."""
    return "\n".join(f"Attached file: {file.path}" for file in files)


class SpawnResult(Result):
    pid: str
    label: str
    cwd: str
    run_id: str | None


class Spawn(Call[SpawnResult]):
    """Start a new process. The profiles `personal` and `init` address the caller's one personal process instead."""

    syscall = "proc.spawn"
    run_as: str | None = None
    profile: str = "task"
    label: Label = ""
    prompt: MessageText | None = None
    cwd: str | None = None
    parent_pid: str | None = None
    interactive: bool = True
    assignment: Assignment | None = None
    mounts: Annotated[list[Mount], Meta(max_length=100)] | None = None  # given, they are all the files that it sees
    budget_usd: Annotated[float, Meta(ge=0)] | None = None  # a day, its children and messages included
    budget_tokens: Count | None = None


class ProcessInfo(Result):
    pid: str
    uid: int  # the owner
    run_as: str
    profile: str
    label: str
    cwd: str
    parent_pid: str | None
    state: State
    interactive: bool
    queued_count: int
    created_at: int
    cost_usd: float | None  # None when no price is known
    tokens: int


class ListResult(Result):
    processes: list[ProcessInfo]
    total: int


class List(Call[ListResult]):
    """List the newest processes of the caller, oldest first. Root may name another `uid`."""

    syscall = "proc.list"
    uid: Count | None = None
    limit: PageSize = 500
    offset: Count = 0


class Get(Call[ProcessInfo]):
    """Describe one process."""

    syscall = "proc.get"
    pid: str | None = None


class SendResult(Result):
    pid: str
    run_id: str
    queued: bool
    status: str = "started"


class Send(Call[SendResult]):
    """Store a message for a process. A person's text arrives verbatim, and a process's as mail.

    The files in `media` are saved under ~/attachments, and their paths end the message. The model also sees pictures.
    """

    syscall = "proc.send"
    bulk = ("media",)
    message: MessageText
    pid: str | None = None
    conversation_id: ConversationId = DEFAULT_CONVERSATION
    media: Annotated[list[Attachment], Meta(max_length=MAX_ATTACHMENTS)] = []
    background: bool = False  # nobody waits at a prompt for the answer, so it queues with other background work
    declines: bool = False  # a person's message also denies the approval for which the conversation waits


class Mail(Call[SendResult]):
    """Send mail to another process of the same owner."""

    syscall = "proc.ipc.send"
    pid: str
    message: MessageText
    conversation_id: ConversationId = DEFAULT_CONVERSATION
    metadata: dict[str, Any] | None = None


class GiveResult(Result):
    files: list[FileInfo]  # the person's copies


class Give(Call[GiveResult]):
    """Hand copies of native files to the owner: with the answer of the caller's run, or else as a notice."""

    syscall = "proc.give"
    paths: Annotated[list[str], Meta(min_length=1, max_length=MAX_ATTACHMENTS)]


class RunUsage(Record):
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


class AskResult(Result):
    call_id: str
    pid: str
    run_id: str
    deadline_at: int


class Ask(Call[AskResult]):
    """Call a process. A calling process gets one event, the reply or a timeout; a person waits for the `runId`."""

    syscall = "proc.ipc.call"
    pid: str
    message: MessageText
    timeout_ms: Annotated[int, Meta(ge=1, le=86_400_000)] = 60_000
    conversation_id: ConversationId = DEFAULT_CONVERSATION
    metadata: dict[str, Any] | None = None


class RunOutcome(Record):
    run_id: str
    status: RunStatus
    text: str
    error: str | None


class WaitResult(Result):
    pid: str
    state: State
    run: RunOutcome | None  # the run waited for, or the last one; None while it is open
    pending_hil: Approval | None


class Wait(Call[WaitResult]):
    """Wait until the process is idle, or `runId` has ended, or it needs an approval. Fails with 504 at the timeout.

    A process waits through its descendants' approvals, which it cannot answer. Whoever waits for it is given them.
    """

    syscall = "proc.wait"
    pid: str | None = None
    run_id: str | None = None
    timeout_ms: Count | None = None


class Summary(Record):
    pid: str
    name: str  # that of its chat; empty if nothing is left of it
    run_as: str  # empty once it has ended
    is_live: bool
    archive_id: str | None  # of one that has ended, if it left its history
    last: RunOutcome | None  # its text is cut at `chars`
    problem: Problem | None = None  # why that run failed, unless `chars` is 0


class SummariesResult(Result):
    summaries: list[Summary]


class Summaries(Call[SummariesResult]):
    """Name processes, also those that have ended, and say how each one's last run came out."""

    syscall = "proc.summaries"
    pids: Annotated[list[Label], Meta(max_length=500)]
    chars: Count = 0


class Watch(Call[ProcessInfo]):
    """Receive every signal of a process on this connection."""

    syscall = "proc.watch"
    pid: str | None = None


class AbortResult(Result):
    pid: str
    aborted: bool
    run_id: str | None


class Abort(Call[AbortResult]):
    """End the current run, or only `runId` or the first run of `conversationId`, whether it is running or queued.

    The next queued message then starts.
    """

    syscall = "proc.abort"
    pid: str | None = None
    run_id: str | None = None
    conversation_id: ConversationId | None = None


class ToolCallInfo(Record):
    call_id: str
    name: str
    args: dict[str, Any]


class Note(Record, omit_defaults=True):
    """What a message from the runtime means, for a person. Its `content` is worded for the model."""

    kind: Literal["failed", "stopped", "retry", "helper", "summary", "undone", "other"]
    text: str
    subject: str = ""  # a helper's pid, or a summary's segment


class HistoryMessage(Record, omit_defaults=True):
    id: int
    role: Role
    content: str
    timestamp: int
    run_id: str | None = None
    sender: str | None = None  # the process that mailed it
    thinking: str | None = None
    tool_calls: list[ToolCallInfo] | None = None
    call_id: str | None = None
    tool_name: str | None = None
    is_error: bool = False
    images: int = 0
    stopped: bool = False  # an answer that ends before the model had finished it
    files: list[FileInfo] = []  # attached to it, or given in the run that it ends
    problem: Problem | None = None  # why its run ended early
    note: Note | None = None
    replaces: str | None = None  # of a message that was sent again: the archive of the earlier version
    images_refused: bool = False  # the model's provider did not take its pictures

    @property
    def typed(self) -> str:
        """Returns a person's message without the lines that name its files."""
        return self.content.removesuffix(attached_lines(self.files)).rstrip() if self.files else self.content


class HistoryResult(Result):
    pid: str
    conversation_id: str
    messages: list[HistoryMessage]
    truncated: bool  # more messages lie in the direction read
    state: State
    pending_hil: Approval | None


class History(Call[HistoryResult]):
    """Read a conversation, oldest first: the newest `limit` messages, unless an offset or an id says where to start."""

    syscall = "proc.history"
    pid: str | None = None
    conversation_id: ConversationId | None = None
    limit: PageSize = 200
    offset: Count | None = None
    tail: bool = False
    before_message_id: Count | None = None
    after_message_id: Count | None = None
    whole: bool = False  # with the compacted messages in place of their summary


class ContextPart(Record):
    layer: ContextLayer
    source: str
    size: int
    omitted: str | None  # why it was left out


class Preface(Record):
    """What is put before a message of the conversation: changes to memory, and recalled passages."""

    before: int | None  # the message's id, or None for the next one
    text: str


class ContextResult(Result):
    prompt: str
    parts: list[ContextPart]
    max_context_bytes: int
    prefaces: list[Preface] = []
    recall: bool = True  # the setting


class Context(Call[ContextResult]):
    """The exact system prompt of a process, or of a new task of an account, with where each part came from."""

    syscall = "proc.context"
    pid: str | None = None
    run_as: str | None = None
    profile: str = "task"
    conversation_id: ConversationId | None = None
    prefaces: bool = True  # finding them reads the whole conversation


class EndResult(Result):
    pid: str
    archive_ids: list[str]
    killed: list[str]  # the pids removed, children included


class Reset(Call[EndResult]):
    """Archive and empty every conversation of a process, ending its run and its queue. The pid stays."""

    syscall = "proc.reset"
    pid: str | None = None


class Kill(Call[EndResult]):
    """Archive and remove a process and all that it spawned. The personal process is reset instead of removed."""

    syscall = "proc.kill"
    pid: str
    archive: bool = True


class Hit(Record):
    pid: str
    message_id: int
    role: Role
    timestamp: int
    snippet: str


class SearchResult(Result):
    hits: list[Hit]


class Search(Call[SearchResult]):
    """Find messages by their words or meaning in all of the owner's history, live and archived, best first."""

    syscall = "proc.search"
    query: Annotated[str, Meta(min_length=1, max_length=1000)]
    pid: str | None = None
    limit: Annotated[int, Meta(ge=1, le=200)] = 20


class MessageResult(Result):
    pid: str
    message: HistoryMessage


class GetMessage(Call[MessageResult]):
    """Read one message in full, live or archived."""

    syscall = "proc.message"
    message_id: Positive
    pid: str | None = None
