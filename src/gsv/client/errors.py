"""Failures that the client finds itself. They are SyscallErrors too, so one `except` catches everything."""

from gsv.protocol.errors import SyscallError, Unavailable
from gsv.protocol.oversight import Approval
from gsv.protocol.signals import Finished


class Unreachable(Unavailable):
    """No connection could be made, so nothing was sent."""


class ConnectionLost(Unavailable):
    """The connection ended. A call that was under way may or may not have taken effect."""


class RunFailed(SyscallError):
    def __init__(self, finished: Finished) -> None:
        super().__init__(finished.error or f"The run was {finished.status}.")
        self.finished = finished


class ApprovalPending(SyscallError):
    def __init__(self, approval: Approval) -> None:
        super().__init__(
            f"The run waits for approval. {approval.question}"
            f" Answer with `gsv approvals approve {approval.request_id}`."
        )
        self.approval = approval
