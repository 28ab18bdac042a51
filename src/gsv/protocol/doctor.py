"""Checks of an installation's health."""

import re
from typing import Literal, Self

from gsv.protocol.calls import Call, Record, Result

Status = Literal["ok", "warning", "problem"]
CONFINE_ANOTHER_WAY = "Use Linux 5.13 or newer with Landlock enabled, or run it as an OS user of its own."

_FIRST_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z`])(?![^(]*\))")  # outside brackets, which quote someone else


class Check(Record):
    name: str
    status: Status
    finding: str
    remedy: str | None = None

    @classmethod
    def of_error(cls, name: str, message: str) -> Self:
        """An error's message is its cause, and then its remedy."""
        return cls(name, "problem", *_FIRST_SENTENCE_END.split(message, maxsplit=1))


class ChecksResult(Result):
    checks: list[Check]


class Examine(Call[ChecksResult]):
    """Try the caller's model with one short request, and check their devices. Administrators get the host too."""

    syscall = "sys.doctor"
    host: bool = True  # false leaves the host out; its check reads the whole database
