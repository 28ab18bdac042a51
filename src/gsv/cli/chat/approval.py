import termios

from gsv.cli.chat import questions
from gsv.cli.chat.view import View
from gsv.cli.host import STDIN, Host
from gsv.cli.prompts import ask_until, line_editor
from gsv.client import Run
from gsv.protocol.errors import Conflict, NotFound
from gsv.protocol.signals import ApprovalClosed, ApprovalRequested, Finished, Retrying, Signal

_KEY_BY_WORD = {"yes": "y", "o": "y", "once": "y", "conversation": "c", "always": "a", "no": "n", "d": "n", "deny": "n"}


def ask_approval(host: Host, run: Run, view: View, approval: ApprovalRequested) -> None:
    """Returns once it is answered, here or elsewhere."""

    def settled_elsewhere() -> Signal | None:
        while signal := run.next_signal(0):
            reconnected = isinstance(signal, Retrying) and not run.still_waits_for(approval)
            if reconnected or isinstance(signal, ApprovalClosed | Finished):
                return signal
        return None

    offered = questions.choices(approval, view.here)
    view.question(approval, run.pid)
    host.note(questions.listed(offered))
    termios.tcflush(STDIN, termios.TCIFLUSH)  # what was typed ahead is no answer to this
    editor = line_editor(host)
    while True:
        try:
            typed = ask_until(editor, "Allow? ", settled_elsewhere)
        except EOFError:
            typed = "deny"
        if not isinstance(typed, str):
            return view.show(typed)
        key = _KEY_BY_WORD.get(word := typed.strip().lower(), word)
        if choice := next((each for each in offered if each.key == key), None):
            break
    try:
        host.call(choice.to(approval))
    except (Conflict, NotFound) as too_late:
        host.note(str(too_late))
    return None
