import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from gsv.daemon.cluster.echoes import Echo, Echoes
from gsv.daemon.cluster.interest import Here, Interest
from gsv.daemon.cluster.listener import Listener, listening_nodes
from gsv.daemon.cluster.sender import Sender
from gsv.kernel.events import Missed, Shared
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.transaction import Tx
from gsv.protocol.errors import Conflict
from gsv.runtime.engine.temporal import outbox
from gsv.runtime.engine.temporal.dispatch import Dispatch
from gsv.runtime.engine.temporal.engine import TemporalEngine
from gsv.runtime.engine.work import Work

log = logging.getLogger(__name__)

_REJOIN_SECONDS = 15  # how long the others may take to find a Temporal that has started afresh


@asynccontextmanager
async def in_cluster(kernel: Kernel, work: Work, database_url: str, temporal_address: str) -> AsyncIterator[None]:
    dispatch = await Dispatch.connect(temporal_address, await kernel.db.read(_queue_name), kernel.node_id)
    # Before it listens, or nodes that start together would wait in a ring.
    await require_same_temporal(kernel, dispatch)
    events, loop = kernel.events, asyncio.get_running_loop()
    interest = Interest(kernel.node_id, events)
    events.subscribe_remote(Here, lambda event: kernel.hostnames.add(event.hostname))

    def receive(node_id: str, received: list[Shared]) -> None:
        for event in received:
            is_news = node_id != kernel.node_id or isinstance(event, Echo)
            if is_news and not interest.is_stale(node_id, event):
                events.receive(event)

    def note_gap(goes_on: bool) -> None:
        kernel.is_cut_off = goes_on
        events.deliver(Missed())

    def before_commit(tx: Tx) -> None:
        outbox.store(tx)
        sender.send_with_commit(tx)

    async with AsyncExitStack() as started:
        sender = Sender(database_url, kernel.node_id, interest.routes)
        started.push_async_callback(asyncio.to_thread, sender.close)
        events.pass_on, kernel.db.before_commit = sender.send, before_commit
        events.catch_up = Echoes(kernel, sender.send).catch_up
        listener = await asyncio.to_thread(
            Listener,
            database_url,
            kernel.node_id,
            on_events=lambda node_id, received: loop.call_soon_threadsafe(receive, node_id, received),
            on_gap=lambda goes_on: loop.call_soon_threadsafe(note_gap, goes_on),
        )
        started.push_async_callback(asyncio.to_thread, listener.close)
        interest.introduce()
        await started.enter_async_context(TemporalEngine(kernel, work, dispatch))
        log.info("Joined the cluster as %s", kernel.node_id)
        yield


async def require_same_temporal(kernel: Kernel, dispatch: Dispatch, patience_s: float = _REJOIN_SECONDS) -> None:
    """Two Temporals would each hand out the same work, and take the other's nodes for lost."""
    deadline = time.monotonic() + patience_s
    while others := await kernel.db.read(listening_nodes):
        if any([await dispatch.knows(node_id) for node_id in others]):
            return
        if time.monotonic() >= deadline:
            raise Conflict(
                f"Other nodes use this database ({', '.join(others)}), but this Temporal knows none of them in the "
                f"namespace `{dispatch.client.namespace}`. Give every node the same GSV_TEMPORAL_ADDRESS and "
                "TEMPORAL_NAMESPACE. To change those, first stop all the nodes."
            )
        await asyncio.sleep(0.2)


def _queue_name(tx: Tx) -> str:
    """Names the queue for this very database. A restored copy gets another, so the two can share a Temporal."""
    sql = "SELECT system_identifier::text, oid::text FROM pg_control_system(), pg_database"
    (server_id, database_id), *_ = tx.all(f"{sql} WHERE datname = current_database()")
    return f"gsv-{server_id}-{database_id}"
