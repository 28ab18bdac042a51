from contextlib import suppress

from gsv.cli.chat.attachments import Attachments
from gsv.cli.chat.follow import follow
from gsv.cli.chat.inbox import Inbox, RunWithNotices
from gsv.cli.chat.view import notice_line
from gsv.cli.host import Host
from gsv.cli.prompts import ask_until, line_editor
from gsv.client import ConnectionLost, Run
from gsv.client.errors import Unreachable
from gsv.protocol import proc
from gsv.protocol.errors import SyscallError
from gsv.protocol.notices import NoticeInfo
from gsv.protocol.signals import NoticePosted, Started

_GOODBYES = ("/exit", "/quit", "exit", "quit")


class Conversation:
    def __init__(self, host: Host, pid: str | None, name: str, attached: Attachments, *, aloud: bool) -> None:
        self._host = host
        self._client = host.client
        self._process = self._client.call(proc.Watch(pid=pid))
        self._watching_on = self._client.connection_id
        self._inbox = Inbox(self._client)
        self._may_have_missed = False
        self._name = name
        self._attached = attached  # they go with the first message
        self._aloud = aloud
        self._own_run_id = ""
        self._editor = line_editor(host, "chat")

    def hold(self) -> None:
        process = self._process
        self._host.note(f"Talking to {process.run_as} ({process.pid}).")
        if unread := self._inbox.unread_at_start:
            self._host.note(f"Your inbox has {unread} unread. See `gsv inbox read`.")
        self._host.note("Ctrl-C stops an answer. Ctrl-D leaves.\n")
        if waiting := self._client.call(proc.History(pid=process.pid, limit=1)).pending_hil:
            run = self._run(waiting.run_id, waiting.conversation_id)
            run.catch_up()
            self._take_turn(run)
        draft = ""
        while True:
            try:
                turn = ask_until(self._editor, "> ", self._news, draft=draft)
            except KeyboardInterrupt:
                draft = ""
                continue
            except EOFError:
                return
            draft = "" if isinstance(turn, str) else self._editor.default_buffer.text
            if isinstance(turn, str) and turn.strip() in _GOODBYES:
                return
            if isinstance(turn, list):
                self._host.note("\n".join(map(notice_line, turn)) + "\n")
            elif isinstance(turn, Run) or turn.strip():
                self._take_turn(turn)

    def _take_turn(self, turn: str | Run) -> None:
        try:
            follow(self._host, self._send(turn) if isinstance(turn, str) else turn, aloud=self._aloud)
        except KeyboardInterrupt:
            pass  # it ended the run, not the conversation
        except SyscallError as error:
            self._host.note(f"gsv: {error}")
        self._may_have_missed = True
        self._host.note("")

    def _send(self, message: str) -> Run:
        attached, self._attached = self._attached, Attachments()
        run = self._client.send(
            attached.added_to(message), self._process.pid, conversation=self._name, media=attached.files
        )
        self._own_run_id = run.run_id
        return self._run(run.run_id, self._name, queued=run.queued)

    def _run(self, run_id: str, conversation: str, *, queued: bool = False) -> Run:
        return RunWithNotices(self._inbox, self._client, self._process.pid, run_id, conversation, queued=queued)

    def _news(self) -> Run | list[NoticeInfo] | None:
        """Finds new notices, or a run begun elsewhere, such as the one in which the agent reads a child's reply."""
        here = (self._process.pid, self._name, None)
        try:
            if self._watching_on != self._client.connection_id:
                self._watching_on, self._may_have_missed = self._client.connection_id, True
                self._client.call(proc.Watch(pid=self._process.pid))
            while signal := self._client.next_signal(0):
                if isinstance(signal, NoticePosted) and self._inbox.take(signal.notice):
                    return [signal.notice]
                if not isinstance(signal, Started) or signal.run_id == self._own_run_id:  # ours was just aborted
                    continue
                if (signal.pid, signal.conversation_id, signal.joined) == here:
                    return self._run(signal.run_id, self._name)
            if self._may_have_missed:
                self._may_have_missed = False
                return self._inbox.missed() or None
        except ConnectionLost:
            if self._client.target.url is None and self._client.target.home.running_kernel():
                with suppress(Unreachable, ConnectionLost):  # it is stopping, or not yet listening
                    self._client.call(proc.Watch(pid=self._process.pid))
        return None
