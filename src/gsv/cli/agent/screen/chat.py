"""The state of the chat: what the kernel's news does to it, and what the person's actions ask of the kernel."""

import re
import shlex
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from rich.text import Text

from gsv.base.commands.declare import UsageError
from gsv.base.commands.give import how_to_save
from gsv.base.commands.text import one_line
from gsv.cli.agent.attaching import request_with
from gsv.cli.agent.opening import Opened
from gsv.cli.agent.screen.activity import Activity, diff_line
from gsv.cli.agent.screen.items import Item, Note, Prose, Reply, Said
from gsv.cli.agent.screen.kernel_thread import Failed
from gsv.cli.agent.screen.painting import plain
from gsv.cli.agent.screen.transcript import Transcript
from gsv.cli.agent.settings import failure_of
from gsv.cli.chat.attachments import read_files
from gsv.protocol import apps, oversight, proc, signals
from gsv.protocol.calls import Call
from gsv.protocol.errors import NotFound, SyscallError
from gsv.protocol.oversight import Approval
from gsv.protocol.phrases import WorkingFolder

_HELP = """\
**Enter** sends, also while it works.\\
**Alt-Enter**, or `\\` and Enter, starts a line.\\
**Esc** cancels a request, or leaves.\\
**PgUp**, **PgDn** and the wheel scroll.\\
**Ctrl-O** shows tool output in full.\\
**Up** and **Down** recall messages.\\
**Shift** and the mouse select text.

`/attach FILE` adds a file.\\
`/diff` shows the last turn's edits.\\
`/undo` reverts them.\\
`/exit` leaves."""


