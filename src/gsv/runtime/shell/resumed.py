"""What a script's caller is told when only the one approved command ran, with no script around it to print."""

import msgspec
from msgspec.structs import replace

from gsv.kernel.gate import Outcome
from gsv.protocol import mcp, net
from gsv.protocol.errors import SyscallError
from gsv.protocol.shell import ExecResult
from gsv.protocol.voice import SpeechResult, TranscriptionResult


def with_outcome(before: ExecResult, syscall: str, outcome: Outcome, max_bytes: int) -> ExecResult:
    failed = isinstance(outcome, SyscallError) or not outcome.ok
    told = _words(outcome).encode()
    heading = f"[The script stopped for approval of {syscall}, which then {'failed' if failed else 'gave'}:]"
    parts = (before.output.rstrip("\n"), heading, told[:max_bytes].decode(errors="ignore"))
    return replace(
        before,
        ok=not failed,  # a model that is told of a failure would make the call again
        status="failed" if failed else "completed",
        exit_code=int(failed),
        output="\n".join(filter(None, parts)),
        truncated=before.truncated or len(told) > max_bytes,
        notes=[*before.notes, "The rest of the script did not run, and no pipe or file got that result."],
    )


def _words(outcome: Outcome) -> str:
    match outcome:
        case SyscallError():
            return outcome.message
        case net.Response():
            body = f"[{len(outcome.body)} bytes that are not text]" if outcome.text is None else outcome.text
            return "\n".join(filter(None, (f"HTTP {outcome.status} {outcome.reason}", outcome.note, body)))
        case net.SearchResult():
            return "\n\n".join(f"{hit.title}\n{hit.url}\n{hit.snippet}" for hit in outcome.results) or "No results."
        case mcp.CallResult() | TranscriptionResult():
            return outcome.text
        case SpeechResult():
            return "[audio]"
    return msgspec.json.encode(outcome).decode()
