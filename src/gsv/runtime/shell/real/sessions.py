"""The scripts that this node's real shell has under way."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack
from functools import partial

from gsv.kernel.caller import Acting, Caller
from gsv.kernel.events import Announce
from gsv.kernel.kernel import Kernel
from gsv.protocol import signals
from gsv.protocol.errors import Invalid, NotFound
from gsv.protocol.shell import INTERRUPT, Exec
from gsv.runtime.shell.messages import Script
from gsv.runtime.shell.pool import ShellPool
from gsv.runtime.shell.real.session import Session, starter_of

LONGEST_TIMEOUT_MS = 3_600_000
_MOST_UNATTENDED = 8  # for one person


class Sessions:
    def __init__(self, kernel: Kernel, remind: Callable[..., None]) -> None:
        self._kernel, self._remind = kernel, remind
        self._by_id: dict[str, Session] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        kernel.events.subscribe(Announce, self._hear)

    async def start(self, caller: Caller, args: Exec, script: Script) -> Session:
        """It waits for its turn first, so that a script that waits holds nothing."""
        async with AsyncExitStack() as turn:
            await turn.enter_async_context(self._kernel.service(ShellPool).turn(caller.owner.uid))
            session = Session(self, self._kernel, caller, args, script, turn)
        self._by_id[session.id] = session
        return session

    def find(self, caller: Caller, session_id: str) -> Session | None:
        session = self._by_id.get(session_id)
        return session if session and session.starter == starter_of(caller) else None

    def polled(self, caller: Caller, args: Exec) -> Session | None:
        if not args.session_id:
            return None
        if (session := self.find(caller, args.session_id)) is None:
            raise NotFound(
                f"There is no running script {args.session_id[:100]!r}. It has ended, or the kernel has restarted."
                " Whatever it had not saved is gone."
            )
        if args.input not in ("", INTERRUPT):
            raise Invalid("A native script takes no input while it runs. Poll it with empty input.")
        return session

    def has_room(self, session: Session) -> bool:
        others = [it for it in self._by_id.values() if it.owner_uid == session.owner_uid and not it.is_attended]
        return len(others) < _MOST_UNATTENDED

    def forget(self, session: Session) -> None:
        self._by_id.pop(session.id, None)

    def drop(self, session: Session) -> None:
        self.forget(session)
        self._in_background(session.close())

    async def close(self) -> None:
        await asyncio.gather(*self._tasks, *(session.close() for session in list(self._by_id.values())))

    def _in_background(self, work: Coroutine[None, None, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    async def _remind_when_due(self, session: Session, acting: Acting) -> None:
        """Nobody polls it, so its work would be lost."""
        await session.needs_a_call()
        if session.id in self._by_id and not session.is_attended:
            await self._kernel.db.write(partial(self._remind, acting=acting, session_id=session.id))

    def _hear(self, event: Announce) -> None:
        """A script ends with its process or an aborted run, and so does one whose question was not approved."""
        signal = event.signal
        ends_all = isinstance(signal, signals.Exited) or (
            isinstance(signal, signals.Finished) and signal.status != "ok"
        )
        is_refused = isinstance(signal, signals.ApprovalClosed) and signal.outcome != "approved"
        if ends_all or is_refused or isinstance(signal, signals.Finished):
            for session in [it for it in self._by_id.values() if it.starter == signal.pid and not it.is_attended]:
                if ends_all or session.question:
                    self.drop(session)
                elif acting := session.take_last_poller():
                    self._in_background(self._remind_when_due(session, acting))
