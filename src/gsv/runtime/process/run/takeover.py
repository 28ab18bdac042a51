"""What clients are told when a run moves to another node. After a restart, their own lost connection tells them."""

from gsv.kernel.store.transaction import Tx
from gsv.protocol.signals import Retrying
from gsv.runtime.process.state import inbox, processes


def announce(tx: Tx, pid: str) -> None:
    process, run = processes.by_pid(tx, pid), inbox.leading(tx, pid)
    if process and run and process.state == "running":
        process.announce(tx, Retrying(pid, run.id, run.conversation_id, "Another node has taken over the run."))
