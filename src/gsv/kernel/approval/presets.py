"""The `agent` app's four policies, which judge an action by its risk."""

from collections.abc import Iterator

from gsv.kernel.approval.actions import Action
from gsv.kernel.approval.policy import Finding, Policy
from gsv.protocol.apps import Risk
from gsv.protocol.fs import NATIVE_TARGET
from gsv.protocol.oversight import PolicyRule, Verdict
from gsv.protocol.shell import Exec

# The verdicts on what only reads, and on everything else.
_VERDICTS: dict[str, tuple[Verdict, Verdict]] = {
    "off": ("deny", "deny"),
    "readonly": ("auto", "deny"),
    "confirm": ("auto", "ask"),
    "all": ("auto", "auto"),
}
_SENSITIVE = frozenset({"hidden-path", "likely-secret", "outside-cwd"})
_DISRUPTIVE = frozenset({"unclassified", "network", "privileged"})
_CHANGING = frozenset({"mutating", "destructive"})


def risk_of(action: Action) -> Risk:
    on_device = action.target != NATIVE_TARGET
    if action.syscall == Exec.syscall and not on_device:  # its real effects are judged one by one
        return "mutating" if action.tags & _CHANGING else "read-only"
    if action.tags & _DISRUPTIVE or action.syscall in ("sys.mcp.call", "net.fetch"):
        return "disruptive"
    if action.tags & _CHANGING:
        return "mutating"
    return "sensitive-read" if on_device and action.tags & _SENSITIVE else "read-only"


class Preset(Policy):
    def __init__(self, name: str) -> None:
        super().__init__(f"the tool policy {name}", "{}", ())
        self.name = name

    def verdict_on(self, risk: Risk) -> Verdict:
        return _VERDICTS[self.name][risk != "read-only"]

    def judge(self, action: Action) -> Finding:
        risk = risk_of(action)
        return Finding(self.verdict_on(risk), f"{self.source} (risk: {risk})", f"tools are set to {self.name}")

    def listed(self) -> Iterator[PolicyRule]:
        yield PolicyRule(self.verdict_on("read-only"), "what only reads", "", self.source, "")
        yield PolicyRule(self.verdict_on("mutating"), "anything else", "", self.source, "")

    def allows_every(self, syscall: str) -> bool:
        return self.verdict_on("read-only" if syscall in ("fs.read", "fs.search") else "mutating") == "auto"
