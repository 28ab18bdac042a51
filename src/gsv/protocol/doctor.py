"""Checks of an installation's health."""

from typing import Literal, Self

from gsv.protocol.calls import Call, Record, Result

Status = Literal["ok", "warning", "problem"]
CONFINE_ANOTHER_WAY = "Use Linux 5.13 or newer with Landlock enabled, or run it as an OS user of its own."


class Check(Record):
    name: str
    status: Status
    finding: str
    remedy: str | None = None

    @classmethod
    def of_error(cls, name: str, message: str) -> Self:
        """An error's message gives its own remedy, so the whole of it is the finding."""
        return cls(name, "problem", message, "Mend that, and run `gsv doctor` again.")


class ChecksResult(Result):
    checks: list[Check]


class Examine(Call[ChecksResult]):
    """Try the caller's model with one short request, and check their devices. Administrators get the host too."""

    syscall = "sys.doctor"
    host: bool = True  # false leaves the host out; its check reads the whole database
