"""Holds that belong to a request. A run's hold is settled when the run goes on or ends, but nobody resumes these."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from gsv.kernel.budget import ledger
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.columns import new_id
from gsv.kernel.store.room import waiting_for_room
from gsv.kernel.store.transaction import Tx


@asynccontextmanager
async def holder_for(kernel: Kernel, purpose: str) -> AsyncIterator[str]:
    """If the block fails or is cancelled, what it still holds is charged: the provider may have billed it."""
    holder = f"{_prefix(kernel.node_id)}{new_id(purpose)}"
    try:
        yield holder
    except BaseException:
        was_tried = asyncio.Event()
        with waiting_for_room(lambda refusal: was_tried.set()):
            settled = kernel.db.write(partial(ledger.settle_interrupted, holder=holder))
        settled.add_done_callback(lambda _: was_tried.set())
        await was_tried.wait()  # on a full disk the request fails now, and the hold is settled when there is room
        raise


def settle_left_by(tx: Tx, node_id: str | None) -> None:
    for holder in tx.column("SELECT holder FROM holds WHERE holder LIKE ?", f"{_prefix(node_id)}%"):
        ledger.settle_interrupted(tx, holder)


def _prefix(node_id: str | None) -> str:
    return f"request:{node_id}:" if node_id else "request:"
