"""What the child tells the kernel, as one line of JSON each."""

from collections.abc import Callable

from msgspec import Struct

from gsv.models.errors import ErrorKind


class Progress(Struct, frozen=True, tag=True):
    label: str
    done: int  # bytes
    total: int | None


class Served(Struct, frozen=True, tag=True):
    url: str
    api_key: str  # new at each start, since any local user can reach a loopback port
    name: str
    context_window_tokens: int = 0  # only a language model has one


class Failed(Struct, frozen=True, tag=True):
    kind: ErrorKind
    cause: str
    advice: str = ""  # for a terminal


Report = Progress | Served | Failed
OnProgress = Callable[[Progress], None]