class Chat:
    def __init__(self, here: Opened, submit: Callable[[Call[Any]], None]) -> None:
        self.transcript = Transcript()
        self.turn: apps.Turn | None = None
        self.approval: Approval | None = None
        self.finished: signals.Finished | None = None  # this is how the last request ended
        self.doing = ""  # empty while idle
        self.attached: list[proc.Attachment] = []  # they go with the next message
        self.began_at = 0.0
        self._opened, self._here, self._submit = here, WorkingFolder(here.device_id, here.folder), submit
        self._reply: Reply | None = None
        self._calls: list[Activity] = []  # that have no result yet
        self._unconfirmed: list[Said] = []  # sent, but perhaps not yet in history
        self._notices: set[str] = set()
        self._joined: set[str] = set()  # ids of messages whose outcome only repeats their request's

    @property
    def can_continue(self) -> bool:
        return not self.doing and self.turn is not None and 0 < self.turn.max_tools <= self.turn.tools_used

    def send(self, text: str) -> None:
        self._add(said := Said(text))
        self._unconfirmed.append(said)
        self.transcript.follow()
        self._do(self.doing or "Working")
        files, self.attached = self.attached, []
        self._submit(request_with(text, self._opened.pid, files))

    def _attach(self, typed: str) -> None:
        """A terminal quotes the name of a file that is dropped on it, and a person may not."""
        self.transcript.follow()
        try:
            names = [typed] if Path(typed).expanduser().is_file() else shlex.split(typed)
            self.attached += read_files([Path(name).expanduser() for name in names])
        except (OSError, RuntimeError, ValueError, SyscallError, UsageError) as error:
            return self._add(Note(f"Nothing was attached: {error}", "yellow"))
        listed = ", ".join(file.filename for file in self.attached)
        return self._add(Note(f"With your next message: {listed}" if listed else "Name a file, as in /attach a.pdf."))

    def enter(self, text: str) -> None:
        """Takes a message or a command. A path such as /etc/hosts is no command."""
        command = text.strip()
        if command.partition(" ")[0] == "/attach":
            return self._attach(command.partition(" ")[2].strip())
        if not re.fullmatch(r"/[a-z]+", command) or Path(command).exists():
            return self.send(text)
        self.transcript.follow()
        if command == "/help":
            return self._add(Prose(_HELP))
        if command == "/diff":
            return self._submit(oversight.Diff(self._opened.pid))
        if command != "/undo":
            return self._add(Note(f"There is no command {command}. See /help.", "yellow"))
        if self.doing:
            return self._add(Note("A request is under way. Let it finish, or cancel it with Esc.", "yellow"))
        return self._submit(apps.Undo(self._opened.pid))

    def answer(self, decision: Literal["approve", "deny"], *, remember: bool = False) -> None:
        if approval := self.approval:
            self._close_question()
            self._submit(oversight.Answer(approval.request_id, decision, remember=remember))

    def cancel(self) -> None:
        self._close_question()
        self._submit(proc.Abort(self._opened.pid))

    def take(self, news: object) -> None:
        match news:
            case signals.RunSignal():
                self._take_signal(news)
            case Approval():
                self._ask(news)
            case proc.HistoryResult():
                self._restore(news)
            case apps.Turn():
                self.turn = news
            case proc.SendResult():
                del self._unconfirmed[0]
            case proc.AbortResult(aborted=False):
                self.doing = ""
            case oversight.UndoResult():
                self._add(Note("Undone: " + ", ".join(self._here.path(each.path) for each in news.changes), "green"))
            case oversight.DiffResult():
                paths = [each.path for each in news.changes]
                headers = {mark + path: mark + self._here.path(path) for path in paths for mark in ("--- ", "+++ ")}
                lines = [headers.get(line, line) for line in news.diff.splitlines()]
                self._add(Note(Text("\n").join(map(diff_line, lines)) if lines else "No turn has edits to show."))
            case Failed():
                self._take_failure(news)

    def _take_signal(self, signal: signals.RunSignal) -> None:
        match signal:
            case signals.Started():
                self._do(self.doing or "Working")
                if signal.joined:
                    self._joined.add(signal.run_id)
                if signal.reason != "person":
                    self._add(Note("A message came from another process."))
            case signals.Stream(event=signals.Delta(type="text_delta")):
                self._do("Writing")
                self._open_reply().feed(signal.event.delta)
            case signals.Stream():
                self._do("Thinking")
            case signals.Output() if signal.text.strip():
                self._open_reply()
                self._close_reply(signal.text)
            case signals.Retrying():
                self._discard_reply()
                self._do(f"Trying again: {signal.reason}")
            case signals.Progress():
                self._do(signal.label + (f" {signal.done / signal.total:.0%}" if signal.total else ""))
            case signals.Notice() if signal.text not in self._notices:
                self._notices.add(signal.text)
                self._add(Note(signal.text))
            case signals.ToolStarted():
                self._call(signal.call_id, signal.name, signal.args)
                self._do(f"Running {signal.name}")
            case signals.ToolFinished():
                self._finish_call(signal.call_id, signal.name, signal.output, failed=not signal.ok)
                self._do("Working")
            case signals.ApprovalClosed() if self.approval and self.approval.request_id == signal.request_id:
                self._close_question()
            case signals.Finished() if signal.run_id not in self._joined:
                self._finish(signal)

    def _take_failure(self, failed: Failed) -> None:
        said = failed.error.message
        if isinstance(failed.request, apps.GetTurn):  # the process has ended, which has a signal of its own
            return
        if isinstance(failed.request, proc.Send):
            del self._unconfirmed[0]
            self.doing, said = "" if self.doing == "Working" else self.doing, f"{said} Up brings the message back."
            said += " Attach its files again." if failed.request.media else ""
        elif isinstance(failed.request, apps.Undo) and isinstance(failed.error, NotFound):
            said = "No turn has edits left to undo. What commands change is not covered."
        elif isinstance(failed.request, apps.Undo):
            said = said.replace("Add --skip PATH", f"Run `gsv proc undo --pid {self._opened.pid[:13]} --skip PATH`")
        self._add(Note(said, "yellow"))

    def _finish(self, finished: signals.Finished) -> None:
        self._close_reply(None)
        self._close_question()
        while self._calls:
            self._calls.pop().finish("The request ended before this call did.", failed=True)
        if finished.status == "aborted":
            self._add(Note("Cancelled."))
        elif finished.error:
            self._add(Note(failure_of(finished), "red"))
        elif finished.reason != "answered":
            self._add(Note("The answer was cut at ai/max_tokens." if finished.text else "The answer was empty."))
        for file in finished.files:
            self._add(Note(how_to_save(file)))
        self.doing, self.finished = "", finished

    def _restore(self, history: proc.HistoryResult) -> None:
        folder = re.sub(rf"^{re.escape(str(Path.home()))}(?=/|$)", "~", self._opened.folder)
        greeting = Text.assemble(("agent", "bold cyan"), " in ", plain(folder, "bold"), overflow="fold")
        self.transcript.replace([Note(greeting)])
        self._reply, self._calls, self.approval, self.doing = None, [], None, ""
        if history.truncated:
            self._add(Note(f"For earlier messages: gsv proc history --pid {history.pid[:13]}"))
        for message in history.messages:
            self._restore_message(message)
        self.transcript.items += [*map(Note, self._opened.notes), *self._unconfirmed]
        if history.state != "idle" or self._unconfirmed:
            self._do("Working")
        if history.pending_hil:
            self._ask(history.pending_hil)

    def _restore_message(self, message: proc.HistoryMessage) -> None:
        if message.role == "toolResult":
            self._finish_call(message.call_id or "", message.tool_name or "", message.content, failed=message.is_error)
        elif message.role == "system" or message.sender:
            self._add(Note(one_line(message.content.removeprefix("[Process Event]:").partition("```")[0], 200)))
        elif message.content.strip():
            self._add(Said(message.content) if message.role == "user" else Prose(message.content))
        for file in message.files if message.role != "user" else ():
            self._add(Note(how_to_save(file)))
        for call in message.tool_calls or ():
            self._call(call.call_id, call.name, call.args)

    def _add(self, item: Item) -> None:
        self.transcript.items.append(item)

    def _do(self, what: str) -> None:
        if not self.doing:
            self.began_at = time.monotonic()
        self.doing = what

    def _open_reply(self) -> Reply:
        if self._reply is None:
            self._reply = Reply()
            self._add(self._reply)
        return self._reply

    def _close_reply(self, whole: str | None) -> None:
        if self._reply:
            self._reply.complete(whole)
        self._reply = None

    def _discard_reply(self) -> None:
        if self._reply:
            self.transcript.items.remove(self._reply)
        self._reply = None

    def _call(self, call_id: str, name: str, args: dict[str, Any]) -> Activity:
        """A call begins again after its approval."""
        self._discard_reply()  # it held only white space
        if (call := next((each for each in self._calls if each.call_id == call_id), None)) is None:
            self._calls.append(call := Activity(self._here, call_id, name, args))
            self._add(call)
        return call

    def _finish_call(self, call_id: str, name: str, result: str, *, failed: bool) -> None:
        self._calls.remove(call := self._call(call_id, name, {}))
        call.finish(result, failed=failed)

    def _ask(self, approval: Approval) -> None:
        self.approval = approval
        (call := self._call(approval.call_id, approval.tool_name, approval.args)).ask(approval)
        self.transcript.show_from(call)
        self._do("Waiting for you")

    def _close_question(self) -> None:
        if self.approval:
            self.approval, self.doing = None, "Working"
            self.transcript.follow()
            for call in self._calls:
                call.answered()
