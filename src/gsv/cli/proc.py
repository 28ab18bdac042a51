"""`gsv proc`: the shared commands, those for chats, and `watch`."""

from argparse import Namespace

from gsv.base.commands import proc as shared
from gsv.base.commands.approvals import describe_approval
from gsv.base.commands.declare import action, subcommands
from gsv.base.commands.options import PID, PID_WORD
from gsv.cli import proc_chats
from gsv.cli.chat.plain_view import PlainView
from gsv.cli.host import Host
from gsv.client import ConnectionLost
from gsv.protocol import signals
from gsv.protocol.proc import Watch


def _show(host: Host, view: PlainView, signal: signals.Signal) -> None:
    match signal:
        case signals.Started():
            host.note(f"Run {signal.run_id} started in {signal.conversation_id}: {signal.reason}")
        case signals.Output():
            host.report(signal, signal.text)
        case signals.Finished():
            host.note(f"Run {signal.run_id} finished: {signal.error or signal.status}")
        case signals.ApprovalRequested():
            host.note(f"{describe_approval(signal)}\nAnswer with `gsv approvals approve {signal.request_id}`.")
        case signals.Exited():
            host.note("The process was killed.")
        case _:
            view.show(signal)


@action(PID, PID_WORD)
def watch(host: Host, args: Namespace) -> None:
    """Follow a process live, until Ctrl-C or its end.

    With --json, each signal is one line: {signal, payload}.
    """
    client, view = host.client, PlainView(host)
    process = client.call(Watch(pid=args.pid))
    host.note(f"Watching {process.pid}, which is {process.state}.")
    while True:
        try:
            signal = client.next_signal()
        except ConnectionLost:
            client.reconnect()
            client.call(Watch(pid=process.pid))
            host.note("The connection dropped. `gsv proc history` has what was missed.")
            continue
        if signal is None or signal.pid != process.pid or isinstance(signal, signals.NoticePosted):
            continue
        if host.json:
            host.write_json({"signal": signal.signal, "payload": signal})
        else:
            _show(host, view, signal)
        if isinstance(signal, signals.Exited):
            return


PROC = subcommands({**shared.PROC.commands, **proc_chats.COMMANDS, "watch": watch})
