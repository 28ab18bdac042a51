"""A tool call in the transcript: what it does, the question that it raises, and its result."""

import difflib
from typing import Any

import msgspec
from rich.text import Text

from gsv.base.commands.grants import describe_scope
from gsv.base.commands.text import one_line
from gsv.cli.agent.screen.items import Item, more_lines
from gsv.cli.agent.screen.painting import Line, clipped, hanging, paint, plain
from gsv.protocol.apps import refusal_in
from gsv.protocol.fs import NATIVE_TARGET
from gsv.protocol.oversight import Approval, GrantScope
from gsv.protocol.phrases import FILE_VERBS, RUNTIME_NOTE, WorkingFolder

_OUTPUT_LINES, _DIFF_LINES = 5, 14
_SUBJECT_CHARS = 300
_COMMANDS = ("Shell", "script_run")
_DIFF_STYLES = {"+++": "bold", "---": "bold", "+": "green", "-": "red", "@@": "cyan"}


def _allowed_by(scope: GrantScope, here: WorkingFolder) -> str:
    if scope.target != here.device_id:
        return describe_scope(scope)
    if scope.kind == "folder":
        above, _, name = scope.value.rpartition("/")
        files = {"**": "this folder's files", "*": f"the files in {here.path(above)}/"}
        what = f"{files[name]}, but not hidden or secret ones" if name in files else here.path(scope.value)
        return f"{FILE_VERBS.get(scope.syscall, scope.syscall)} {what}"
    return f"run {one_line(scope.value, 60)}"


def diff_line(line: str) -> Text:
    return plain(line, next((style for start, style in _DIFF_STYLES.items() if line.startswith(start)), ""))


class Activity(Item):
    def __init__(self, here: WorkingFolder, call_id: str, name: str, args: dict[str, Any]) -> None:
        self.call_id, self.name = call_id, name
        self.is_open = True
        self._here, self._args = here, args
        self._approval: Approval | None = None
        self._is_asking = self._failed = False
        self._result = ""

    def ask(self, approval: Approval) -> None:
        self._approval, self._is_asking = approval, True
        self.changed()

    def answered(self) -> None:
        self._is_asking = False
        self.changed()

    def finish(self, result: str, *, failed: bool) -> None:
        self.is_open, self._failed = False, failed
        refusal = refusal_in(result) if failed else None
        self._result = str(refusal["error"]) if refusal else result.partition(RUNTIME_NOTE)[0]
        self.answered()

    def _draw(self, width: int, in_full: bool) -> list[Line]:
        colour = "yellow" if self.is_open else "red" if self._failed else "green"
        heading = (plain if in_full else clipped)(f"{self.name} {self._subject(in_full)}")
        heading.stylize("bold", 0, len(self.name))
        lines = paint(hanging((Text("● ", colour), heading)), width)
        bar = "fg:ansiyellow" if self._is_asking else "dim"
        for text in self._details(in_full or self._is_asking):
            lines += [[(bar, "│ "), *line] for line in paint(text, max(1, width - 2))]
        if outcome := self._outcome(in_full):
            marks = ["└ ", *["  "] * (len(outcome) - 1)]
            lines += paint(hanging(*zip((Text(mark, "dim") for mark in marks), outcome, strict=True)), width)
        return lines

    def _subject(self, in_full: bool) -> str:
        args = self._args
        if args.get("sessionId"):
            return f"(input) {one_line(str(args['input']), _SUBJECT_CHARS)}" if args.get("input") else "(waiting)"
        words = [str(args[key]) for key in ("language", "input", "source", "query", "name") if args.get(key)]
        words += [self._here.path(str(args["path"]))] if args.get("path") else []
        if (target := args.get("target")) and target != self._here.device_id:
            words.insert(0, f"on {target}:")
        subject = " ".join(words) or (msgspec.json.encode(args).decode() if args else "")
        return subject if in_full else one_line(subject, _SUBJECT_CHARS)

    def _details(self, in_full: bool) -> list[Text]:
        if self._is_asking and self._approval:
            return self._question(self._approval)
        diff = self._diff()
        shown = diff if in_full else diff[:_DIFF_LINES]
        return [*map(diff_line, shown), *([more_lines(len(diff) - len(shown))] if shown != diff else [])]

    def _question(self, approval: Approval) -> list[Text]:
        question, preview = approval.local_question or approval.question, approval.local_preview or approval.preview
        if self.name in _COMMANDS and self._args.get("target") != NATIVE_TARGET:
            shown = [plain(preview)]
        else:
            shown = list(map(diff_line, preview.split("\n")))
        shown = [plain(question, "bold"), *shown, plain(approval.why, "dim")]
        if approval.remembers:
            allowed = "; ".join(_allowed_by(scope, self._here) for scope in approval.remembers)
            shown.append(plain(f"[c] lets it {allowed}", "dim"))
        return shown

    def _diff(self) -> list[str]:
        if self.name not in ("Edit", "Write") or self._failed:
            return []
        if self._approval:
            lines = self._approval.preview.split("\n")
            return next((lines[at + 1 :] for at, line in enumerate(lines) if line.startswith("@@")), [])
        old, new = (str(self._args.get(key, "")).splitlines() for key in ("oldString", "newString"))
        if self.name == "Write":
            return [f"+{line}" for line in str(self._args.get("content", "")).splitlines()]
        return list(difflib.unified_diff(old, new, lineterm=""))[3:]

    def _outcome(self, in_full: bool) -> list[Text]:
        lines = self._result.rstrip().splitlines()
        if in_full or not lines:
            return [plain("\n".join(lines), "dim")] if lines else []
        if self.name in _COMMANDS:
            hidden = len(lines) - _OUTPUT_LINES
            ending = [clipped(line, "dim") for line in lines[-_OUTPUT_LINES:]]
            if self._failed:
                ending[-1] = plain(one_line(lines[-1], _SUBJECT_CHARS), "red")
            return [more_lines(hidden), *ending] if hidden > 0 else ending
        if self._failed:
            return [plain(one_line(self._result, _SUBJECT_CHARS), "red")]
        if self.name == "Read":
            return [Text("1 line" if len(lines) == 1 else f"{len(lines)} lines", "dim")]
        if self.name != "Search":
            return []
        return [clipped(lines[0], "dim"), more_lines(len(lines) - 1)] if lines[1:] else [clipped(lines[0], "dim")]
