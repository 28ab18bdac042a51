"""One request with no screen: the answer on standard output, and activity on standard error."""

from contextlib import suppress

from gsv.cli.agent.opening import Opened
from gsv.cli.agent.settings import failure_of
from gsv.cli.chat.plain_view import PlainView
from gsv.cli.host import Host
from gsv.protocol.errors import Conflict, SyscallError
from gsv.protocol.oversight import Answer
from gsv.protocol.signals import ApprovalClosed, ApprovalRequested, Finished


def answer_plainly(host: Host, here: Opened, prompt: str) -> None:
    run, view = host.client.send(prompt, here.pid), PlainView(host)
    for signal in run:
        if isinstance(signal, ApprovalRequested) and host.can_ask:
            from gsv.cli.chat.approval import ask_approval

            ask_approval(host, run, view, signal)
        elif isinstance(signal, ApprovalRequested):
            with suppress(Conflict):  # it was answered elsewhere
                host.call(Answer(signal.request_id, "deny"))
                host.note("  It needs approval, and there is no terminal to ask. See `agent config --help`, on tools.")
        elif not isinstance(signal, ApprovalClosed):
            view.show(signal)
    answer_of(run.finished)


def answer_of(finished: Finished | None) -> str:
    """Raises the failure, if the request had one."""
    if finished is None or finished.status == "aborted":
        raise SyscallError("The request was cancelled.")
    if finished.error:
        raise SyscallError(failure_of(finished))
    return finished.text
