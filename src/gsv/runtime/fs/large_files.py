"""The tools' work on a large file happens in a child process: a call that decodes or scans 50 MB stops every thread."""

from collections.abc import Awaitable, Callable
from typing import Any

from msgspec import Struct

from gsv.base.tools import patterns, search
from gsv.base.tools.errors import outcome_of
from gsv.kernel.context import Context
from gsv.kernel.kernel import Kernel
from gsv.kernel.limits.fair_queue import FairQueue
from gsv.kernel.offload import offload, offload_and_wait
from gsv.kernel.store import lanes
from gsv.kernel.table import ContinueAsTask, Finish
from gsv.protocol.calls import Result
from gsv.protocol.errors import SyscallError
from gsv.protocol.fs import Match, Search
from gsv.runtime.fs import blobs
from gsv.runtime.fs.blobs import Content
from gsv.runtime.fs.chunk_upkeep import store_ahead
from gsv.runtime.fs.nodes import Node
from gsv.runtime.fs.overlay import changed_meanwhile

INLINE_BYTES = 4 * 2**20
_AT_ONCE = 4  # so two for one person; each takes several times the file's size in memory
_MOST_TRIES = 5


class WorkerSlots(FairQueue):
    def __init__(self) -> None:
        super().__init__(_AT_ONCE)


class WorkResult(Struct):
    path: str
    node: Node | None  # None if that version had gone
    outcome: Any
    tries: int

    def is_of(self, node: Node) -> bool:
        return self.node is not None and self.node.ref == node.ref

    def result(self) -> Any:
        """An error is raised only here, in the call's transaction, where the policy decides whether it may be told."""
        if isinstance(self.outcome, SyscallError):
            raise self.outcome
        return self.outcome


def continue_in_child(
    work: Callable[[str, bytes, Any], object],
    path: str,
    node: Node,
    args: Any,
    handler: Callable[[Context, Any, WorkResult], Result],
    outdated: WorkResult | None,
    run: Callable[..., Awaitable[Any]] | None = None,
) -> ContinueAsTask:
    """Leaves the writer for `work`, and then runs the handler again. Work that gives a tuple has new content first."""
    if (tries := outdated.tries + 1 if outdated else 1) > _MOST_TRIES:
        raise changed_meanwhile(path)

    async def task(kernel: Kernel) -> Finish:
        async with kernel.service(WorkerSlots).taken(lanes.current()):
            if (data := await kernel.db.read(lambda tx: blobs.read(tx, node.ref))) is None:
                return lambda ctx: handler(ctx, args, WorkResult(path, None, None, tries))
            outcome = await (run or offload)(outcome_of, work, path, data, args)
            if isinstance(outcome, tuple):
                outcome = (Content.of(outcome[0]), *outcome[1:])
                await store_ahead(kernel, outcome[:1])
        return lambda ctx: handler(ctx, args, WorkResult(path, node, outcome, tries))

    return ContinueAsTask(task)


def matches_in(batch: search.Batch, args: Search) -> list[Match]:
    """Search has a reader's thread to itself, so it can wait for the child there."""
    if all(len(data) <= INLINE_BYTES for _, data in batch):
        return search.matches_in(batch, args)
    if not patterns.is_pattern(args) and not any(search.may_hold(data, args.query) for _, data in batch):
        return []
    outcome: Any = offload_and_wait(outcome_of, search.matches_in, batch, args)
    if isinstance(outcome, SyscallError):
        raise outcome
    return list(outcome)
