"""What to do about a failure, as data, so that each client can word it in its own terms.

A terminal and a model get `text`, with the exact command. A screen shows `plain`, with a link to `place` or a button
that sets `option`. The cause that goes with a remedy names no command, flag or config key.
"""

from typing import Literal

from gsv.protocol.calls import Record

Place = Literal[
    "agents",
    "backup",
    "channels",
    "devices",
    "files",
    "grants",
    "health",
    "hooks",
    "calendars",
    "inbox",
    "limits",
    "mail",
    "mcp",
    "model",
    "packages",
    "people",
    "processes",
    "schedules",
    "search",
    "secrets",
    "skills",
    "storage",
    "system",
    "tokens",
    "voice",
]


class Remedy(Record, omit_defaults=True):
    text: str
    plain: str = ""  # a sentence or, with `option`, the words on the button
    place: Place | None = None  # where a screen does it
    option: str | None = None  # the request goes through if it is repeated with this switched on
    admin_only: bool = False  # `text` then says so, and a screen tells everyone else to ask an administrator


class Problem(Record, omit_defaults=True):
    cause: str
    remedy: Remedy | None = None

    def __str__(self) -> str:
        return f"{self.cause} {self.remedy.text}".rstrip() if self.remedy else self.cause


def see(command: str, place: Place | None = None) -> Remedy:
    """For a name that was not found: `command` and `place` list those that exist."""
    return Remedy(f"See `{command}`.", place=place)


SEE_LOGS = Remedy("See `gsv kernel logs`.", place="health", admin_only=True)


def how_to_add(extra: str) -> str:
    return f"Install gsv again with `{extra}` among its extras, as in `gsv-os[{extra}]`, and restart the kernel."
