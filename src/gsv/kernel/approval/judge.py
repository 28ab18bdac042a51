"""The verdict on an action, from every policy that binds the caller, their grants and their approvals."""

from collections.abc import Callable

from msgspec import Struct

from gsv.kernel.approval import grants
from gsv.kernel.approval.actions import Action, Versions
from gsv.kernel.approval.policy import Finding, strictest
from gsv.kernel.caller import Caller
from gsv.protocol.errors import Forbidden
from gsv.protocol.oversight import Grant, Verdict

_FILES_SHOWN = 20
OUTPUT_FOLLOWS = ". Its output:\n"  # in a report; what follows is for the model alone


class Judged(Struct):
    action: Action
    verdict: Verdict
    rule: str
    why: str = ""  # for a question: its reason, as it would follow "because"


def judge(caller: Caller, action: Action, standing: Callable[[], list[Grant]]) -> Judged:
    if caller.is_person:
        return Judged(action, "auto", "")
    found = strictest(*(policy.judge(action) for policy in caller.policies))
    if found.verdict != "deny" and action.must_ask:
        found = Finding("ask", action.must_ask, f"this is {action.must_ask}")
    if found.verdict == "ask":
        found = found._replace(why=action.reason or found.why)
        process = caller.process
        if process and process.approved and action.fingerprint() in process.approved:
            return Judged(action, "auto", f"approval {process.approval_id}")
        for grant in standing():
            if grants.allows(grant.scope, action):
                return Judged(action, "auto", grant.grant_id)
    return Judged(action, *found)


class Denied(Forbidden):
    def __init__(self, action: Action, rule: str) -> None:
        details = {"reason": "denied", "syscall": action.syscall, "rule": rule}
        super().__init__(f"{action.syscall} {action.subject[:200]} is denied by {rule}", details)


class ApprovalNeeded(Forbidden):
    """An interactive process waits for the answer. For any other caller this is a refusal."""

    def __init__(self, every: list[Judged]) -> None:
        asked = [judged for judged in every if judged.verdict == "ask"]
        first = asked[0].action
        details = {"reason": "approval_required", "syscall": first.syscall, "rule": asked[0].rule}
        super().__init__(
            f"{first.syscall} {first.subject[:200]} needs a person's approval, and this caller cannot wait for one."
            f" The owner can allow it with a grant; see `gsv inbox`. Asked by {asked[0].rule}",
            details,
        )
        self.asked = asked
        # Those that ask come first, so that no number of harmless ones can crowd them out of what is shown.
        self.actions = [judged.action for judged in sorted(every, key=lambda judged: judged.verdict != "ask")]
        # Read now: the transaction that can see them is about to be rolled back.
        readers = [(action.subject, action.versions) for action in self.actions if action.versions]
        self.files: dict[str, Versions] = {path: read() for path, read in readers[:_FILES_SHOWN]}
        self.files_not_shown = len(readers[_FILES_SHOWN:])
        self.script = ""  # the native script that asks, since the call may be only a poll of it
        self.report = ""  # what the call has already done
        self.ends_script = False  # only the step that asks will run, and not the rest of its script
        self.held: bytes | None = None  # what it will do once approved, when it cannot simply run again
