"""The kernel's handle on one worker, from its start to its end."""

import asyncio
import itertools
from asyncio.subprocess import PIPE, Process
from collections.abc import Awaitable, Callable
from contextvars import Context

import msgspec

from gsv.base import children
from gsv.base.scrubbing import Scrubber
from gsv.protocol.errors import Unavailable
from gsv.services.mcp.messages import MAX_LINE_BYTES, Done, Failed, Job, Launch, Progressed, Report, Request, Saved
from gsv.services.mcp.spec import secrets_of

WORKER_COMMAND = (*children.PYTHON, "-m", "gsv.services.mcp.worker")

_EXIT_GRACE_SECONDS = 5
_STDERR_KEPT_BYTES = 16_000
_STDERR_SHOWN_CHARS = 600
_decode_report = msgspec.json.Decoder(Report).decode


class WorkerProcess:
    """A task of its own looks after the process, so no caller's cancellation can orphan it."""

    def __init__(self, launch: Launch, save: Callable[[Saved], Awaitable[None]]) -> None:
        self.launch, self._save = launch, save
        self._ids = itertools.count()
        self._waiting: dict[int, asyncio.Future[Done | Failed]] = {}
        self._on_progress: dict[int, Callable[[Progressed], None]] = {}
        self._outbox: asyncio.Queue[Launch | Request] = asyncio.Queue()
        self._outbox.put_nowait(launch)
        self._stderr = b""
        self._scrubber = Scrubber(secrets_of(launch.spec))
        self._ending = asyncio.Event()
        self.ended = asyncio.create_task(self._supervise(), context=Context())  # it outlives its first caller

    @property
    def is_usable(self) -> bool:
        return not self._ending.is_set()

    @property
    def is_busy(self) -> bool:
        return bool(self._waiting)

    async def ask(self, job: Job, on_progress: Callable[[Progressed], None]) -> Done | Failed:
        request_id = next(self._ids)
        if not self.is_usable:
            return Failed(request_id, Unavailable.code, "has stopped.", broken=True, not_run=True, started=False)
        reply: asyncio.Future[Done | Failed] = asyncio.get_running_loop().create_future()
        self._waiting[request_id], self._on_progress[request_id] = reply, on_progress
        self._outbox.put_nowait(Request(request_id, job))
        try:
            return await reply
        finally:
            del self._waiting[request_id], self._on_progress[request_id]
            if reply.cancelled():
                self._outbox.put_nowait(Request(request_id, None))

    def stop(self) -> None:
        self._ending.set()

    def last_words(self) -> str:
        """Returns what the server last wrote on standard error."""
        said = self._scrubber.text(self._stderr.decode(errors="replace")).strip()
        return f"\nIts last output:\n{said[-_STDERR_SHOWN_CHARS:]}" if said else ""

    async def _supervise(self) -> None:
        try:
            process = await children.start_async(WORKER_COMMAND, stderr=PIPE, limit=MAX_LINE_BYTES)
            async with asyncio.TaskGroup() as group:
                pumps = [group.create_task(pump(process)) for pump in (self._send, self._keep_stderr)]
                group.create_task(self._receive(process))
                try:
                    await self._ending.wait()
                finally:
                    await children.stop(process, _EXIT_GRACE_SECONDS)  # the worker ends its server first
                for pump in pumps:
                    pump.cancel()
        finally:
            self.stop()
            for request_id, reply in self._waiting.items():
                if not reply.done():
                    reply.set_result(Failed(request_id, Unavailable.code, "stopped before it answered.", broken=True))

    async def _send(self, process: Process) -> None:
        assert process.stdin
        while (message := await self._outbox.get()) and not process.stdin.is_closing():
            process.stdin.write(msgspec.json.encode(message) + b"\n")

    async def _receive(self, process: Process) -> None:
        assert process.stdout
        async for line in process.stdout:
            if not line.endswith(b"\n"):  # it was killed while writing
                break
            report = _decode_report(line)
            if isinstance(report, Saved):
                await self._save(report)
            elif isinstance(report, Progressed):
                if on_progress := self._on_progress.get(report.id):
                    on_progress(report)
            elif (reply := self._waiting.get(report.id)) and not reply.done():
                reply.set_result(report)
        self.stop()

    async def _keep_stderr(self, process: Process) -> None:
        assert process.stderr
        while chunk := await process.stderr.read(2**16):
            self._stderr = (self._stderr + chunk)[-_STDERR_KEPT_BYTES:]
