"""The syscall table: each entry joins a protocol type to its handler and says how the gate treats it."""

from collections.abc import Awaitable, Callable
from typing import Any, Literal, Protocol, TypedDict, TypeVar, Unpack, get_type_hints

from msgspec import Struct

from gsv.kernel.caller import Caller
from gsv.kernel.context import Context
from gsv.kernel.kernel import Kernel
from gsv.protocol.calls import Call, Result

Who = Literal["anyone", "people", "administrators"]
Finish = Callable[[Context], Result]
"""The end of a task: it runs in the transaction that also records the call's outcome."""
Mode = Literal["read", "write", "task", "staged"]

T = TypeVar("T")


class ContinueAsTask(Exception):
    """Raised by a `write` handler that meets long work. Its unit is undone, and the call goes on as this task."""

    def __init__(self, task: Callable[[Kernel], Awaitable[Finish]]) -> None:
        self.task = task


class Admit(Protocol):
    def __call__(self, step: Callable[[Context], T], /) -> Awaitable[T]:
        """Commits a unit of work that declares a call's effects, before they happen. Raises unless all are allowed."""


U = TypeVar("U", bound=Callable[[Context, Any], Result])
A = TypeVar("A", bound=Callable[[Kernel, Caller, Any], Awaitable[Finish]])
S = TypeVar("S", bound=Callable[[Kernel, Caller, Any, Admit], Awaitable[Finish]])


class Options(TypedDict, total=False):
    who: Who
    tags: frozenset[str]
    subject: Callable[[Any], str]
    by_effects: bool
    outside: bool
    changes: bool


class Syscall(Struct, frozen=True):
    call: type[Call[Any]]
    mode: Mode
    handler: Callable[..., Any]
    changes: bool  # whether it alters anything that people can see
    who: Who = "anyone"  # a process is never one of the people, whichever account it runs as
    tags: frozenset[str] = frozenset()
    subject: Callable[[Any], str] | None = None  # what the audit log says that it concerns; never a secret
    by_effects: bool = False  # the handler declares its real effects, and the policy judges those instead
    outside: bool = False  # it changes nothing here, but what it is given leaves the kernel

    @property
    def name(self) -> str:
        return self.call.syscall


class Table:
    """The decorators find the syscall from the type of the handler's `args`."""

    def __init__(self, *parts: "Table") -> None:
        self.entries: dict[str, Syscall] = {}
        self.on_devices: dict[str, Syscall] = {}
        for part in parts:
            _add(self.entries, *part.entries.values())
            _add(self.on_devices, *part.on_devices.values())

    def read(self, **options: Unpack[Options]) -> Callable[[U], U]:
        """Registers a handler that runs on a snapshot, beside the writer."""
        return self._registrar("read", {"changes": False, **options})

    def write(self, **options: Unpack[Options]) -> Callable[[U], U]:
        """Registers a handler that is one unit of work."""
        return self._registrar("write", {"changes": True, **options})

    def task(self, **options: Unpack[Options]) -> Callable[[A], A]:
        """Registers a handler that waits for something, and then returns its last unit of work."""
        return self._registrar("task", {"changes": True, **options})

    def staged(self, **options: Unpack[Options]) -> Callable[[S], S]:
        """Registers a task that learns its effects as it goes, and has them admitted before it acts."""
        return self._registrar("staged", {"changes": True, **options})

    def on_device(self, **options: Unpack[Options]) -> Callable[[S], S]:
        """Registers the staged handler for a tool's call whose target is not the native one."""
        return self._registrar("staged", {"changes": True, "by_effects": True, **options}, self.on_devices)

    def _registrar(
        self, mode: Mode, options: dict[str, Any], into: dict[str, Syscall] | None = None
    ) -> Callable[[Any], Any]:
        def register(handler: Any) -> Any:
            call = get_type_hints(handler)["args"]
            _add(self.entries if into is None else into, Syscall(call, mode, handler, **options))
            return handler

        return register


def _add(entries: dict[str, Syscall], *new: Syscall) -> None:
    """A second handler would silently replace the first, and with it the rule about who may call."""
    for entry in new:
        if first := entries.get(entry.name):
            names = " and ".join(f"{each.handler.__module__}.{each.handler.__name__}" for each in (first, entry))
            raise ValueError(f"The syscall {entry.name} has two handlers: {names}.")
        entries[entry.name] = entry
