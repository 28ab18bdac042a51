"""One tool call. Its effect and its result commit together; where they cannot, it is never run twice."""

from functools import partial

from msgspec.structs import replace

from gsv.kernel import audit
from gsv.kernel.approval.judge import ApprovalNeeded
from gsv.kernel.gate import Gate, Outcome, arguments_of
from gsv.kernel.store.transaction import Tx
from gsv.models.messages import ToolCall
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


class ToolStep:
    def __init__(self, active: Stepping, answers: Answers | None) -> None:
        self._active, self._gate = active, active.kernel.service(Gate)
        # Both are about the call that was open when the run resumed.
        self._answers, self._intent = answers, active.process.intent

    async def run(self, call: ToolCall) -> None:
        active, answers, intent = self._active, self._answers, self._intent
        self._answers = self._intent = None
        arguments = views.call_arguments(call)
        # A device can say what came of a call.
        if intent and not self._gate.is_for_device(
            toolset.parse(call, arguments, active.targets.default, active.tool_options)
        ):
            await active.kernel.db.write(
                lambda tx: audit.settle_stopped(tx, active.process.owner_uid, active.process.pid)
            )
            unknown = "The kernel restarted during this call, so its outcome is unknown, and it was not run again."
            return await self.fail(call, Conflict(f"{unknown} It had got this far: {intent}. Check before you go on."))
        if answers and answers.status != "approved":
            done = f" Done before it asked: {answers.report}." if answers.report else ""
            details = {"reason": answers.status, "syscall": toolset.syscall_name(call, active.tool_options)}
            return await self.fail(call, Forbidden(f"{_REFUSALS[answers.status]}, so it did not run.{done}", details))

        started = ToolStarted(
            *active.address, call.name, toolset.syscall_name(call, active.tool_options), call.id, arguments
        )
        try:
            args = toolset.parse(call, arguments, active.targets.default, active.tool_options)
        except Invalid as error:
            await self._begin_apart(started)
            return await self.fail(call, error)
        shares_commit = active.unstored_reply is not None and self._gate.is_one_unit(args)
        if not shares_commit:
            await self._begin_apart(started)
        caller, acting = active.caller, active.caller.process
        assert acting is not None
        if intent:
            caller = replace(caller, process=replace(acting, is_resumed=True))
        elif answers:
            answered = replace(acting, approved=answers.approved, approval_id=answers.request_id, held=answers.held)
            caller = replace(caller, process=replace(answered, shown=str(arguments.get("input", ""))))
        stored, question = await self._gate.call_and_record(
            caller, args, partial(self._store_unless_asking, call, [started] if shares_commit else [])
        )
        await active.take_in(stored)
        if question is None:
            return None
        if call.name in active.tool_options.extras:  # the person must see what would really run
            arguments = arguments_of(args)
        approval = await questions.approval_for(
            active.kernel, caller, active.process, question, call, args.syscall, arguments, active.targets.attached
        )
        await active.kernel.db.write(
            lambda tx: approvals.ask(
                tx,
                active.process,
                active.last_message_id,
                approval,
                question,
                is_watched=any(kind.is_watched(tx, active.process) for kind in kinds.of(tx, active.process)),
            )
        )
        active.left = "waiting_hil"
        return None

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
        finished = ToolFinished(
            *active.address,
            call.name,
            toolset.syscall_name(call, active.tool_options),
            call.id,
            not result.is_error,
            shown,
            error,
        )
        return active.store_result(tx, result, outcome, [*signals, finished])
