"""What a node asks of Temporal."""

import asyncio
import logging
from collections.abc import Awaitable
from datetime import timedelta
from typing import Any, Self

from temporalio.client import Client, WorkflowHandle
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.envconfig import ClientConfig
from temporalio.runtime import LogForwardingConfig, LoggingConfig, Runtime, TelemetryConfig, TelemetryFilter
from temporalio.service import RPCError, RPCStatusCode

from gsv.protocol.errors import Unavailable
from gsv.runtime.engine.wakeups import Wake

log = logging.getLogger(__name__)

_CONNECT_SECONDS = 10
_TASK_PATIENCE = timedelta(seconds=2)  # a node may freeze with a workflow task in its hands
_REQUESTS_AT_ONCE = 32


class Dispatch:
    def __init__(self, client: Client, queue: str) -> None:
        self.client, self.queue = client, queue
        self._room = asyncio.Semaphore(_REQUESTS_AT_ONCE)

    @classmethod
    async def connect(cls, address: str, queue: str, node_id: str) -> Self:
        """The namespace, TLS and an API key come from Temporal's own TEMPORAL_* variables."""
        try:
            options = ClientConfig.load_client_connect_config(disable_file=True)
            options["target_host"] = address
            async with asyncio.timeout(_CONNECT_SECONDS):
                dispatch = cls(await Client.connect(**options, identity=node_id, runtime=_quiet_runtime()), queue)
                await dispatch.wake_timers()
        except (RuntimeError, ValueError, RPCError, TimeoutError) as error:
            cause = str(error).partition("\n")[0][:300].rstrip(".") or "it did not answer"
            raise Unavailable(
                f"Cannot use Temporal at {address}: {cause}. Check that it runs, that GSV_TEMPORAL_ADDRESS is its "
                "HOST:PORT, and that the namespace exists (TEMPORAL_NAMESPACE, by default `default`)."
            ) from None
        return dispatch

    async def wake(self, wake: Wake) -> None:
        await self._start("Process", f"process/{wake.pid}", wake.pid, wake.owner_uid, signal="wake")

    async def wake_timers(self) -> None:
        await self._start("Timers", "timers", signal="wake")

    async def ensure_singleton(self, name: str) -> None:
        await self._start("Duty", f"duty/{name}", name)

    async def watch_node(self, node_id: str) -> WorkflowHandle[Any, None]:
        return await self._start("Node", node_id, node_id, self.queue_of(node_id))

    async def knows(self, node_id: str) -> bool:
        try:
            await self.client.get_workflow_handle(f"{self.queue}/{node_id}").describe()
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise Unavailable(f"Temporal did not say which nodes it knows: {error}. Start again.") from None
            return False
        return True

    def queue_of(self, node_id: str) -> str:
        return f"{self.queue}/{node_id}"

    async def _start(self, kind: str, name: str, *args: object, signal: str | None = None) -> WorkflowHandle[Any, None]:
        async with self._room:
            return await self.client.start_workflow(
                kind,
                args=args,
                id=f"{self.queue}/{name}",
                task_queue=self.queue,
                task_timeout=_TASK_PATIENCE,
                id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
                start_signal=signal,
            )


async def is_taken(name: str, waking: Awaitable[None]) -> bool:
    try:
        await waking
    except RPCError as error:
        log.warning(
            "Temporal did not take the wake-up of %s, which a later tick finds in the database: %s", name, error
        )
        return False
    return True


def _quiet_runtime() -> Runtime:
    """The SDK would warn of every activity that moves to another node."""
    logger = logging.getLogger("temporalio")
    logger.setLevel(logging.ERROR)
    errors_only = LoggingConfig(TelemetryFilter("ERROR", "ERROR"), LogForwardingConfig(logger))
    return Runtime(telemetry=TelemetryConfig(logging=errors_only))
