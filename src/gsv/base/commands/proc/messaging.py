"""Sending to a process, and waiting for it."""

import re
from argparse import Namespace

from gsv.base.commands.approvals import leave_pending
from gsv.base.commands.declare import EXIT_FAILED, Option, UsageError, action
from gsv.base.commands.invocation import Invocation
from gsv.base.commands.options import CONVERSATION, PID, PID_WORD
from gsv.base.commands.values import duration_ms, json_object
from gsv.protocol import proc

_MESSAGE_OPTIONS = (
    Option("words", nargs="+", metavar="WORD", help="PID MESSAGE, or with --pid only MESSAGE; `-` reads stdin"),
    Option("--pid", help="the receiver, if it is not named before the message"),
    CONVERSATION,
    Option("--metadata-json", type=json_object, metavar="JSON", help="data to deliver with the message"),
)


def _addressed(invocation: Invocation, args: Namespace) -> tuple[str | None, str, str]:
    pid, words = args.pid, args.words
    if pid is None and len(words) > 1:
        pid, *words = words
    elif pid is None and re.fullmatch(r"(proc|init):\S+", words[0]):
        raise UsageError(f"There is no message for {words[0]}. Put it after the pid.")
    return pid, args.conversation or proc.DEFAULT_CONVERSATION, invocation.text_or_stdin(" ".join(words))


def _required(pid: str | None) -> str:
    if pid is None:
        raise UsageError("Name the receiver: put its pid before the message, or use --pid.")
    return pid


def _report_outcome(invocation: Invocation, result: proc.WaitResult) -> None:
    run = result.run
    invocation.report(result, run.text if run else "")
    if run and run.status != "ok":
        invocation.note(f"The run failed: {run.error}" if run.status == "error" else "The run was aborted.")


@action(*_MESSAGE_OPTIONS)
def send(invocation: Invocation, args: Namespace) -> None:
    """Send a message, and return once it is stored."""
    pid, conversation, message = _addressed(invocation, args)
    if args.metadata_json is None:
        result = invocation.call(proc.Send(message, pid, conversation, background=True))
    else:
        result = invocation.call(proc.Mail(_required(pid), message, conversation, args.metadata_json))
    invocation.report_fields(result, pid=result.pid, runId=result.run_id, queued=result.queued)


@action(
    *_MESSAGE_OPTIONS,
    Option("--timeout", type=duration_ms, default=60_000, metavar="DURATION", help="for the reply (default: 60s)"),
)
def call(invocation: Invocation, args: Namespace) -> int | None:
    """Send a message and get the reply.

    A person waits and sees the reply. A process goes on at once, and later
    gets one event: the reply, or a timeout.
    """
    pid, conversation, message = _addressed(invocation, args)
    asked = invocation.call(proc.Ask(_required(pid), message, args.timeout, conversation, args.metadata_json))
    if asked.call_id:
        invocation.report_fields(asked, callId=asked.call_id, pid=asked.pid, runId=asked.run_id)
        if not invocation.json:
            invocation.say("The reply or a timeout will arrive as an event after your turn. Do not poll for it.")
        return None
    result = invocation.wait(proc.Wait(pid=asked.pid, run_id=asked.run_id, timeout_ms=args.timeout))
    if result.run is None and result.pending_hil:
        return leave_pending(invocation, result.pending_hil, result)
    _report_outcome(invocation, result)
    return None if result.run and result.run.status == "ok" else EXIT_FAILED


@action(
    PID,
    PID_WORD,
    Option("--run", metavar="ID", help="wait only for this run"),
    Option("--timeout", type=duration_ms, metavar="DURATION", help="fail after this long, as in 60s (default: never)"),
)
def wait(invocation: Invocation, args: Namespace) -> int | None:
    """Wait until a process has nothing left to do, and print its last answer.

    The exit status is 3 if it stops to ask for approval. A process that waits
    for its own child goes on waiting while the person answers.
    """
    result = invocation.wait(proc.Wait(pid=args.pid, run_id=args.run, timeout_ms=args.timeout))
    if result.pending_hil and not (args.run and result.run):
        return leave_pending(invocation, result.pending_hil, result)
    _report_outcome(invocation, result)
    return None
