"""Wakes a process that ended its run while a script of its own was still running."""

from msgspec.structs import replace

from gsv.kernel.caller import Acting
from gsv.kernel.store.transaction import Tx
from gsv.runtime.process.state import inbox, processes, wording


def remind(tx: Tx, acting: Acting, session_id: str) -> None:
    if process := processes.by_pid(tx, acting.pid):
        text = f"Your script's changes are not saved until you poll it. Call Shell with sessionId {session_id}."
        origin = inbox.stored_origin(tx, acting.run_id)
        inbox.accept(
            tx, process, acting.conversation_id, wording.event(tx.now, text), replace(origin, hops=origin.hops + 1)
        )
