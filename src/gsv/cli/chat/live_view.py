"""A run on a terminal: streamed Markdown above one line of status."""

import time

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.segment import SegmentLines
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from gsv.base.commands.text import harmless, one_line
from gsv.cli.chat.drawing.activity import Activity
from gsv.cli.chat.drawing.items import Note
from gsv.cli.chat.drawing.markdown import Blocks, draw
from gsv.cli.chat.drawing.text import THEME, Line
from gsv.cli.chat.tool_calls import ToolCall
from gsv.cli.chat.view import Tone, View
from gsv.protocol import signals
from gsv.protocol.oversight import Approval

_STYLES = {"quiet": "dim", "warning": "yellow"}
_FRAME_S = 0.08


class LiveView(View):
    def __init__(self) -> None:
        super().__init__()
        self._console = Console(markup=False, emoji=False, highlight=False, theme=THEME)
        self._live = Live(
            console=self._console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
        )
        self._spinner = Spinner("dots", style="cyan")
        self._status = "Working"
        self._progress: signals.Progress | None = None
        self._blocks = Blocks()
        self._activity: Activity | None = None  # it is printed once it has a result, or asks
        self._last_reply = ""
        self._has_drawn = False
        self._next_frame = 0.0

    def show(self, signal: signals.Signal) -> None:
        self._progress = None
        match signal:
            case signals.Stream(event=signals.Delta(type="text_delta", delta=delta)):
                self._status = "Writing"
                for block in self._blocks.feed(delta):
                    self._prose(block)
            case signals.Stream():
                self._status = "Thinking"
            case signals.Retrying():
                self._blocks = Blocks()
            case signals.ToolStarted():
                self._status = f"Running {signal.name}"
            case signals.ToolFinished():
                self._status = "Working"
        super().show(signal)

    def line(self, text: str, tone: Tone) -> None:
        self._print(Note(text, _STYLES[tone]).lines(self._console.width, False))

    def call_began(self, call: ToolCall) -> None:
        self._activity = Activity(call, expands=False)

    def call_ended(self, call: ToolCall) -> None:
        shown, self._activity, width = self._activity, None, self._console.width
        if shown:
            shown.changed()
            self._print(shown.lines(width, False))
        else:
            self._print(Activity(call, expands=False).outcome(width))

    def question(self, approval: Approval, pid: str) -> None:
        if approval.pid == pid and self._call and self._call.call_id == approval.call_id:
            call, self._activity = self._call, None
        else:
            call = ToolCall.asked_by(approval, self.here, pid)
        (shown := Activity(call, expands=False)).ask(approval)
        self._print(shown.lines(self._console.width, False))

    def reply(self, text: str) -> None:
        rest, self._blocks, self._last_reply = self._blocks.remainder(text), Blocks(), text
        self._status = "Working"
        self._prose(rest)

    def progress(self, progress: signals.Progress) -> None:
        self._progress = progress

    def answer(self, finished: signals.Finished) -> None:
        if finished.text.strip() and finished.text.strip() != self._last_reply.strip():
            self.reply(finished.text)

    def tick(self) -> None:
        if time.monotonic() >= self._next_frame:
            self._live.start()
            self._live.update(self._frame(), refresh=True)
            self._next_frame = time.monotonic() + _FRAME_S

    def pause(self) -> None:
        self._live.update(Group())
        self._live.stop()
        tail, self._blocks = self._blocks.tail(), Blocks()
        self._prose(tail)  # what an aborted reply had said

    def _prose(self, source: str) -> None:
        if lines := draw(self._console, source):
            self._print([[], *lines])

    def _print(self, lines: list[Line]) -> None:
        """A blank line that parts them from what came before is left out at the very beginning."""
        self._live.update(self._status_line())  # the tail on screen is stale, and costly to draw again
        self._console.print(SegmentLines(lines if self._has_drawn else lines[1:], new_lines=True))
        self._has_drawn = True

    def _frame(self) -> RenderableType:
        height = max(1, self._console.height - 3)
        lines = draw(self._console, self._blocks.tail(height, height * self._console.width))[-height:]
        if self._activity:
            lines = self._activity.lines(self._console.width, False)[1:2]
        gap = [""] if lines and self._has_drawn else []
        return Group(*gap, SegmentLines(lines, new_lines=True), self._status_line())

    def _status_line(self) -> RenderableType:
        progress = self._progress
        label = Text(harmless(one_line(progress.label if progress else self._status)), "dim", overflow="ellipsis")
        label.truncate(max(1, self._console.width - (28 if progress and progress.total else 3)))
        cells: list[RenderableType] = [self._spinner, label]
        if progress and progress.total:
            cells += [ProgressBar(progress.total, progress.done, width=20), f"{progress.done / progress.total:.0%}"]
        row = Table.grid(padding=(0, 1))
        row.add_row(*cells)
        return row
