"""One tool call. Its effect and its result commit together; where they cannot, it is never run twice."""

from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from gsv.kernel import audit
from gsv.kernel.approval.judge import ApprovalNeeded
from gsv.kernel.arguments import arguments_of
from gsv.kernel.caller import Caller
from gsv.kernel.gate import Gate, Outcome
from gsv.kernel.store.transaction import Tx
from gsv.models.messages import ToolCall
from gsv.protocol.calls import Call
from gsv.protocol.errors import Conflict, Forbidden, Invalid, SyscallError
from gsv.protocol.signals import Signal, ToolFinished, ToolStarted
from gsv.runtime.process.prompt import toolset
from gsv.runtime.process.run import kinds, questions
from gsv.runtime.process.run.active_run import Stepping, Stored
from gsv.runtime.process.state import approvals, views
from gsv.runtime.process.state.approvals import Answers

_SIGNAL_CHARS = 2000
_REFUSALS = {
    "expired": "Nobody answered the request for approval in seven days",
    "denied": "The owner denied this call",
}


class _Prepared(Struct, frozen=True):
    call: ToolCall
    arguments: dict[str, Any]  # as the model gave them
    args: Call[Any]
    caller: Caller
    signals: list[Signal]  # they are sent when the result commits


class ToolStep:
    def __init__(self, active: Stepping, answers: Answers | None, *, is_corrected: bool = False) -> None:
        self._active, self._gate = active, active.kernel.service(Gate)
        # Both are about the call that was open when the run resumed.
        self._answers, self._intent = answers, active.process.intent
        self._unwanted = list(active.progress.open_calls) if is_corrected else []

    async def run(self, call: ToolCall) -> None:
        prepared = await self._prepare(call)
        if isinstance(prepared, SyscallError):
            await self.fail(call, prepared)
        else:
            await self._finish(prepared, *await self._execute(prepared))

    async def _prepare(self, call: ToolCall) -> _Prepared | SyscallError:
        """Returns the syscall to make, or the error that the model gets instead."""
        active, answers, intent = self._active, self._answers, self._intent
        self._answers = self._intent = None
        is_unwanted = bool(self._unwanted and self._unwanted.pop(0))
        arguments, name = views.call_arguments(call), toolset.syscall_name(call, active.tool_options)
        parse = partial(toolset.parse, call, arguments, active.targets.default, active.tool_options)
        if intent and not self._gate.is_for_device(parse()):  # a device can say what came of a call
            process = active.process
            await active.kernel.db.write(lambda tx: audit.settle_stopped(tx, process.owner_uid, process.pid))
            unknown = "The kernel restarted during this call, so its outcome is unknown, and it was not run again."
            return Conflict(f"{unknown} It had got this far: {intent}. Check before you go on.")
        if answers and answers.status != "approved":
            done = f" Done before it asked: {answers.report}." if answers.report else ""
            details = {"reason": answers.status, "syscall": name}
            return Forbidden(f"{_REFUSALS[answers.status]}, so it did not run.{done}", details)
        if is_unwanted and not intent:
            why = "They denied an earlier one of this reply, and wrote what to do instead."
            return Forbidden(f"{_REFUSALS['denied']}, so it did not run. {why}", {"reason": "denied", "syscall": name})

        started = ToolStarted(*active.address, call.name, name, call.id, arguments)
        try:
            args = parse()
        except Invalid as error:
            await self._begin_apart(started)
            return error
        shares_commit = active.unstored_reply is not None and self._gate.is_one_unit(args)
        if not shares_commit:
            await self._begin_apart(started)
        caller = _resumed(active.caller, intent, answers, arguments)
        return _Prepared(call, arguments, args, caller, [started] if shares_commit else [])

    async def _execute(self, prepared: _Prepared) -> tuple[Stored, ApprovalNeeded | None]:
        record = partial(self._store_unless_asking, prepared.call, prepared.signals)
        return await self._gate.call_and_record(prepared.caller, prepared.args, record)

    async def _finish(self, prepared: _Prepared, stored: Stored, question: ApprovalNeeded | None) -> None:
        """Takes in what was stored, and pauses the run if the call needs a person's answer."""
        active, process, call, args = self._active, self._active.process, prepared.call, prepared.args
        await active.take_in(stored)
        if question is None:
            return
        # The person must see what would really run.
        shown = arguments_of(args) if call.name in active.tool_options.extras else prepared.arguments
        approval = await questions.approval_for(
            active.kernel, prepared.caller, process, question, call, args.syscall, shown, active.targets.attached
        )

        def ask(tx: Tx) -> None:
            is_watched = any(kind.is_watched(tx, process) for kind in kinds.of(tx, process))
            approvals.ask(tx, process, active.last_message_id, approval, question, is_watched=is_watched)

        await active.kernel.db.write(ask)
        active.left = "waiting_hil"

    async def fail(self, call: ToolCall, error: SyscallError) -> None:
        await self._active.take_in(await self._active.kernel.db.write(lambda tx: self._store(call, [], tx, error)))

    async def _begin_apart(self, started: ToolStarted) -> None:
        """For a call that takes time or acts outside the database, the reply must be on disk first."""
        if self._active.unstored_reply:
            await self._active.take_in(await self._active.kernel.db.write(self._active.store_reply))
        self._active.signal(started)

    def _store_unless_asking(
        self, call: ToolCall, signals: list[Signal], tx: Tx, outcome: Outcome
    ) -> tuple[Stored, ApprovalNeeded | None]:
        if isinstance(outcome, ApprovalNeeded):
            if self._active.caller.process and self._active.caller.process.interactive:
                return self._active.store_reply(tx, signals), outcome
            questions.tell_owner_it_cannot_ask(tx, self._active.caller, self._active.process.setup.label, outcome)
        return self._store(call, signals, tx, outcome), None

    def _store(self, call: ToolCall, signals: list[Signal], tx: Tx, outcome: Outcome) -> Stored:
        active = self._active
        result = active.progress.with_notes(toolset.result(call, outcome))
        shown = result.text[:_SIGNAL_CHARS]
        error = None if not result.is_error else outcome.message if isinstance(outcome, SyscallError) else shown
        name = toolset.syscall_name(call, active.tool_options)
        finished = ToolFinished(*active.address, call.name, name, call.id, not result.is_error, shown, error)
        return active.store_result(tx, result, outcome, [*signals, finished])


def _resumed(caller: Caller, intent: str | None, answers: Answers | None, arguments: dict[str, Any]) -> Caller:
    """Tells the gate, through the caller, of the restart or the approval after which the call goes on."""
    assert caller.process is not None
    if intent:
        return replace(caller, process=replace(caller.process, is_resumed=True))
    if answers:
        answered = replace(caller.process, approved=answers.approved, approval_id=answers.request_id, held=answers.held)
        return replace(caller, process=replace(answered, shown=str(arguments.get("input", ""))))
    return caller
