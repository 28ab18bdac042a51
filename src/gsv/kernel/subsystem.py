"""The only way to plug into the kernel. A layer declares its own in `wiring.py`; `daemon/subsystems.py` lists all."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack

from aiohttp.web import AbstractRouteDef
from msgspec import Struct

from gsv.kernel.kernel import Kernel
from gsv.kernel.store.transaction import Tx, Unit
from gsv.kernel.table import Table

TimerHandler = Callable[[Tx, str], object]


class Subsystem(Struct, frozen=True):
    tables: Sequence[Table] = ()
    extensions: Sequence[object] = ()  # such as a Supervisor; see `store/extensions.py`
    timers: Mapping[str, TimerHandler] = {}
    pruners: Sequence[Unit[object]] = ()  # run hourly, each as one unit of work
    hourly_tasks: Sequence[Callable[[Kernel], Awaitable[object]]] = ()  # run hourly too
    # By name. Each runs on one node at a time, until it is cancelled.
    singletons: Mapping[str, Callable[[Kernel], Awaitable[None]]] = {}
    # Units that undo what a node has left by ending, given its id. None stands for every node.
    cleanups: Sequence[Callable[[Tx, str | None], object]] = ()
    routes: Callable[[Kernel], Iterable[AbstractRouteDef]] | None = None  # each must check credentials itself
    # Provides services before any process runs, and leaves their shutdown on the stack. It must be quick.
    start: Callable[[Kernel, AsyncExitStack], object] | None = None
