"""The `agent` app's five policies, which judge an action by its risk."""

from collections.abc import Iterator
from typing import get_args

from gsv.kernel.approval.actions import Action
from gsv.kernel.approval.policy import Finding, Policy
from gsv.protocol.apps import Risk
from gsv.protocol.fs import NATIVE_TARGET
from gsv.protocol.oversight import PolicyRule, Verdict
from gsv.protocol.shell import Exec

_UNASKED: dict[str, tuple[Risk, ...]] = {
    "off": (),
    "readonly": ("read-only",),
    "confirm": ("read-only", "sandboxed"),
    "edit": ("read-only", "sandboxed"),
    "all": get_args(Risk),
}
_GUARDED = {"git-config": "git's hooks and settings", "likely-secret": "secrets", "outside-cwd": "other folders"}
_SENSITIVE = frozenset({"hidden-path", "likely-secret", "outside-cwd"})
_DISRUPTIVE = frozenset({"unclassified", "network", "privileged"})
_CHANGING = frozenset({"mutating", "destructive"})


def risk_of(action: Action) -> Risk:
    on_device = action.target != NATIVE_TARGET
    if action.syscall == Exec.syscall and not on_device:  # its real effects are judged one by one
        return "mutating" if action.tags & _CHANGING else "read-only"
    if "sandboxed" in action.tags:  # so are these
        return "sandboxed"
    if action.tags & _DISRUPTIVE or action.syscall in ("sys.mcp.call", "net.fetch"):
        return "disruptive"
    if action.tags & _CHANGING:
        return "mutating"
    return "sensitive-read" if on_device and action.tags & _SENSITIVE else "read-only"


def _is_in_the_folder(action: Action) -> bool:
    return action.path is not None and "attached" in action.tags and action.tags.isdisjoint(_GUARDED)


class Preset(Policy):
    def __init__(self, name: str) -> None:
        super().__init__(f"the tool policy {name}", "{}", ())
        self.name = name

    def verdict_on(self, risk: Risk) -> Verdict:
        return "auto" if risk in _UNASKED[self.name] else "deny" if self.name in ("off", "readonly") else "ask"

    def judge(self, action: Action) -> Finding:
        risk = risk_of(action)
        verdict = "auto" if self.name == "edit" and _is_in_the_folder(action) else self.verdict_on(risk)
        why = f"tools are set to {self.name}"
        if self.name == "edit" and (guarded := [words for tag, words in _GUARDED.items() if tag in action.tags]):
            why += f", which leaves out {guarded[0]}"
        return Finding(verdict, f"{self.source} (risk: {risk})", why)

    def listed(self) -> Iterator[PolicyRule]:
        yield PolicyRule(self.verdict_on("read-only"), "what only reads", "", self.source, "")
        yield PolicyRule(self.verdict_on("sandboxed"), "a command in the sandbox", "", self.source, "")
        if self.name == "edit":
            yield PolicyRule("auto", "the folder's files", "but for git's settings and secrets", self.source, "")
        yield PolicyRule(self.verdict_on("mutating"), "anything else", "", self.source, "")

    def allows_every(self, syscall: str) -> bool:
        return self.verdict_on("read-only" if syscall in ("fs.read", "fs.search") else "mutating") == "auto"
