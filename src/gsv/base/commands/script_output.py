"""Passes on what a native script printed, and how it ended."""

from gsv.base.commands.declare import EXIT_FAILED
from gsv.base.commands.invocation import Invocation
from gsv.protocol.shell import ExecResult


def show(invocation: Invocation, result: ExecResult, if_cut: str) -> None:
    """`if_cut` is the remedy for output that was too long."""
    if invocation.json:
        invocation.write_json(result)
        return
    invocation.write(result.stdout or b"")
    invocation.write_error(result.stderr or b"")
    if result.truncated:
        invocation.note(f"gsv: The output was cut at config/shell/max_output_bytes. {if_cut}")
    for note in result.notes:
        invocation.note(f"gsv: {note}")
    if result.error:
        invocation.note(f"gsv: {result.error}")


def exit_status(result: ExecResult) -> int:
    return result.exit_code or (EXIT_FAILED if result.error else 0)
