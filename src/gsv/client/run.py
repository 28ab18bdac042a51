"""Following one message to its outcome, whatever happens to the connection."""

import time
from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING

from msgspec.structs import asdict

from gsv.client.errors import ApprovalPending, ConnectionLost, RunFailed
from gsv.protocol import proc
from gsv.protocol.errors import NotFound, TimedOut
from gsv.protocol.oversight import ListApprovals
from gsv.protocol.signals import (
    ApprovalClosed,
    ApprovalRequested,
    Exited,
    Finished,
    HeldUp,
    Retrying,
    RunSignal,
    Signal,
    Started,
)

if TYPE_CHECKING:
    from gsv.client.client import Client

_QUIET_S = 15  # signals are not stored, so after a silence this long the stored state is consulted


class Run:
    def __init__(self, client: "Client", pid: str, run_id: str, conversation: str, *, queued: bool = False) -> None:
        self.pid = pid
        self.run_id = run_id
        self.conversation = conversation
        self.queued = queued
        self.finished: Finished | None = None
        self._client = client
        self._connection_id = client.connection_id
        self._run_ids = {run_id}  # the id of a run that it joins is added
        self._announced: set[str] = set()
        self._found: deque[Signal] = deque()
        # A queued message may be behind an approval that was announced before we came.
        self._check_at = time.monotonic() + (0 if queued else _QUIET_S)

    def __iter__(self) -> Iterator[Signal]:
        """Yield the run's signals, and the approvals that hold up its process. The last is its Finished."""
        while self.finished is None:
            if signal := self.next_signal(_QUIET_S):
                yield signal

    def answer(self) -> str:
        """Wait for the final text. After ApprovalPending, answer the approval and call this again."""
        for signal in self:
            if isinstance(signal, ApprovalRequested) and self.still_waits_for(signal):
                raise ApprovalPending(signal)
        assert self.finished is not None
        if self.finished.status != "ok":
            raise RunFailed(self.finished)
        return self.finished.text

    def abort(self) -> None:
        self._client.call(proc.Abort(pid=self.pid, run_id=self.run_id))

    def stored_outcome(self) -> Finished | None:
        """Return how the run ended, without waiting for a signal, or None while it goes on."""
        try:
            state = self._client.call(proc.Wait(pid=self.pid, run_id=self.run_id, timeout_ms=1))
        except TimedOut:
            return None
        return self._ended(state.run) if state.run else None

    def still_waits_for(self, approval: ApprovalRequested) -> bool:
        waiting = self._client.call(ListApprovals(pid=approval.pid)).approvals
        return any(other.request_id == approval.request_id for other in waiting)

    def next_signal(self, timeout_s: float) -> Signal | None:
        """Return the next signal of this run, or None if there is none yet."""
        try:
            signal = self._next(timeout_s)
        except ConnectionLost:
            self._client.reconnect()
            return None
        if signal is None or not self._is_ours(signal):
            return None
        self._check_at = time.monotonic() + _QUIET_S
        match signal:
            case Started(joined=str(joined)):
                self._run_ids.add(joined)
            case HeldUp():
                self._announced.add(signal.approval.request_id)
                return ApprovalRequested(**asdict(signal.approval))
            case ApprovalRequested():
                self._announced.add(signal.request_id)
            case Finished():
                self.finished = signal
            case Exited():
                self.finished = self._ended(proc.RunOutcome(self.run_id, "aborted", "", "The process was killed."))
                return self.finished
        return signal

    def _next(self, timeout_s: float) -> Signal | None:
        if self._connection_id != self._client.connection_id:
            self._connection_id = self._client.connection_id
            self._found.append(Retrying(self.pid, self.run_id, self.conversation, "the connection dropped"))
            self.catch_up()
        if self._found:
            return self._found.popleft()
        if time.monotonic() < self._check_at:
            return self._client.next_signal(timeout_s)
        if signal := self._client.next_signal(0):
            return signal
        self.catch_up()
        return None

    def _is_ours(self, signal: Signal) -> bool:
        match signal:
            case ApprovalRequested():
                return signal.pid == self.pid and signal.request_id not in self._announced
            case HeldUp():
                return signal.pid == self.pid and signal.approval.request_id not in self._announced
            case ApprovalClosed():
                return signal.request_id in self._announced
            case Exited():
                return signal.pid == self.pid
            case Finished():
                return signal.run_id == self.run_id
        return isinstance(signal, RunSignal) and signal.run_id in self._run_ids

    def catch_up(self) -> None:
        """Learn what was missed. Subscribing before reading the stored state lets no outcome fall between the two."""
        self._check_at = time.monotonic() + _QUIET_S
        try:
            self._client.call(proc.Watch(pid=self.pid))
            state = self._client.call(proc.Wait(pid=self.pid, run_id=self.run_id, timeout_ms=1))
        except TimedOut:
            return  # it is still at work
        except NotFound:
            self._found.append(Exited(self.pid))
            return
        while signal := self._client.next_signal(0):  # these came first, and say more
            self._found.append(signal)
        if state.run:
            self._found.append(self._ended(state.run))
        elif state.pending_hil:
            self._found.append(HeldUp(self.pid, self.run_id, self.conversation, state.pending_hil))

    def _ended(self, run: proc.RunOutcome) -> Finished:
        return Finished(
            self.pid, self.run_id, self.conversation, run.status, "recovered", run.text, run.error, proc.RunUsage()
        )
