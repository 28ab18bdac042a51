"""The JSON text frames of protocol 1, and the binary ones that may come before each."""

from typing import Any

from msgspec import Raw, Struct, json

from gsv.protocol.calls import Call, Count, Result
from gsv.protocol.errors import SyscallError, TooLarge, error_for
from gsv.protocol.pieces import cut, detach
from gsv.protocol.remedies import Remedy

PROTOCOL = 1
MAX_FRAME_BYTES = 8 * 2**20  # to the kernel, whose event loop it holds while it is parsed. More goes in `pieces`.

_NO_FIELDS = Raw(b"{}")


class Request(Struct, tag="req", omit_defaults=True):
    id: str | int
    call: str
    args: Raw = _NO_FIELDS
    pieces: tuple[Count, ...] = ()


class Failure(Struct, omit_defaults=True):
    code: int
    message: str
    details: dict[str, Any] | None = None
    remedy: Remedy | None = None  # `message` ends with its text

    @classmethod
    def of(cls, error: SyscallError) -> "Failure":
        return cls(error.code, error.message, error.details, error.problem.remedy)

    def as_error(self) -> SyscallError:
        return error_for(self.code, self.message, self.details, self.remedy)


class Response(Struct, tag="res", omit_defaults=True):
    id: str | int | None  # None when the request was too malformed to have one
    ok: bool
    data: Raw = _NO_FIELDS
    error: Failure | None = None
    pieces: tuple[Count, ...] = ()


class SignalFrame(Struct, tag="sig"):
    signal: str
    payload: Raw


class _Success(Struct, tag="res", omit_defaults=True):
    """A `Response` that holds its result unencoded, so that it is written once."""

    id: str | int | None
    ok: bool
    data: Result
    pieces: tuple[int, ...] = ()


Encoded = tuple[bytes, list[memoryview]]
"""A text frame, and the pieces to send before it."""


def encode_request(request_id: str | int, call: Call[Any]) -> Encoded:
    call, values = detach(call)
    counts, pieces = cut(values)
    return json.encode(Request(request_id, call.syscall, Raw(json.encode(call)), counts)), pieces


def encode_response(request_id: str | int | None, outcome: Result | SyscallError, *, in_pieces: bool) -> Encoded:
    if isinstance(outcome, SyscallError):
        return json.encode(Response(request_id, False, error=Failure.of(outcome))), []
    result, values = detach(outcome) if in_pieces else (outcome, [])
    counts, pieces = cut(values)
    return json.encode(_Success(request_id, True, result, counts)), pieces


def frame_too_large() -> TooLarge:
    return TooLarge(
        f"A frame may have {MAX_FRAME_BYTES // 2**20} MiB. Send less at a time, or store the content as a file."
        " Files and media may be larger if they are sent in pieces, as the gsv client does."
    )
