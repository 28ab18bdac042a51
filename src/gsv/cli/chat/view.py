from abc import ABC, abstractmethod
from typing import Literal

import msgspec

from gsv.base.commands.give import how_to_save
from gsv.base.commands.text import one_line
from gsv.protocol import signals
from gsv.protocol.notices import NoticeInfo

Tone = Literal["tool", "quiet", "warning"]

_LINE_CHARS = 200
_NOTICE_CHARS = 400


def notice_line(notice: NoticeInfo) -> str:
    text = one_line(notice.text)
    more = f" (see `gsv inbox read {notice.id}`)" if len(text) > _NOTICE_CHARS or notice.files else ""
    return f"[inbox] {one_line(notice.title, _LINE_CHARS)}: {one_line(text, _NOTICE_CHARS)}{more}"


def _call_summary(call: signals.ToolStarted) -> str:
    subject = " ".join(str(call.args[key]) for key in ("input", "query", "path") if key in call.args)
    if not subject and call.args:
        subject = msgspec.json.encode(call.args).decode()
    target = call.args.get("target", "gsv")
    return f"{call.name}{'' if target == 'gsv' else f' on {target}'} {subject}"


class View(ABC):
    @abstractmethod
    def line(self, text: str, tone: Tone) -> None:
        """Shows a line of activity."""

    @abstractmethod
    def reply(self, text: str) -> None:
        """Shows the whole of one model reply."""

    @abstractmethod
    def progress(self, progress: signals.Progress) -> None: ...

    @abstractmethod
    def answer(self, finished: signals.Finished) -> None: ...

    def show(self, signal: signals.Signal) -> None:
        match signal:
            case signals.Output():
                self.reply(signal.text)
            case signals.ToolStarted():
                self.line(f"● {one_line(_call_summary(signal), _LINE_CHARS)}", "tool")
            case signals.ToolFinished(ok=False):
                self.line(f"  └ {one_line(signal.error or signal.output, _LINE_CHARS)}", "warning")
            case signals.Progress():
                self.progress(signal)
            case signals.Notice():
                self.line(signal.text, "quiet")
            case signals.NoticePosted():
                self.line(notice_line(signal.notice), "warning")
            case signals.Retrying():
                self.line(f"Trying again: {signal.reason}", "warning")
            case signals.ApprovalClosed():
                self.line(f"The request was {signal.outcome}.", "quiet")
            case signals.Finished():
                self.answer(signal)
                for file in signal.files:
                    self.line(how_to_save(file), "quiet")

    def tick(self) -> None:  # noqa: B027
        """This is called often while the run goes on."""

    def pause(self) -> None:  # noqa: B027
        """Leave the terminal free for a question, or for good."""
