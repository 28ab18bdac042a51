"""Two ways to run the real kernel: in a thread with a scripted clock, or as its own OS process."""

import asyncio
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path

import uvloop

from gsv.base.home import Home
from gsv.daemon.assembly import running_kernel
from gsv.kernel.events import Announce, CredentialsEnded, Missed
from gsv.kernel.store.sqlite import backend as sqlite_backend
from gsv.server.app import bind
from support import retries
from support.clock import ScriptedClock
from support.no_search import NO_SEARCH
from support.waiting import eventually

retries.run_every_unit_twice()


def _connect_unsynced(path, *pragmas, connect=sqlite_backend._connect):
    """A kernel in a thread is never killed, so it need not wait for the disk. Nor does the tests' PostgreSQL."""
    is_kernel = threading.current_thread().name == "test-kernel"
    return connect(path, *pragmas, *(["synchronous=OFF"] if is_kernel else []))


sqlite_backend._connect = _connect_unsynced


class ThreadKernel:
    def __init__(self, directory, database_url=None):
        self.database_url = database_url
        self.home, self.clock, self.url = Home(directory), ScriptedClock(), None
        self.home.create()

    def start(self):
        ready = Future()
        self._thread = threading.Thread(target=lambda: uvloop.run(self._serve(ready)), name="test-kernel", daemon=True)
        self._thread.start()
        self.url = ready.result(20)

    def stop(self):
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._stop.set)
            self._thread.join(20)

    def restart(self):
        """On the same port, so that clients find it again."""
        self.stop()
        self.start()

    def rows(self, sql):
        async def read():
            return await self._kernel.db.read(lambda tx: tx.all(sql))

        return asyncio.run_coroutine_threadsafe(read(), self._loop).result(20)

    def write(self, unit):
        async def write():
            return await self._kernel.db.write(unit)

        return asyncio.run_coroutine_threadsafe(write(), self._loop).result(20)

    @contextmanager
    def missing_events(self):
        """As a node does between the loss of its listener and the new one."""
        listeners = self._kernel.events._listeners
        unheard = {kind: listeners.pop(kind) for kind in (Announce, CredentialsEnded)}
        yield
        listeners.update(unheard)
        self._loop.call_soon_threadsafe(self._kernel.events.deliver, Missed())

    async def _serve(self, ready):
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        port = int(self.url.rsplit(":", 1)[1].removesuffix("/ws")) if self.url else 0
        try:
            async with running_kernel(self.home, bind("127.0.0.1", port), self.clock, self.database_url) as running:
                self._kernel, url = running
                ready.set_result(url)
                await self._stop.wait()
        except Exception as error:
            if not ready.done():
                ready.set_exception(error)
            raise


class Installation:
    """A GSV_HOME, driven through the `gsv` command, which starts the daemon on demand."""

    command = str(Path(sys.executable).with_name("gsv"))

    def __init__(self, directory, database_url=None):
        self.home, self.database_url = Home(directory), database_url
        kept = {name: os.environ[name] for name in ("PATH", "LANG") if name in os.environ}
        self.env = kept | {
            "HOME": str(directory.parent),
            "USER": "user",
            **NO_SEARCH,
            "GSV_HOME": str(directory),
            "GSV_LISTEN": "127.0.0.1:0",
            **({"GSV_DATABASE_URL": database_url} if database_url else {}),
        }

    def run(self, *args, status=0, stdin="", env=None):
        done = subprocess.run(
            [self.command, *args], input=stdin, capture_output=True, text=True, env=self.env | (env or {}), timeout=60
        )
        assert status is None or done.returncode == status, f"{args}: {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    def kill(self):
        os.kill(self.home.running_kernel().pid, signal.SIGKILL)
        eventually(lambda: not self.home.is_locked())

    def stop(self):
        if self.home.running_kernel():
            self.kill()
