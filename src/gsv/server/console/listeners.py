"""What open pages hear: that something changed, and the answer that is being written."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field

from gsv.kernel.caller import Caller
from gsv.kernel.events import Announce, CredentialsEnded, Events, Missed
from gsv.protocol import signals
from gsv.server.app import Stopping
from gsv.server.console import everyday

Address = tuple[str, str]  # a pid and a conversation


@dataclass(eq=False)
class Listener:
    """It holds flags and no queue, so a slow browser costs nothing and misses nothing."""

    caller: Caller
    address: Address | None
    stirred: asyncio.Event = field(default_factory=asyncio.Event)
    has_changes: bool = True  # something may have happened before it connected
    has_own_changes: bool = False  # these are changes in the conversation that it shows
    is_over: bool = False
    status: str = ""
    notice: str = ""


class Listeners:
    def __init__(self, events: Events) -> None:
        self._events = events
        self.drafts: dict[Address, list[str]] = {}  # deltas are not stored, and a page that reloads needs them
        self._listeners: set[Listener] = set()
        events.subscribe(Announce, self._announce)
        events.subscribe(CredentialsEnded, self._end)
        events.subscribe(Stopping, self._end)
        events.subscribe(Missed, self._end)

    @contextmanager
    def joined_by(self, listener: Listener) -> Iterator[None]:
        self._listeners.add(listener)
        shown = self._events.watching(listener.address[0]) if listener.address else nullcontext()
        try:
            with self._events.watching(listener.caller.owner.uid), shown:
                yield
        finally:
            self._listeners.remove(listener)

    def _announce(self, event: Announce) -> None:
        signal = event.signal
        address = (signal.pid, signal.conversation_id) if isinstance(signal, signals.RunSignal) else None
        if address and isinstance(signal, signals.Stream) and signal.event.type == "text_delta":
            self.drafts.setdefault(address, []).append(signal.event.delta)
        elif address and isinstance(signal, signals.Output | signals.Retrying | signals.Finished):
            self.drafts.pop(address, None)
        for listener in self._listeners:
            if listener.caller.owner.uid != event.owner_uid:
                continue
            if not isinstance(signal, signals.Stream | signals.Progress):
                listener.has_changes = True
                listener.has_own_changes |= bool(address) and address == listener.address
                listener.stirred.set()
            if address and address == listener.address:
                listener.status = _status(signal)
                listener.notice = everyday.plain(signal.text) if isinstance(signal, signals.Notice) else listener.notice
                listener.stirred.set()

    def _end(self, event: CredentialsEnded | Stopping | Missed) -> None:
        if isinstance(event, Missed):
            self.drafts.clear()
        for listener in self._listeners:
            token_id, uid = listener.caller.token_id, listener.caller.account.uid
            if not isinstance(event, CredentialsEnded) or event.token_id == token_id or event.uid == uid:
                listener.is_over = True
                listener.stirred.set()


def _status(signal: signals.Signal) -> str:
    match signal:
        case signals.Progress(label=label, done=done, total=total):
            return f"{label} {done / total:.0%}" if total else label
        case signals.Retrying(reason=reason):
            return f"Trying again: {everyday.plain(reason)}"
        case signals.Stream(event=event) if event.type == "thinking_delta":
            return "Thinking"
    return ""
