"""Events that exist for metrics and traces. They stay on the node where they happen."""

from msgspec import Struct

from gsv.models.messages import Usage


class SyscallEnded(Struct):
    syscall: str
    outcome: object  # its result or its error


class ModelCalled(Struct):
    """One model call, with all of its retries."""

    pid: str
    provider: str  # a preset's name, or "custom"
    model: str
    seconds: float
    outcome: str  # ok, cancelled, or the kind of error
    usage: Usage | None


class Spent(Struct):
    usage: Usage
    nano_usd: int
