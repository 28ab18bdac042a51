"""The thread that talks to the kernel for a conversation, so that a screen or an editor never waits for it."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, NamedTuple, TypeVar

from gsv.cli.chat.inbox import Inbox, notice_line
from gsv.cli.chat.session import Session, Shown
from gsv.cli.chat.tool_calls import with_whole_output
from gsv.client import ConnectionLost, Run
from gsv.protocol import oversight, proc, signals
from gsv.protocol.errors import NotFound, SyscallError

T = TypeVar("T")

_POLL_S = 0.03


class Questions(NamedTuple):
    """All that wait, of the process and of its children, oldest first."""

    approvals: list[oversight.Approval]


class Recovered(NamedTuple):
    """A request of ours ended while the connection was down. The history has it, but its signals were missed."""

    finished: signals.Finished


class Idle:
    """The process was at work only in another conversation."""


class Lost(NamedTuple):
    """Nothing follows this."""

    error: Exception


class Feed:
    """`post` is given the history, and then the signals, Questions, Status and lines to show, in order."""

    def __init__(self, session: Session, post: Callable[[object], object]) -> None:
        self._session, self._client, self._post = session, session.client, post
        self._inbox = Inbox(session) if session.shows_inbox else None
        if self._inbox and self._inbox.unread_at_start:
            session.notes.append(f"Your inbox has {self._inbox.unread_at_start} unread. See `gsv inbox read`.")
        self._jobs: SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = SimpleQueue()
        self._stopping = threading.Event()
        self._caught_up_on = ("", 0)
        self._own_runs: dict[str, Run] = {}  # that have not ended
        self._recovered: set[str] = set()  # signals of these runs may still be on their way
        self._thread = threading.Thread(target=self._serve, name="feed", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._session.interrupted.set()
        if self._thread.is_alive():
            self._thread.join()

    def submit(self, work: Callable[[], T]) -> Future[T]:
        """Has the thread call `work`, which may use the session. The future fails with its SyscallError or OSError."""
        self._jobs.put((work, future := Future[T]()))
        return future

    def send(self, text: str) -> Future[str]:
        """The future gives the run's id, before any of its signals is posted."""

        def send() -> str:
            run = self._session.send(text)
            self._own_runs[run.run_id] = run
            return run.run_id

        return self.submit(send)

    def _serve(self) -> None:
        try:
            while not (self._stopping.is_set() and self._jobs.empty()):
                try:
                    self._step()
                except ConnectionLost:
                    self._client.reconnect()
        except Exception as error:  # noqa: BLE001 - whoever listens raises it
            self._session.is_reachable = isinstance(error, NotFound)
            self._post(Lost(error))

    def _step(self) -> None:
        if self._is_behind:
            self._catch_up()
        elif not self._jobs.empty():
            self._do(*self._jobs.get())
        elif signal := self._client.next_signal(_POLL_S):
            self._take(signal)

    @property
    def _is_behind(self) -> bool:
        return self._caught_up_on != (self._client.connection_id, self._session.beginnings)

    def _catch_up(self) -> None:
        call, session = self._client.call, self._session
        call(proc.Watch(session.pid))
        if self._caught_up_on[1] != session.beginnings:
            self._own_runs.clear()
        self._caught_up_on = (self._client.connection_id, session.beginnings)
        self._post(call(proc.History(session.pid, session.conversation, limit=session.restored_messages)))
        for notice in self._inbox.missed() if self._inbox else ():
            self._post(Shown(notice_line(notice), "warning"))
        self._post(session.status())
        for run in list(self._own_runs.values()):
            if finished := run.stored_outcome():
                self._recovered.add(self._own_runs.pop(run.run_id).run_id)
                self._post(Recovered(finished))
        self._post_questions()

    def _do(self, work: Callable[[], T], future: Future[T]) -> None:
        if not future.set_running_or_notify_cancel():
            return None
        try:
            result = work()
        except (SyscallError, OSError) as error:
            return future.set_exception(error)
        try:
            if self._is_behind:  # what the work has to say belongs in the new transcript
                self._catch_up()
            self._post(self._session.status())
        finally:
            future.set_result(result)

    def _post_questions(self) -> None:
        self._post(Questions(self._session.questions()))

    def _take(self, signal: signals.Signal) -> None:
        session = self._session
        match signal:
            case signals.Exited() if signal.pid == session.pid:
                raise NotFound("This conversation's process was killed. See `gsv proc archives`.")
            case signals.ApprovalRequested() | signals.ApprovalClosed() | signals.Exited():
                self._post_questions()
            case signals.NoticePosted() if self._inbox and self._inbox.is_news(signal.notice):
                self._post(Shown(notice_line(signal.notice), "warning"))
            case signals.RunSignal() if signal.run_id in self._recovered:
                pass
            case signals.RunSignal() if (signal.pid, signal.conversation_id) == (session.pid, session.conversation):
                self._pass_on(signal)
            case signals.Finished() if signal.pid == session.pid:
                if self._client.call(proc.Get(session.pid)).state == "idle":
                    self._post(Idle())

    def _pass_on(self, signal: signals.RunSignal) -> None:
        if isinstance(signal, signals.Started) and signal.run_id not in self._own_runs:
            recent = self._client.call(proc.History(signal.pid, signal.conversation_id, limit=20)).messages
            if message := next((each for each in recent if each.run_id == signal.run_id), None):
                self._post(message)  # it came from another chat, a child or a schedule
        elif isinstance(signal, signals.ToolFinished):
            signal = with_whole_output(self._client, signal)
        elif isinstance(signal, signals.ToolStarted | signals.Finished):
            self._post(self._session.status())
        if isinstance(signal, signals.Finished):
            self._own_runs.pop(signal.run_id, None)
        self._post(signal)
