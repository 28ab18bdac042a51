"""The answers that a question allows, and what remembering one means."""

from typing import Literal, NamedTuple

from msgspec.structs import replace

from gsv.base.commands.grants import describe_scope
from gsv.protocol.fs import NATIVE_TARGET
from gsv.protocol.oversight import Answer, Approval, GrantScope
from gsv.protocol.phrases import FILE_VERBS, WorkingFolder


class Choice(NamedTuple):
    key: str
    label: str
    short: str
    decision: Literal["approve", "deny"]
    remember: Literal[False, "conversation", "always"] = False

    @property
    def told(self) -> str:
        return "You denied it." if self.decision == "deny" else "You allowed it."

    def to(self, approval: Approval) -> Answer:
        return Answer(approval.request_id, self.decision, remember=self.remember)


ONCE = Choice("y", "once", "once", "approve")
CONVERSATION = Choice("c", "for this conversation", "this chat", "approve", "conversation")
ALWAYS = Choice("a", "always", "always", "approve", "always")
DENY = Choice("n", "deny", "deny", "deny")


def choices(approval: Approval, here: WorkingFolder) -> list[Choice]:
    """The app's device belongs to one conversation, so `agent` offers no grant that outlasts it."""
    if not approval.remembers:
        return [ONCE, DENY]
    return [ONCE, CONVERSATION, ALWAYS, DENY] if here.device_id == NATIVE_TARGET else [ONCE, CONVERSATION, DENY]


def listed(offered: list[Choice], *, short: bool = False) -> str:
    return "  ".join(f"[{choice.key}] {choice.short if short else choice.label}" for choice in offered)


def remembered(approval: Approval, here: WorkingFolder) -> str:
    """Completes "It may ..."."""
    return "; ".join(_allowed_by(scope, here) for scope in approval.remembers)


def _allowed_by(scope: GrantScope, here: WorkingFolder) -> str:
    if scope.target == NATIVE_TARGET or scope.target != here.device_id:
        return describe_scope(scope)
    if scope.kind == "folder" and scope.value.endswith("/.git/**"):
        return "change git's index and history"
    if scope.kind == "folder":
        above, _, name = scope.value.rpartition("/")
        files = {"**": "this folder's files", "*": f"the files in {here.path(above)}/"}
        what = f"{files[name]}, but not hidden or secret ones" if name in files else here.path(scope.value)
        return f"{FILE_VERBS.get(scope.syscall, scope.syscall)} {what}"
    return describe_scope(replace(scope, target=NATIVE_TARGET, folder=""))  # the machine goes without saying
