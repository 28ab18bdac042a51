"""Starts a server's worker on use, and stops it when it hangs, breaks, idles or is removed."""

import asyncio
from collections.abc import Callable
from functools import partial

from msgspec import Raw, Struct
from msgspec.structs import replace

from gsv.kernel.config import keys
from gsv.kernel.config.settings import Settings
from gsv.kernel.events import CredentialsEnded, Missed
from gsv.kernel.kernel import Kernel
from gsv.protocol.errors import LimitReached, TimedOut, Unavailable, error_for
from gsv.protocol.remedies import Remedy
from gsv.services.mcp import servers
from gsv.services.mcp.messages import CallTool, Done, Failed, Job, Launch, Progressed, Saved
from gsv.services.mcp.servers import Forgotten, Outdated, Server
from gsv.services.mcp.worker_process import WorkerProcess

_LONGEST_CALL_SECONDS = 3600  # however much progress it reports
_SHOWN_EVERY_SECONDS = 1

_Show = Callable[[Progressed], None]


class NeedsLogin(Unavailable):
    pass


class _Running(Struct):
    server: Server
    link: WorkerProcess
    idle_timer: asyncio.Task[None] | None = None
    is_outdated: bool = False  # it stops once it is no longer busy


class Pool:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._running: dict[str, _Running] = {}  # the least recently used first
        kernel.events.subscribe(Forgotten, lambda event: self.stop(event.server_id))
        kernel.events.subscribe(CredentialsEnded, self._stop_for_account)
        kernel.events.subscribe_remote(Outdated, lambda event: self._stop_unless_busy(event.server_id))
        kernel.events.subscribe(Missed, lambda _: self._stop_unless_busy(*self._running))

    def is_running(self, server: Server) -> bool:
        return server.id in self._running and self._running[server.id].link.is_usable

    def stop(self, server_id: str) -> None:
        if running := self._running.get(server_id):
            running.link.stop()

    def _stop_unless_busy(self, *server_ids: str) -> None:
        for server_id in server_ids:
            if running := self._running.get(server_id):
                running.is_outdated = True
                if not running.link.is_busy:
                    running.link.stop()

    async def close(self) -> None:
        for server_id in self._running:
            self.stop(server_id)
        await asyncio.gather(*(running.link.ended for running in self._running.values()))

    async def ask(
        self, server: Server, job: Job, timeout_ms: int | None = None, show: _Show = lambda progress: None
    ) -> Raw:
        settings = await self._kernel.db.read(Settings)
        seconds = (timeout_ms or server.spec.timeout_ms or settings[keys.MCP_TIMEOUT]) / 1000
        link, reply = await self._attempt(server, job, settings, seconds, show)
        if isinstance(reply, Failed) and reply.not_run:
            link, reply = await self._attempt(server, job, settings, seconds, show)
        if isinstance(reply, Done):
            return reply.result
        message = f"The MCP server {server.name} {reply.message}"
        if reply.needs_login:
            await self._kernel.db.write(partial(servers.update, server=replace(server, needs_login=True)))
            raise NeedsLogin(
                f"{message}",
                remedy=Remedy(f"Its owner can log in with `gsv mcp login {server.name}`.", "Log in to it.", "mcp"),
            )
        if reply.broken and reply.started and isinstance(job, CallTool):
            message += " The tool may have acted. The server restarts on its next use."
        raise error_for(reply.code, message + link.last_words() if reply.broken else message)

    async def _attempt(
        self, server: Server, job: Job, settings: Settings, seconds: float, show: _Show
    ) -> tuple[WorkerProcess, Done | Failed]:
        running = await self._ready(server, settings)
        link = running.link
        loop = asyncio.get_running_loop()
        latest = loop.time() + max(seconds, _LONGEST_CALL_SECONDS)

        next_shown = 0.0

        def wait_longer(progress: Progressed) -> None:
            nonlocal next_shown
            if loop.time() >= next_shown:
                next_shown = loop.time() + _SHOWN_EVERY_SECONDS
                show(progress)
            if not deadline.expired():
                deadline.reschedule(min(loop.time() + seconds, latest))

        try:
            async with asyncio.timeout(seconds) as deadline:
                reply = await link.ask(job, wait_longer)
        except TimeoutError:
            late = f"did not answer in {seconds:g} s (see --timeout and config/mcp/timeout_ms), and was stopped."
            if deadline.when() == latest:
                late = "was still at work after an hour, and was stopped."
            reply = Failed(0, TimedOut.code, late, broken=True)
        finally:
            self._restart_idle_timer(running, settings[keys.MCP_IDLE])
        if (isinstance(reply, Failed) and reply.broken) or (running.is_outdated and not link.is_busy):
            link.stop()
        return link, reply

    async def _ready(self, server: Server, settings: Settings) -> _Running:
        allowed = None if server.by_admin else settings[keys.ALLOW_PRIVATE]
        running = self._running.get(server.id)
        if running and running.link.launch.allowed_private != allowed:
            running.link.stop()
        while (running := self._running.get(server.id)) and not running.link.is_usable:
            await asyncio.shield(running.link.ended)  # two at once could fight over a port, a lock or a token
            self._drop(running)
        if running is None:
            saved = await self._kernel.db.read(partial(servers.saved_by, server_id=server.id))
            running = self._running.get(server.id) or self._start(server, Launch(server.spec, allowed, saved), settings)
        self._running[server.id] = self._running.pop(server.id)
        return running

    def _start(self, server: Server, launch: Launch, settings: Settings) -> _Running:
        own = [r.link for r in self._running.values() if r.server.owner_uid == server.owner_uid and r.link.is_usable]
        if len(own) >= settings[keys.MCP_MAX_RUNNING]:
            if not (unused := [link for link in own if not link.is_busy]):
                raise LimitReached(
                    f"{len(own)} MCP servers are busy.",
                    remedy=Remedy("Try again later, or see config/mcp/max_running.", "Try again later."),
                )
            unused[0].stop()
        running = self._running[server.id] = _Running(server, WorkerProcess(launch, partial(self._save, server.id)))
        running.link.ended.add_done_callback(lambda _: self._drop(running))
        return running

    def _drop(self, running: _Running) -> None:
        if running.idle_timer:
            running.idle_timer.cancel()
        if self._running.get(running.server.id) is running:
            del self._running[running.server.id]

    async def _save(self, server_id: str, saved: Saved) -> None:
        await self._kernel.db.write(lambda tx: servers.save(tx, server_id, saved))
        self._kernel.events.publish(Outdated(server_id))

    def _restart_idle_timer(self, running: _Running, idle_ms: int) -> None:
        async def stop_when_idle() -> None:
            await self._kernel.clock.sleep(idle_ms / 1000)
            if not running.link.is_busy:
                running.link.stop()

        if running.idle_timer:
            running.idle_timer.cancel()
        running.idle_timer = asyncio.create_task(stop_when_idle()) if running.link.is_usable else None

    def _stop_for_account(self, event: CredentialsEnded) -> None:
        for running in self._running.values():
            if running.server.owner_uid == event.uid:
                running.link.stop()
