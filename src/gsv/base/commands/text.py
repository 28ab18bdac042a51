"""Values as people read them, and text made safe for a terminal."""

import re
import time
from contextvars import ContextVar
from datetime import datetime, tzinfo

# Control characters other than tab and newline, lone surrogates, and the marks that reorder text.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

ZONE_NAME: ContextVar[str] = ContextVar("zone_name", default="")
"""The time zone of the person for whom the command runs. It is empty until a kernel has named it."""


def _spelled(match: re.Match[str]) -> str:
    code = ord(match[0])
    return f"\\x{code:02x}" if code < 0x20 else f"\\u{code:04x}"  # \u keeps JSON valid


def harmless(text: str) -> str:
    """Spell out whatever a terminal would obey. Dropping it instead could hide part of a command under review."""
    return _UNSAFE.sub(_spelled, text.replace("\r\n", "\n"))


def one_line(text: str, limit: int | None = None) -> str:
    """Line breaks stay visible, since two commands joined by a space would read as one."""
    line = " ↵ ".join(filter(None, map(str.strip, text.replace("\t", " ").splitlines())))
    return line if limit is None or len(line) <= limit else line[: limit - 1] + "…"


def fenced(text: str) -> str:
    """Makes a Markdown code block, with a fence that the text cannot close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return "\n".join([fence, text.removesuffix("\n"), fence])


def cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "-" if value is None or value == "" else harmless(one_line(str(value)))


def person_zone() -> tzinfo | None:
    """None stands for this machine's zone. A script may have set TZ to something that only the C library reads."""
    from zoneinfo import ZoneInfo  # late: most commands show no time

    try:
        return ZoneInfo(ZONE_NAME.get())
    except (KeyError, ValueError, OSError):
        return None


def moment(at_ms: int | None) -> str | None:
    return None if at_ms is None else f"{datetime.fromtimestamp(at_ms / 1000, person_zone()):%Y-%m-%d %H:%M:%S}"


def age(since_ms: int) -> str:
    seconds = max(0, int(time.time() - since_ms / 1000))
    for unit, length in (("d", 86_400), ("h", 3600), ("m", 60)):
        if seconds >= length:
            return f"{seconds // length}{unit}"
    return f"{seconds}s"


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    return f"${amount:.4f}" if 0 < amount < 1 else f"${amount:.2f}"


def size(count: int) -> str:
    return f"{count / 2**30:,.1f} GiB" if count >= 2**30 else f"{count / 2**20:.0f} MiB"
