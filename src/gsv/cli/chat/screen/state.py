"""The state of the chat: what the kernel's news does to it, and what the person's actions ask of the kernel."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any, NamedTuple, TypeVar

from rich.text import Text

from gsv.base.commands.give import how_to_save
from gsv.cli.chat import commands, questions
from gsv.cli.chat.aloud import say_aloud
from gsv.cli.chat.drawing.activity import Activity
from gsv.cli.chat.drawing.items import Item, Note, Prose, Reply, Said
from gsv.cli.chat.drawing.text import diff_line, plain
from gsv.cli.chat.feed import Feed, Idle, Questions, Recovered
from gsv.cli.chat.screen.transcript import Transcript
from gsv.cli.chat.session import Session, Shown, Status
from gsv.cli.chat.tool_calls import ToolCall
from gsv.cli.chat.wording import ending_of, event_line
from gsv.protocol import proc, signals
from gsv.protocol.errors import Invalid
from gsv.protocol.oversight import Approval

T = TypeVar("T")

_STYLES = {"note": "dim", "done": "green", "warning": "yellow", "output": ""}
_KEYS = {
    "Enter": "Send, also while it works",
    "Alt-Enter": "Start a line; so does \\ and Enter",
    "Esc": "Cancel the request, or leave",
    "Tab": "Complete a command or a file",
    "Shift-Tab": "Switch the tool policy",
    "Up, Down": "Recall messages",
    "PgUp, PgDn": "Scroll; so does the wheel",
    "Ctrl-O": "Show tool output in full",
    "Shift + mouse": "Select text",
}


class _Settled(NamedTuple):
    """The feed's thread has done a job, and the screen's thread goes on from there."""

    go_on: Callable[[], None]


class Chat:
    def __init__(self, session: Session, post: Callable[[object], None]) -> None:
        self.session, self.feed, self._post = session, Feed(session, post), post
        self.transcript = Transcript()
        self.status = Status()
        self.approval: Approval | None = None
        self.finished: signals.Finished | None = None  # this is how the last request ended
        self.began_at = 0.0
        self._request = self._command = ""  # what each is doing, while there is one
        self._reply: Reply | None = None
        self._calls: list[Activity] = []  # that have no result yet
        self._asking: Activity | None = None
        self._waiting: list[Approval] = []
        self._answered: set[str] = set()
        self._unconfirmed: list[Said] = []  # sent, but perhaps not yet in history
        self._was_restored = False
        self._joined: set[str] = set()  # ids of messages whose outcome only repeats their request's

    @property
    def doing(self) -> str:
        """It is empty while the chat is idle."""
        return "Waiting for you" if self.approval else self._command or self._request

    @property
    def has_request(self) -> bool:
        return bool(self._request)

    @property
    def can_continue(self) -> bool:
        return not self.doing and self.status.spent_tools > 0

    @property
    def choices(self) -> list[questions.Choice]:
        return questions.choices(self.approval, self.session.here) if self.approval else []

    def send(self, text: str) -> None:
        def settle(sent: Future[str]) -> None:
            self._unconfirmed.remove(said)
            if error := sent.exception():
                self._request = self._request if was_busy else ""
                self._show(Shown(f"{error} Up brings the message back.", "warning"))

        was_busy = bool(self._request)
        self._add(said := Said(text))
        self._unconfirmed.append(said)
        self.transcript.follow()
        self._do(self._request or "Working")
        self._when_done(self.feed.send(text), settle)
        if self.approval and self._is_own(self.approval):  # the message says what to do instead
            self.answer(questions.DENY)

    def enter(self, text: str) -> None:
        self.transcript.follow()
        try:
            found = commands.typed_in(self.session, text)
        except Invalid as error:
            return self._show(Shown(error.message, "warning"))
        if found is None:
            return self.send(text)
        command, argument = found
        if command.doing and self.doing:
            return self._show(Shown("A request is under way. Let it finish, or cancel it with Esc.", "warning"))
        self._add(Said(text))
        if command is commands.COMMANDS["help"]:
            keys = {key: does for key, does in _KEYS.items() if key != "Shift-Tab" or self.session.presets}
            self._show(command.run(self.session, argument))
            return self._show(Shown(commands.aligned(keys), "output"))
        return self._submit(partial(command.run, self.session, argument), command.doing)

    def switch_preset(self) -> None:
        presets, now = self.session.presets, self.status.preset
        following = presets[(presets.index(now) + 1) % len(presets)] if now in presets else presets[0]
        self.status = self.status._replace(preset=following)  # at once, so that a second press goes on from it
        self._submit(partial(self.session.set_preset, following))

    def answer(self, choice: questions.Choice) -> None:
        if approval := self.approval:
            self._answered.add(approval.request_id)
            self._submit(partial(self.session.client.call, choice.to(approval)))
            if self._asking and not self._is_own(approval):  # its result goes to another transcript
                self._asking.finish(choice.told, failed=choice.decision == "deny")
            self._ask_next()

    def cancel(self) -> None:
        if self._command:
            return self.session.interrupted.set()
        if self.approval and self._is_own(self.approval):
            self._answered.add(self.approval.request_id)
            self._ask_next()
        elif self.approval:
            self.answer(questions.DENY)
        return self._submit(lambda: self.session.abort() or self._post(Idle()))

    def _when_done(self, future: Future[T], settle: Callable[[Future[T]], None]) -> None:
        future.add_done_callback(lambda done: self._post(_Settled(partial(settle, done))))

    def _submit(self, work: Callable[[], object], doing: str = "") -> None:
        def settle(done: Future[object]) -> None:
            self._command = "" if doing else self._command
            if error := done.exception():
                self._answered.clear()  # an answer that failed leaves its question open
                self._show(Shown(str(error), "warning"))
            elif isinstance(shown := done.result(), Shown):
                self._show(shown)

        if doing:
            self._command, self.began_at = doing, time.monotonic()
            self.session.interrupted.clear()
        self._when_done(self.feed.submit(work), settle)

    def take(self, news: object) -> None:
        match news:
            case signals.RunSignal():
                self._take_signal(news)
            case Questions():
                self._waiting = news.approvals
                self._ask_next()
            case proc.HistoryResult():
                self._restore(news)
            case proc.HistoryMessage():
                self._restore_message(news)
            case Status():
                self.status = news
            case Shown():
                self._show(news)
            case Recovered():
                self.finished = news.finished
            case Idle() if not self._unconfirmed:
                self._request = ""
            case _Settled():
                news.go_on()

    def _take_signal(self, signal: signals.RunSignal) -> None:
        match signal:
            case signals.Started():
                self._do(self._request or "Working")
                if signal.joined:
                    self._joined.add(signal.run_id)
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
            case signals.Notice():
                self._add(Note(signal.text))
            case signals.ToolStarted():
                self._call(signal.call_id, signal.name, signal.args)
                self._do(f"Running {signal.name}")
            case signals.ToolFinished():
                self._finish_call(signal.call_id, signal.name, signal.output, failed=not signal.ok)
                self._do("Working")
            case signals.Finished() if signal.run_id not in self._joined:
                self._finish(signal)

    def _finish(self, finished: signals.Finished) -> None:
        self._close_reply(None)
        while self._calls:
            self._calls.pop().finish("The request ended before this call did.", failed=True)
        if finished.status == "error":
            self._add(Note(self.session.failure_of(finished), "red"))
        elif ending := ending_of(finished):
            self._add(Note(ending))
        for file in finished.files:
            self._add(Note(how_to_save(file)))
        self._request, self.finished = "", finished
        if self.session.aloud and finished.status == "ok":
            self._submit(partial(say_aloud, self.session.host, finished.text))

    def _restore(self, history: proc.HistoryResult) -> None:
        name, rest = self.session.greeting
        kept = self._unconfirmed if self._was_restored else self.transcript.items  # a quick person got ahead of it
        self._was_restored = True
        self.transcript.replace([Note(Text.assemble((name, "bold cyan"), " ", plain(rest), overflow="fold"))])
        self._reply, self._calls, self._request = None, [], ""
        self.approval, self._asking, self._answered = None, None, set()
        if history.truncated:
            self._add(Note(f"For earlier messages: gsv proc history --pid {history.pid[:13]}"))
        for message in history.messages:
            self._restore_message(message)
        self.transcript.items += [*map(Note, self.session.notes), *kept]
        if history.state != "idle" or self._unconfirmed:
            self._do("Working")

    def _restore_message(self, message: proc.HistoryMessage) -> None:
        if message.role == "toolResult":
            self._finish_call(message.call_id or "", message.tool_name or "", message.content, failed=message.is_error)
        elif line := event_line(message):
            self._add(Note(line))
        elif message.content.strip():
            self._add(Said(message.content) if message.role == "user" else Prose(message.content))
        for file in message.files if message.role != "user" else ():
            self._add(Note(how_to_save(file)))
        for call in message.tool_calls or ():
            self._call(call.call_id, call.name, call.args)

    def _add(self, item: Item) -> None:
        self.transcript.items.append(item)

    def _show(self, shown: Shown) -> None:
        if shown.kind == "diff":
            self._add(Note(Text("\n").join(map(diff_line, shown.text.split("\n")))))
        else:
            self._add(Note(shown.text, _STYLES[shown.kind]))
        if shown.footnote:
            self._add(Note(shown.footnote))

    def _do(self, what: str) -> None:
        if not self._request:
            self.began_at = time.monotonic()
        self._request = what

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
        if (shown := next((each for each in self._calls if each.call.call_id == call_id), None)) is None:
            self._calls.append(shown := Activity(ToolCall(self.session.here, call_id, name, args)))
            self._add(shown)
        return shown

    def _finish_call(self, call_id: str, name: str, result: str, *, failed: bool) -> None:
        self._calls.remove(shown := self._call(call_id, name, {}))
        shown.finish(result, failed=failed)

    def _is_own(self, approval: Approval) -> bool:
        return (approval.pid, approval.conversation_id) == (self.session.pid, self.session.conversation)

    def _ask_next(self) -> None:
        """One question is on the screen at a time, and it stays until it is settled."""
        waiting = [each for each in self._waiting if each.request_id not in self._answered]
        if self.approval in waiting:
            return
        if self._asking:
            self._asking.answered()
            self.transcript.follow()
        self.approval, self._asking = next(iter(waiting), None), None
        if (approval := self.approval) is None:
            return
        if self._is_own(approval):
            self._asking = self._call(approval.call_id, approval.tool_name, approval.args)
        else:
            self._asking = Activity(ToolCall.asked_by(approval, self.session.here, self.session.pid))
            self._add(self._asking)
        self._asking.ask(approval)
        self.transcript.show_from(self._asking)
