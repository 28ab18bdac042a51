"""Puts in the inbox the answers that no HTTP client waits for."""

from gsv.kernel import notices
from gsv.kernel.approval import marks
from gsv.kernel.store.transaction import Tx
from gsv.protocol.proc import DEFAULT_CONVERSATION, PERSONAL
from gsv.runtime.process.state.inbox import Run
from gsv.runtime.process.state.outcomes import Ending
from gsv.runtime.process.state.processes import Process
from gsv.runtime.process.state.supervisors import Supervisor
from gsv.services.hooks import syscalls


def while_client_waits(pid: str, run_id: str) -> str:
    """Returns a `reply_to` that covers what the run delegates, but not the run itself."""
    return f"api {pid} {run_id}"


def after_client_left(pid: str) -> str:
    return while_client_waits(pid, "")


class LateAnswers(Supervisor):
    def run_ended(self, tx: Tx, process: Process, run: Run, ending: Ending) -> None:
        goes_to_a_process = run.origin.purpose == "call" and run.origin.pid
        if ending.status == "aborted" or goes_to_a_process:
            return
        for address in run.origin.reply_to:  # messages that joined one run share its answer, so it is posted once
            if address.startswith(after_client_left(process.pid)):
                if address != while_client_waits(process.pid, run.id):
                    _post(tx, process, run, ending, "An API request", process.pid, quiet=False)
                return
            if (hook := syscalls.by_id(tx, address)) and hook.pid == process.pid:
                _post(tx, process, run, ending, f"The hook {hook.name}", hook.id, hook.quiet)
                return


def _post(tx: Tx, process: Process, run: Run, ending: Ending, name: str, source: str, quiet: bool) -> None:
    owner_uid, streak = process.owner_uid, f"failing:{source}"
    if ending.status == "ok":
        notices.end_streak(tx, owner_uid, streak)
        agent_wrote_it = process.setup.profile == PERSONAL and run.conversation_id == DEFAULT_CONVERSATION
        if ending.text.strip() and not quiet:
            mark = marks.of_run(tx, run.id)
            notices.post(
                tx, owner_uid, "result", name, ending.text, source, tell_agent=not agent_wrote_it, outside=mark
            )
    elif ending.reason != "budget" and run.origin.purpose == "call":  # the other failures have a notice already
        text = f"{ending.error}\nSee `gsv proc history --pid {process.pid}`."
        notices.post(tx, owner_uid, "failure", f"{name} failed", text, source, streak=streak)
