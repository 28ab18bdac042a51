"""What has happened on this node since it started. Counting costs so little that it is always on."""

from bisect import bisect_left
from collections import Counter, defaultdict
from typing import get_args

from gsv.kernel.audit import outcome_word
from gsv.kernel.events import Announce, Events
from gsv.kernel.measures import ModelCalled, Spent, SyscallEnded
from gsv.models.errors import ErrorKind
from gsv.protocol.signals import ApprovalClosed, Finished, NoticePosted, Retrying, ToolFinished

QUICK_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
SLOW_SECONDS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80, 180, 600)
_REASONS = {
    *get_args(ErrorKind),
    "answered",
    "empty",
    "max_tokens",
    "max_tools",
    "budget",
    "internal",
    "script",
    "exit",
}
_REASONS |= {"abort", "reset", "kill"}


class Durations:
    def __init__(self, bounds: tuple[float, ...]) -> None:
        self.bounds = bounds
        self.counts = [0] * (len(bounds) + 1)  # the last is for what passes every bound
        self.sum = 0.0

    def add(self, seconds: float) -> None:
        self.counts[bisect_left(self.bounds, seconds)] += 1
        self.sum += seconds


def known_reason(reason: str) -> str:
    """A label must come from a fixed set, whatever an error's details say."""
    return reason if reason in _REASONS else "other"


class Tally:
    """Each counter is keyed by its labels' values."""

    def __init__(self, events: Events) -> None:
        self.runs: Counter[tuple[str, ...]] = Counter()
        self.tool_calls: Counter[tuple[str, ...]] = Counter()
        self.model_calls: Counter[tuple[str, ...]] = Counter()
        self.tokens: Counter[tuple[str, ...]] = Counter()
        self.syscalls: Counter[tuple[str, ...]] = Counter()
        self.approvals: Counter[tuple[str, ...]] = Counter()
        self.notices: Counter[tuple[str, ...]] = Counter()
        self.model_retries = self.nano_usd = 0
        self.model_times: dict[tuple[str, ...], Durations] = defaultdict(lambda: Durations(SLOW_SECONDS))
        self.commit_times, self.loop_lags = Durations(QUICK_SECONDS), Durations(QUICK_SECONDS)
        events.subscribe_local(Announce, self._on_signal)
        events.subscribe_local(SyscallEnded, self._on_syscall)
        events.subscribe_local(ModelCalled, self._on_model_call)
        events.subscribe_local(Spent, self._on_spending)

    def _on_signal(self, event: Announce) -> None:
        match signal := event.signal:
            case ToolFinished():
                self.tool_calls[signal.syscall or "unknown", "ok" if signal.ok else "failed"] += 1
            case Finished():
                self.runs[signal.status, known_reason(signal.reason)] += 1
            case Retrying():
                self.model_retries += 1
            case ApprovalClosed():
                self.approvals[signal.outcome,] += 1
            case NoticePosted():
                self.notices[signal.notice.kind,] += 1

    def _on_syscall(self, event: SyscallEnded) -> None:
        self.syscalls[event.syscall, outcome_word(event.outcome)] += 1

    def _on_model_call(self, event: ModelCalled) -> None:
        self.model_calls[event.provider, event.outcome] += 1
        self.model_times[event.provider,].add(event.seconds)

    def _on_spending(self, event: Spent) -> None:
        usage, tokens = event.usage, self.tokens
        tokens["input",] += usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens
        tokens["cache_read",] += usage.cache_read_tokens
        tokens["cache_write",] += usage.cache_write_tokens
        tokens["output",] += usage.output_tokens
        self.nano_usd += event.nano_usd
