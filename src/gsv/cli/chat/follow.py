import os

from gsv.base.commands.approvals import leave_pending
from gsv.cli.chat.plain_view import PlainView
from gsv.cli.chat.tool_calls import with_whole_output
from gsv.cli.chat.view import View
from gsv.cli.host import STDERR, Host
from gsv.client import Run, RunFailed
from gsv.protocol.signals import ApprovalRequested, ToolFinished

_TICK_S = 0.08


def _view(host: Host) -> View:
    if host.json or not host.on_terminal or not os.isatty(STDERR) or os.environ.get("TERM") == "dumb":
        return PlainView(host)
    from gsv.cli.chat.live_view import LiveView  # late: rich is slow to import, and the model is at work by now

    return LiveView()


def _show(host: Host, run: Run, view: View) -> int:
    if run.queued:
        view.line("The process is busy. Your message is queued.", "quiet")
    while run.finished is None:
        view.tick()
        signal = run.next_signal(_TICK_S)
        if isinstance(signal, ApprovalRequested) and run.still_waits_for(signal):
            view.pause()
            if not host.can_ask:
                pending = {"pid": run.pid, "runId": run.run_id, "status": "waiting_hil", "pendingHil": signal}
                return leave_pending(host, signal, pending)
            from gsv.cli.chat.approval import ask_approval

            ask_approval(host, run, view, signal)
        elif isinstance(signal, ToolFinished):
            view.show(with_whole_output(host.client, signal))
        elif signal:
            view.show(signal)
    if run.finished.status != "ok":
        raise RunFailed(run.finished)
    return 0


def follow(host: Host, run: Run, *, aloud: bool = False) -> int:
    """Returns the exit status, or raises RunFailed. Ctrl-C aborts the run, and is raised again."""
    try:
        view = _view(host)
        try:
            status = _show(host, run, view)
        finally:
            view.pause()
    except KeyboardInterrupt:
        run.abort()
        host.note("\nAborted.")
        raise
    if aloud and run.finished:
        from gsv.cli.chat.aloud import say_aloud

        say_aloud(host, run.finished.text)
    return status
