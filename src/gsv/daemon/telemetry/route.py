import asyncio
import time
from importlib import import_module

from aiohttp import web

from gsv.daemon.telemetry import levels
from gsv.daemon.telemetry.tally import Tally
from gsv.kernel.kernel import Kernel
from gsv.kernel.store import health
from gsv.protocol.accounts import Credentials
from gsv.protocol.errors import Forbidden
from gsv.runtime.accounts import login, tokens
from gsv.server.api.exchange import bearer_token, endpoint
from gsv.server.socket.router import Router

_LAG_PROBE_SECONDS = 0.25


class Metrics:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._tally = Tally(kernel.events)
        self._probe: asyncio.TimerHandle | None = None
        kernel.db.on_commit = self._tally.commit_times.add

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/metrics", endpoint(self._kernel, self._scrape))]

    def close(self) -> None:
        if self._probe:
            self._probe.cancel()

    async def _scrape(self, request: web.Request) -> web.Response:
        kernel = self._kernel
        await self._admit(bearer_token(request))
        if self._probe is None:  # so a kernel that nobody scrapes never wakes for it
            self._probe_lag(None)
        await asyncio.to_thread(import_module, "gsv.daemon.telemetry.exposition")
        from gsv.daemon.telemetry import exposition

        stored, size = await kernel.db.read(lambda tx: (levels.read(tx), health.size_bytes(tx, kernel.db.place)))
        metrics = [
            *exposition.counted(self._tally),
            *exposition.of_store(kernel.db.counts),
            *exposition.stored(stored),
            *exposition.present(len(kernel.service(Router).connections), kernel.db.waiting_writes(), size),
        ]
        body, content_type = await asyncio.to_thread(
            lambda: exposition.encoded([*metrics, *exposition.of_this_process()], request.headers.get("Accept", ""))
        )
        return web.Response(body=body, headers={"Content-Type": content_type, "Cache-Control": "no-store"})

    async def _admit(self, secret: str) -> None:
        token = await self._kernel.db.read(lambda tx: tokens.find_valid(tx, secret))
        if token and token.kind == "metrics":
            return
        caller, _ = await login.log_in(self._kernel, Credentials(token=secret))
        if not caller.admin:
            raise Forbidden("This needs a token from an administrator's `gsv auth token create --kind metrics`.")

    def _probe_lag(self, due_at: float | None) -> None:
        now = time.monotonic()
        if due_at is not None:
            self._tally.loop_lags.add(max(0, now - due_at))
        self._probe = asyncio.get_running_loop().call_later(
            _LAG_PROBE_SECONDS, self._probe_lag, now + _LAG_PROBE_SECONDS
        )
