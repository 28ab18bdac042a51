"""A tool call in the transcript: what it does, the question that it raises, and its result."""

import difflib

from rich.segment import Segment
from rich.style import Style
from rich.text import Text

from gsv.cli.chat import questions
from gsv.cli.chat.drawing.items import Item, more_lines
from gsv.cli.chat.drawing.text import Line, clipped, diff_line, hanging, paint, plain
from gsv.cli.chat.tool_calls import Excerpt, ToolCall, left_out
from gsv.protocol.oversight import Approval

_DIFF_LINES = 14


def _parts_of(preview: str) -> tuple[list[str], list[str]]:
    """Returns the words and the diff after them, so that a command's own + or - is not coloured."""
    lines = preview.rstrip("\n").split("\n")
    starts = (at for at in range(len(lines) - 1) if lines[at].startswith("--- ") and lines[at + 1].startswith("+++ "))
    start = next(starts, len(lines))
    return lines[:start], lines[start:]


class Activity(Item):
    def __init__(self, call: ToolCall, *, expands: bool = True) -> None:
        self.call = call
        self.approval: Approval | None = None
        self._expands = expands  # whether a key shows what is left out
        self._is_asking = False

    def ask(self, approval: Approval) -> None:
        self.approval, self._is_asking = approval, True
        self.changed()

    def answered(self) -> None:
        self._is_asking = False
        self.changed()

    def finish(self, result: str, *, failed: bool) -> None:
        self.call.finish(result, failed=failed)
        self.answered()

    def _draw(self, width: int, in_full: bool) -> list[Line]:
        call = self.call
        colour = "yellow" if call.result is None else "red" if call.failed else "green"
        heading = (plain if in_full else clipped)(call.heading(in_full=in_full))
        heading.stylize("bold", 0, len(call.title))
        lines = paint(hanging((Text("● ", colour), heading)), width)
        bar = Segment("│ ", Style.parse("yellow" if self._is_asking else "dim"))
        for text in self._details(in_full):
            lines += [[bar, *line] for line in paint(text, max(1, width - 2))]
        return lines + self.outcome(width, in_full)

    def outcome(self, width: int, in_full: bool = False) -> list[Line]:
        result = (self.call.result or "").rstrip()
        shown = [plain(result, "dim")] if in_full and result else list(map(self._excerpt, self.call.outcome()))
        rows = [(Text("  " if index else "└ ", "dim"), text) for index, text in enumerate(shown)]
        return paint(hanging(*rows), width) if rows else []

    def _excerpt(self, excerpt: Excerpt) -> Text:
        if excerpt.kind == "left out" and self._expands:
            return more_lines(excerpt)
        return plain(excerpt.text, "red") if excerpt.kind == "error" else clipped(excerpt.text, "dim")

    def _details(self, in_full: bool) -> list[Text]:
        if self._is_asking and self.approval:
            return self._question(self.approval)
        diff = [] if self.call.failed else self._diff()
        shown = diff if in_full else diff[:_DIFF_LINES]
        return [*map(diff_line, shown), *([self._excerpt(left_out(len(diff) - len(shown)))] if shown != diff else [])]

    def _question(self, approval: Approval) -> list[Text]:
        words, diff = _parts_of(approval.local_preview or approval.preview)
        shown = [plain(approval.local_question or approval.question, "bold"), *map(plain, words), *map(diff_line, diff)]
        shown.append(plain(approval.why, "dim"))
        if keys := [f"[{each.key}]" for each in questions.choices(approval, self.call.here) if each.remember]:
            shown.append(plain(f"{' or '.join(keys)} lets it {questions.remembered(approval, self.call.here)}", "dim"))
        return shown

    def _diff(self) -> list[str]:
        """The question had the real diff. Without one, the arguments show what was asked for."""
        if self.approval and (diff := _parts_of(self.approval.local_preview or self.approval.preview)[1]):
            return diff[3:] if self.call.replacements() else diff  # the heading names a tool's one file
        return [
            line
            for old, new in self.call.replacements()
            for line in list(difflib.unified_diff(old.splitlines(), new.splitlines(), lineterm=""))[3:]
        ]
