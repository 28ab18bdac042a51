"""The kernel's handle on one child process, from its start to its end."""

import asyncio
import os
from asyncio.subprocess import Process
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import msgspec

from gsv.base import children
from gsv.base.logs.capture import pipe_to
from gsv.base.logs.files import LogFile
from gsv.models.errors import ModelError
from gsv.models.local.reports import Failed, OnProgress, Progress, Report, Served

_EXIT_GRACE_SECONDS = 2
_decode_report = msgspec.json.Decoder(Report).decode


class Child:
    """Starts at once. A task of its own looks after the process, so no caller's cancellation can orphan it."""

    def __init__(self, worker: str, directory: Path, model: str | None, idle_seconds: float) -> None:
        self._worker = worker
        self._directory = directory
        self._log_path = directory / "server.log"
        self._model = model
        self._idle_seconds = idle_seconds
        self._latest: Report | None = None
        self._waiters: set[asyncio.Queue[Report]] = set()
        self._users = 0
        self._idle_timer: asyncio.TimerHandle | None = None
        self._unneeded = asyncio.Event()  # it has no users, or is of no more use to them
        self._unneeded.set()
        self._ending = asyncio.Event()
        self._supervisor = asyncio.create_task(self._supervise())

    def offers(self, model: str | None) -> bool:
        if self._ending.is_set():
            return False
        return model == self._model or (isinstance(self._latest, Served) and model == self._latest.name)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        self._users += 1
        self._track_idleness()
        try:
            yield
        finally:
            self._users -= 1
            self._track_idleness()

    async def served(self, on_progress: OnProgress) -> Served:
        reports: asyncio.Queue[Report] = asyncio.Queue()
        if self._latest:
            reports.put_nowait(self._latest)
        self._waiters.add(reports)
        try:
            while isinstance(report := await reports.get(), Progress):
                on_progress(report)  # in the waiter's own task, so a callback that raises harms no other
        finally:
            self._waiters.remove(reports)
        if isinstance(report, Failed):
            raise ModelError(report.kind, report.cause, report.advice)
        return report

    async def retire(self) -> None:
        """Stop once the present users have finished."""
        await self._unneeded.wait()
        await self.stop()

    async def stop(self) -> None:
        self._fail("The embedded model was stopped.")
        await asyncio.shield(self._supervisor)

    def _fail(self, cause: str, advice: str = "") -> None:
        self._publish(Failed("unavailable", cause, advice))

    def _publish(self, report: Report) -> None:
        if self._ending.is_set():
            return  # the first cause is the true one
        self._latest = report
        if isinstance(report, Failed):
            self._ending.set()
        for reports in self._waiters:
            reports.put_nowait(report)
        self._track_idleness()

    def _track_idleness(self) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()
        if self._users and not self._ending.is_set():
            self._unneeded.clear()
            return
        self._unneeded.set()
        if isinstance(self._latest, Served):  # a download that nobody waits for may still finish
            self._idle_timer = asyncio.get_running_loop().call_later(
                self._idle_seconds, self._fail, "The embedded model was idle."
            )

    async def _supervise(self) -> None:
        try:
            process = await self._spawn()
        except (OSError, ValueError) as error:
            self._publish(Failed("setup", f"Could not start the embedded model: {error}"))
            return
        reader = asyncio.create_task(self._read_reports(process))
        try:
            await self._ending.wait()
        finally:
            await children.stop(process, _EXIT_GRACE_SECONDS)
            await process.wait()
            await reader

    async def _spawn(self) -> Process:
        with await asyncio.to_thread(_open_log, self._log_path) as log:
            command = [*children.PYTHON, "-m", self._worker, str(self._directory)]
            return await children.start_async(command if self._model is None else [*command, self._model], stderr=log)

    async def _read_reports(self, process: Process) -> None:
        assert process.stdout
        try:
            async for line in process.stdout:
                self._publish(_decode_report(line))
        except ValueError as error:
            self._fail(f"The embedded model sent a report that cannot be read: {error}")
        else:
            status = await process.wait()
            self._fail(f"The embedded model stopped unexpectedly (status {status}).", f"See {self._log_path}.")


def _open_log(path: Path) -> BinaryIO:
    path.parent.mkdir(parents=True, exist_ok=True)
    log = LogFile(path)
    os.close(log.open())  # errors point to it, however little the child says
    return pipe_to(log, "model")
