"""How the runtime and other processes speak in a conversation, and how other text is kept from posing as them."""

import json
import re
from typing import Any

from gsv.base.clock import iso
from gsv.models.messages import UserMessage
from gsv.protocol.proc import Note
from gsv.runtime.process.state.journal import Entry

EVENT = "[Process Event]:"
MAIL = "[Process Mail]:"

_MARKER = re.compile(r"\[\s*process\s+(event|mail)\s*\]", re.IGNORECASE)


def has_marker(text: str) -> bool:
    return bool(_MARKER.search(text))


def defused(text: str) -> str:
    return _MARKER.sub(r"[quoted \1 marker]", text)


def quoted(text: str) -> str:
    return "\n".join(f"> {line}" for line in defused(text).splitlines())


def fenced(value: Any) -> str:
    """Writes one line of JSON, so that nothing in it can close the fence."""
    return f"```json\n{defused(json.dumps(value, ensure_ascii=False))}\n```"


def event(now: int, text: str, note: Note | None = None) -> Entry:
    """`note` says the same to a person, in a sentence with no pid, command or config key."""
    return Entry(UserMessage(f"{EVENT}\n{text}"), now, "event", note=note)


def mail(now: int, sender: str, text: str, purpose: str = "", metadata: dict[str, Any] | None = None) -> Entry:
    parts = [f"{MAIL} from {sender} at {iso(now)}. {purpose}".rstrip(), quoted(text)]
    if metadata:
        parts.append(f"Metadata:\n{fenced(metadata)}")
    return Entry(UserMessage("\n".join(parts)), now, "mail", sender=sender)
