"""The syscall behind `gsv mcp serve`."""

from gsv.protocol.calls import Call, Label
from gsv.protocol.proc import MessageText, SendResult


class Relay(Call[SendResult]):
    """Pass on a request from an agent outside gsv, to a new process of an agent account.

    Its text is never taken for the person's words, and the run counts as having read outside content.
    """

    syscall = "proc.relay"
    text: MessageText
    is_script: bool = False  # it is run as the agent's Shell call, with no model
    run_as: Label | None = None  # by default, the personal agent
