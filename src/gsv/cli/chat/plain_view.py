"""A run without a terminal: the answer on standard output, and plain lines of activity on standard error."""

import time

from gsv.base.commands.approvals import describe_approval
from gsv.base.commands.invocation import Invocation
from gsv.cli.chat.tool_calls import IN_THE_KERNEL, ToolCall
from gsv.cli.chat.view import Tone, View
from gsv.protocol.oversight import Approval
from gsv.protocol.phrases import WorkingFolder
from gsv.protocol.signals import Finished, Progress

_PROGRESS_EVERY_S = 5
_LINE_CHARS = 300


class PlainView(View):
    def __init__(self, invocation: Invocation, here: WorkingFolder = IN_THE_KERNEL) -> None:
        super().__init__(here)
        self._invocation = invocation
        self._reply = ""  # held until we know whether it is the answer or a remark on the way
        self._progress_label = ""
        self._progress_due = 0.0

    def _flush_remark(self) -> None:
        if self._reply.strip():
            self._invocation.note(self._reply.strip())
        self._reply = ""

    def line(self, text: str, tone: Tone) -> None:
        self._invocation.note(text)

    def call_began(self, call: ToolCall) -> None:
        self._flush_remark()
        self._invocation.note(f"● {call.heading()}")

    def call_ended(self, call: ToolCall) -> None:
        for index, excerpt in enumerate(call.outcome()):
            self._invocation.note(f"  {' ' if index else '└'} {excerpt.text[:_LINE_CHARS]}")

    def question(self, approval: Approval, pid: str) -> None:
        self._invocation.note(f"\n{describe_approval(approval)}")

    def reply(self, text: str) -> None:
        self._flush_remark()
        self._reply = text

    def progress(self, progress: Progress) -> None:
        now = time.monotonic()
        if progress.label != self._progress_label or now >= self._progress_due or progress.done == progress.total:
            self._progress_label, self._progress_due = progress.label, now + _PROGRESS_EVERY_S
            share = f": {progress.done / progress.total:.0%}" if progress.total else ""
            self._invocation.note(progress.label + share)

    def answer(self, finished: Finished) -> None:
        if self._reply != finished.text:
            self._flush_remark()
        self._reply = ""
        self._invocation.report(finished, finished.text.removesuffix("\n"))
