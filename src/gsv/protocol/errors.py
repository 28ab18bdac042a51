"""Every failure that crosses the wire. The message gives the cause and the remedy."""

from typing import Any, ClassVar

from gsv.protocol.remedies import Problem, Remedy


class SyscallError(Exception):
    code: ClassVar[int] = 500

    def __init__(self, cause: str, details: dict[str, Any] | None = None, *, remedy: Remedy | None = None) -> None:
        """Advice that names a command, a flag or a config key goes in `remedy`. Other advice may follow the cause."""
        self.problem = Problem(cause, remedy)
        self.message = str(self.problem)
        self.details = details
        super().__init__(self.message)


class WrongProtocol(SyscallError):
    code = 102


class BadClient(SyscallError):
    code = 103


class Invalid(SyscallError):
    code = 400


class Unauthenticated(SyscallError):
    code = 401


class Forbidden(SyscallError):
    code = 403


class NotFound(SyscallError):
    code = 404


class Conflict(SyscallError):
    code = 409


class TooLarge(SyscallError):
    code = 413


class LimitReached(SyscallError):
    code = 429


class Unavailable(SyscallError):
    code = 503


class TimedOut(SyscallError):
    code = 504


_BY_CODE = {kind.code: kind for kind in SyscallError.__subclasses__()}


def error_for(
    code: int, message: str, details: dict[str, Any] | None = None, remedy: Remedy | None = None
) -> SyscallError:
    """`message` is whole, so it ends with the remedy's text."""
    cause = message.removesuffix(f" {remedy.text}") if remedy else message
    return _BY_CODE.get(code, SyscallError)(cause, details, remedy=remedy)
