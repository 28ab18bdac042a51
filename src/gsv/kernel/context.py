"""What a syscall handler works with."""

from gsv.kernel.approval import grants, marks
from gsv.kernel.approval.actions import Action
from gsv.kernel.approval.judge import ApprovalNeeded, Denied, Judged, judge
from gsv.kernel.caller import Caller
from gsv.kernel.store.transaction import Tx
from gsv.protocol.oversight import Grant


class Context:
    """A transaction, the caller, and the actions that the call has declared so far."""

    __slots__ = ("_grants", "caller", "judged", "outside", "tx")

    def __init__(self, tx: Tx, caller: Caller, judged: list[Judged] | None = None) -> None:
        self.tx, self.caller = tx, caller
        self.judged = [] if judged is None else judged
        self.outside: str | None = None  # the outside content that this call gives its caller
        self._grants: list[Grant] | None = None

    def mark(self) -> str | None:
        """Names the outside content that the caller's run has read, if it has read any."""
        return marks.of_caller(self.tx, self.caller) or self.outside

    def note_outside(self, source: str | None) -> None:
        self.outside = self.outside or source

    def note_history(self, pid: str) -> None:
        """The call shows what a process has said or read, so the caller takes on that process's mark."""
        if self.caller.process and not self.outside:
            self.outside = marks.of_history(self.tx, pid)

    def judge(self, action: Action) -> Judged:
        return judge(self.caller, action, self._standing_grants)

    def declare(self, action: Action) -> None:
        """A denial raises at once. A question waits: the gate rolls the call back and asks them all together."""
        judged = self.judge(action)
        self.judged.append(judged)
        self.note_outside(action.source or None)
        if action.tags >= {"remote", "network"} and "sandboxed" not in action.tags:
            self.note_outside(f"what a command fetched on {action.target}")
        if judged.verdict == "deny":
            raise Denied(action, judged.rule)

    def was_approved(self, action: Action) -> bool:
        """A person was asked about this very action, in this call."""
        process = self.caller.process
        return process is not None and bool(process.approved) and action.fingerprint() in process.approved

    def require_answers(self) -> None:
        if any(judged.verdict == "ask" for judged in self.judged):
            raise ApprovalNeeded(self.judged)

    def _standing_grants(self) -> list[Grant]:
        if self._grants is None:
            self._grants = grants.in_force(self.tx, self.caller)
        return self._grants
