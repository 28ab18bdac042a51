"""What the kernel and a worker say to each other, as lines of JSON."""

from typing import Any, Literal

from msgspec import Raw, Struct

from gsv.protocol.mcp import CallKind
from gsv.services.mcp.spec import Spec

MAX_RESULT_BYTES = 16 * 2**20
MAX_LINE_BYTES = 8 * MAX_RESULT_BYTES


class Message(Struct, tag=True):
    pass


class Saved(Message):
    """A change to what OAuth stores."""

    name: str
    value: str | None
    expires_at: int | None


class Launch(Struct):
    """The first line that a worker is sent."""

    spec: Spec
    allowed_private: frozenset[str] | None  # None lifts the address rules
    saved: list[Saved]


class ListTools(Message):
    pass


class ListOffers(Message):
    kind: Literal["resource", "prompt"]


class CallTool(Message):
    name: str
    arguments: dict[str, Any]
    kind: CallKind


class ListLogs(Message):
    pass


class WatchResource(Message):
    """Reads it once it has changed."""

    uri: str
    seconds: float


class CheckAnswer(Message):
    """Gives the question, if this would answer it."""

    question_id: str
    content: dict[str, Any] | None  # None declines


class BeginLogin(Message):
    redirect_uri: str
    scopes: list[str]


class FinishLogin(Message):
    callback_url: str


Job = ListTools | ListOffers | ListLogs | WatchResource | CallTool | CheckAnswer | BeginLogin | FinishLogin


class Request(Struct):
    id: int
    job: Job | None  # None cancels it


class Progressed(Message):
    id: int
    message: str
    percent: int | None


class Done(Message):
    id: int
    result: Raw


class Failed(Message):
    id: int
    code: int
    message: str  # a predicate, to follow the server's name
    broken: bool = False  # the worker is of no more use
    needs_login: bool = False
    not_run: bool = False  # the server certainly did not act, and a new worker may succeed
    started: bool = True  # the request may have reached a tool


Report = Saved | Progressed | Done | Failed
