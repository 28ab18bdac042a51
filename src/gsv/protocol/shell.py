"""The shell syscall, which is also the model's sixth tool."""

from typing import Annotated, Literal

from msgspec import Meta

from gsv.protocol.calls import Call, Positive, Result
from gsv.protocol.fs import NATIVE_TARGET

# As a session's input on a device: the first, alone, kills the command, and the second, last, closes its stdin.
INTERRUPT, END_OF_INPUT = "\x03", "\x04"
NATIVE_SESSION = "script"  # begins the id of a running native script
_HOST = (
    "Where it can, a command runs in a sandbox that has the folder and its tools, but no network, secrets, other files,"
    " stdin or lasting processes. True asks the user to run it outside."
)


class ExecResult(Result):
    bulk = ("output", "stdout", "stderr")
    status: Literal["completed", "failed", "running"]
    exit_code: int | None  # None while it runs
    output: str  # stdout and stderr as they came; in the emulated shell, one after the other
    error: str | None = None  # why the script was stopped or its changes were not saved
    truncated: bool = False
    cwd: str = ""
    stdout: bytes | None = None  # with `raw`, these two replace `output`
    stderr: bytes | None = None
    session_id: str | None = None  # while it runs
    notes: list[str] = []


class Exec(Call[ExecResult]):
    """Run a bash script. Its file changes are saved together when it ends."""

    syscall = "shell.exec"
    bulk = ("input", "stdin")
    input: str
    cwd: str | None = None
    target: str = NATIVE_TARGET
    timeout: Annotated[Positive, Meta(description="Milliseconds; on a device, 300000 by default")] | None = None
    stdin: bytes = b""
    raw: bool = False
    one_stream: bool = False  # with `raw`: errors go to `stdout` too, in order
    session_id: (
        Annotated[str, Meta(description="Of a running command: input is its stdin, or empty to poll")] | None
    ) = None
    yield_ms: Annotated[int, Meta(ge=1, le=30_000)] | None = None  # how long to wait before `running`
    credentials: Annotated[bool, Meta(description="Ask the user to let it use their keys and logins")] = False
    host: Annotated[bool, Meta(description=_HOST)] = False


class StatusResult(Result):
    engine: Literal["real", "emulated"]
    obstacle: str | None  # why the real shell cannot run, with the remedy; None too where it is turned off


class Status(Call[StatusResult]):
    """Which shell runs the native scripts on this kernel."""

    syscall = "shell.status"
