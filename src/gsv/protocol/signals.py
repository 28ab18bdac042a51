"""What the kernel announces. Signals are not stored: a client that misses some catches up from history."""

from typing import Any, ClassVar, Literal

from gsv.protocol.calls import Record
from gsv.protocol.devices import DeviceInfo
from gsv.protocol.notices import NoticeInfo
from gsv.protocol.oversight import Approval
from gsv.protocol.proc import FileInfo, RunStatus, RunUsage


class RunSignal(Record):
    signal: ClassVar[str]
    pid: str
    run_id: str  # a message that joins a run under way sees that run's id until its own `finished`
    conversation_id: str


class Started(RunSignal):
    """A message has reached the model's history, as a new run or joining the one named by `joined`."""

    signal = "proc.run.started"
    reason: str
    queued_count: int
    joined: str | None = None


class Delta(Record):
    type: Literal["text_delta", "thinking_delta"]
    delta: str
    content_index: int = 0


class Stream(RunSignal):
    """A piece of the answer being written."""

    signal = "proc.run.stream"
    seq: int
    event: Delta


class Retrying(RunSignal):
    """The model call starts again: discard what it streamed."""

    signal = "proc.run.retrying"
    reason: str


class Progress(RunSignal):
    """Slow preparation, such as a model download. Without a `total` it is a plain status line."""

    signal = "proc.run.progress"
    label: str
    done: int = 0
    total: int | None = None


class Notice(RunSignal):
    """Something that the person should know, such as which embedded model answers."""

    signal = "proc.run.notice"
    text: str


class Output(RunSignal):
    """The whole text of one model reply, once stored."""

    signal = "proc.run.output"
    text: str
    thinking: str


class ToolStarted(RunSignal):
    """A tool call begins, or begins again after an approval."""

    signal = "proc.run.tool.started"
    name: str
    syscall: str | None
    call_id: str
    args: dict[str, Any]


class ToolFinished(RunSignal):
    """A tool call's result is stored. `output` is its beginning; history has the rest."""

    signal = "proc.run.tool.finished"
    name: str
    syscall: str | None
    call_id: str
    ok: bool
    output: str
    error: str | None


class ApprovalRequested(Approval):
    """The run waits for a person. It reaches all of the owner's connections."""

    signal: ClassVar[str] = "proc.run.hil.requested"


class HeldUp(RunSignal):
    """The run is in `proc wait` for a child, which waits for a person."""

    signal = "proc.run.hil.held"
    approval: Approval


class ApprovalClosed(RunSignal):
    """An approval was answered, expired or was withdrawn. It reaches all of the owner's connections."""

    signal = "proc.run.hil.closed"
    request_id: str
    outcome: Literal["approved", "denied", "expired", "withdrawn"]


class Finished(RunSignal):
    """The outcome of an accepted message. Every `runId` gets exactly one."""

    signal = "proc.run.finished"
    status: RunStatus
    reason: str
    text: str
    error: str | None
    usage: RunUsage
    files: list[FileInfo] = []  # handed over with `give`


class Exited(Record):
    """A process was killed."""

    signal: ClassVar[str] = "process.exit"
    pid: str


class NoticePosted(Record):
    """A notice reached the inbox. `pid` is its source, which may also be a schedule. All connections get it."""

    signal: ClassVar[str] = "inbox.notice"
    pid: str
    notice: NoticeInfo


class DeviceStatus(Record):
    """A device of the person's went on or off line."""

    signal: ClassVar[str] = "device.status"
    pid: ClassVar[str] = ""  # it concerns no process
    event: Literal["connected", "disconnected"]
    device: DeviceInfo


class CallProgress(Record):
    """How far a client's own syscall has come. Only that connection gets it."""

    signal: ClassVar[str] = "request.progress"
    label: str
    percent: int | None


Signal = RunSignal | ApprovalRequested | Exited | NoticePosted | DeviceStatus

_KINDS: list[type[Signal]] = [*RunSignal.__subclasses__(), ApprovalRequested, Exited, NoticePosted, DeviceStatus]
SIGNALS = {kind.signal: kind for kind in _KINDS}
