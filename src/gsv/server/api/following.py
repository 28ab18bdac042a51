"""Sends one message through the gate, and follows its run for as long as the client stays and its token lasts."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress
from functools import partial

from msgspec import Struct

from gsv.kernel.caller import Caller
from gsv.kernel.events import CredentialsEnded, Missed
from gsv.kernel.gate import Gate, Outcome
from gsv.kernel.kernel import Kernel
from gsv.kernel.process_events import News, ProcessEvents
from gsv.kernel.store.transaction import Tx
from gsv.protocol import proc
from gsv.protocol.errors import Conflict, SyscallError, Unauthenticated, Unavailable
from gsv.protocol.oversight import Approval
from gsv.protocol.signals import ApprovalRequested, Finished, RunSignal
from gsv.runtime.accounts import tokens
from gsv.runtime.process.state import approvals, inbox, outcomes, processes
from gsv.server.api import late_answers
from gsv.server.api.chat_request import Turn

log = logging.getLogger(__name__)

_LOOK_SECONDS = 0.2  # aiohttp does not tell a handler that its client has gone


class Paused(Struct):
    """The process waits for a person, in this run or in one before it."""

    pid: str
    run_id: str
    approval: Approval
    usage: proc.RunUsage


async def follow(
    kernel: Kernel, caller: Caller, pid: str, turn: Turn, has_left: Callable[[], bool]
) -> AsyncGenerator[RunSignal | Paused | Missed | None]:
    """Ends with `Finished` or `Paused`, and yields None while nothing happens. Closing it sooner aborts the run."""
    gate = kernel.service(Gate)
    with kernel.service(ProcessEvents).news_of(pid) as signals, kernel.events.watching(pid):
        message = proc.Send(turn.text, pid, media=turn.media)
        sent = await gate.call_and_record(caller, message, partial(_set_apart, caller=caller))
        if isinstance(sent, SyscallError):
            raise sent
        pause = partial(_pause, pid=pid, run_id=sent.run_id)
        ending: Finished | Paused | None = None
        is_behind = False
        try:
            ending = await kernel.db.write(pause) if sent.queued else None
            while ending is None:
                signal = await _next(signals)
                if isinstance(signal, Finished) and signal.run_id == sent.run_id:
                    ending = signal
                elif has_left():
                    raise ConnectionResetError
                elif isinstance(signal, Missed):
                    is_behind = True
                    yield signal
                elif isinstance(signal, CredentialsEnded):
                    await kernel.db.read(partial(_require_token, caller=caller))
                elif isinstance(signal, ApprovalRequested):
                    ending = await kernel.db.write(pause)
                else:
                    yield signal if isinstance(signal, RunSignal) and signal.run_id == sent.run_id else None
                # The run goes on elsewhere, so an error here would have the client repeat it.
                if is_behind and ending is None and signals.empty() and not kernel.is_cut_off:
                    with suppress(Unavailable):  # the next round looks again
                        ending = await kernel.db.write(partial(_catch_up, caller=caller, pid=pid, run_id=sent.run_id))
                        is_behind = False
        finally:
            if ending is None:
                await _abort(gate, caller, sent)
    yield ending


async def _next(signals: asyncio.Queue[News]) -> News | None:
    try:
        async with asyncio.timeout(_LOOK_SECONDS):
            return await signals.get()
    except TimeoutError:
        return None


def _require_token(tx: Tx, caller: Caller) -> None:
    if not (caller.token_id and tokens.is_valid(tx, caller.token_id)):
        raise Unauthenticated("The token expired or was revoked during this request. Get a new one.")


def _set_apart(tx: Tx, outcome: Outcome, caller: Caller) -> proc.SendResult | SyscallError:
    """Marks the message as a call, so that it gets a run of its own and no two clients share an answer."""
    _require_token(tx, caller)  # the body may have come long after the headers
    if isinstance(outcome, SyscallError):
        return outcome
    assert isinstance(outcome, proc.SendResult)
    reply_to = [late_answers.while_client_waits(outcome.pid, outcome.run_id)]
    inbox.amend(tx, outcome.run_id, purpose="call", reply_to=reply_to)
    return outcome


def _pause(tx: Tx, pid: str, run_id: str) -> Paused | None:
    process = processes.by_pid(tx, pid)
    approval = approvals.pending_for(tx, process) if process else None
    run = next((run for run in inbox.open_runs(tx, pid) if run.id == run_id), None)
    if approval is None or run is None:
        return None
    inbox.amend(tx, run_id, reply_to=[late_answers.after_client_left(pid)])
    return Paused(pid, run_id, approval, outcomes.usage_so_far(tx, pid, run))


def _catch_up(tx: Tx, caller: Caller, pid: str, run_id: str) -> Finished | Paused | None:
    """Reads what the signals that this node missed would have told."""
    _require_token(tx, caller)
    if processes.by_pid(tx, pid) is None:
        raise Conflict("The process was killed.", {"code": "aborted"})
    return outcomes.recovered(tx, pid, run_id) or _pause(tx, pid, run_id)


async def _abort(gate: Gate, caller: Caller, sent: proc.SendResult) -> None:
    try:
        await gate.call(caller, proc.Abort(sent.pid, sent.run_id))
    except SyscallError as error:
        log.warning("The client of %s has gone, but the run was not aborted: %s", sent.run_id, error.message)
