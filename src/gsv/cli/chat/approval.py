import termios
from typing import Literal

from gsv.base.commands.approvals import describe_approval
from gsv.cli.chat.view import View
from gsv.cli.host import STDIN, Host
from gsv.cli.prompts import ask_until, line_editor
from gsv.client import Run
from gsv.protocol.errors import Conflict, NotFound
from gsv.protocol.oversight import Answer
from gsv.protocol.signals import ApprovalClosed, ApprovalRequested, Finished, Retrying, Signal

_Choice = tuple[Literal["approve", "deny"], Literal[False, "conversation", "always"]]

_ONE_TIME: dict[str, _Choice] = {
    **dict.fromkeys(["y", "yes", "o", "once"], ("approve", False)),
    **dict.fromkeys(["n", "no", "d", "deny"], ("deny", False)),
}
_STANDING: dict[str, _Choice] = {
    **dict.fromkeys(["c", "conversation"], ("approve", "conversation")),
    **dict.fromkeys(["a", "always"], ("approve", "always")),
}


def ask_approval(host: Host, run: Run, view: View, approval: ApprovalRequested) -> None:
    """Returns once it is answered, here or elsewhere."""

    def settled_elsewhere() -> Signal | None:
        while signal := run.next_signal(0):
            reconnected = isinstance(signal, Retrying) and not run.still_waits_for(approval)
            if reconnected or isinstance(signal, ApprovalClosed | Finished):
                return signal
        return None

    choices = _ONE_TIME | (_STANDING if approval.remembers else {})
    standing = "[c] conversation  [a] always  " if approval.remembers else ""
    host.note(f"\n{describe_approval(approval)}\n[y] once  {standing}[n] deny")
    termios.tcflush(STDIN, termios.TCIFLUSH)  # what was typed ahead is no answer to this
    editor = line_editor(host)
    while True:
        try:
            typed = ask_until(editor, "Allow? ", settled_elsewhere)
        except EOFError:
            typed = "deny"
        if not isinstance(typed, str):
            return view.show(typed)
        if choice := choices.get(typed.strip().lower()):
            break
    try:
        host.call(Answer(request_id=approval.request_id, decision=choice[0], remember=choice[1]))
    except (Conflict, NotFound) as too_late:
        host.note(str(too_late))
    return None
