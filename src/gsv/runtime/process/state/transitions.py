"""Every way in which a process's state may change. It does no I/O: `processes.change_state` applies it."""

from typing import Literal

StoredState = Literal["idle", "queued", "running", "waiting_hil"]
Event = Literal["accept", "start", "ask", "answer", "end", "end_last", "cancel", "cancel_last"]

INITIAL: StoredState = "idle"

# For each event, the states in which it may happen, and the state that each becomes.
TRANSITIONS: dict[Event, dict[StoredState, StoredState]] = {
    "accept": {"idle": "queued", "queued": "queued", "running": "running", "waiting_hil": "waiting_hil"},
    "start": {"queued": "running"},
    "ask": {"running": "waiting_hil"},
    "answer": {"waiting_hil": "running"},  # a request that expires or is withdrawn counts as answered
    "end": {"running": "queued"},
    "end_last": {"running": "idle"},
    "cancel": {"queued": "queued"},
    "cancel_last": {"queued": "idle", "idle": "idle"},  # a reset cancels whatever waits, which may be nothing
}


class IllegalTransition(Exception):
    """A fault in gsv: an event came in a state that does not allow it."""
