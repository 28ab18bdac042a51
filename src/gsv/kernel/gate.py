"""The one way into every syscall: identity, capability, approval policy, audit."""

import asyncio
from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from gsv.kernel import accounts, audit
from gsv.kernel.approval import marks
from gsv.kernel.approval.actions import Action
from gsv.kernel.approval.judge import ApprovalNeeded, Denied, Judged
from gsv.kernel.caller import Caller
from gsv.kernel.context import Context
from gsv.kernel.kernel import Kernel
from gsv.kernel.limits.fair_queue import FairQueue
from gsv.kernel.measures import SyscallEnded
from gsv.kernel.notices import Runaway
from gsv.kernel.store import lanes
from gsv.kernel.store.transaction import Tx
from gsv.kernel.table import ContinueAsTask, Finish, Syscall, Table
from gsv.protocol.calls import Call, Result
from gsv.protocol.catalog import nearest
from gsv.protocol.errors import Forbidden, Invalid, NotFound, SyscallError, Unavailable
from gsv.protocol.fs import NATIVE_TARGET
from gsv.protocol.json_limits import require_modest

T = TypeVar("T")
Outcome = Result | SyscallError
Step = Callable[[Context], object]

_DECODE_INLINE_BYTES = 256 * 1024
_DECODING_AT_ONCE = 4


class Passed(Struct):
    outcome: Outcome
    judged: list[Judged]
    outside: str | None = None  # see `Context.outside`
    first_stands: bool = False


class Gate:
    def __init__(self, kernel: Kernel, table: Table) -> None:
        self._kernel = kernel
        self.syscalls, self._on_devices = table.entries, table.on_devices
        self._decoding = FairQueue(_DECODING_AT_ONCE, most_each=1)  # it holds the GIL, so more would gain nothing

    def entry(self, name: str) -> Syscall:
        if entry := self.syscalls.get(name):
            return entry
        raise NotFound(f"There is no syscall {name[:100]!r}.{nearest(name, self.syscalls)}")

    def is_for_device(self, args: Call[Any]) -> bool:
        if args.syscall not in self._on_devices:
            return False
        return getattr(args, "target", "") not in ("", NATIVE_TARGET) or bool(getattr(args, "session_id", None))

    def is_one_unit(self, args: Call[Any]) -> bool:
        """All that the call does happens in the transaction that records it."""
        return self._entry_for(args).mode == "write"

    def _entry_for(self, args: Call[Any]) -> Syscall:
        return self._on_devices[args.syscall] if self.is_for_device(args) else self.entry(args.syscall)

    async def decode(self, name: str, args: bytes | msgspec.Raw | str) -> Call[Any]:
        call = self.entry(name).call
        try:
            if len(args) > _DECODE_INLINE_BYTES:
                async with self._decoding.taken(lanes.current()):
                    return await asyncio.to_thread(_decoded, call, args)
            return _decoded(call, args)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            remedy = " Send less, or store it as a file and give its path." if "length <=" in str(error) else ""
            raise Invalid(f"Bad arguments for {name}: {error}.{remedy}") from error

    async def call(self, caller: Caller, args: Call[Any]) -> Result:
        outcome = (await self.call_after(caller, args, None)).outcome
        if isinstance(outcome, SyscallError):
            raise outcome
        return outcome

    async def call_after(self, caller: Caller, args: Call[Any], first: Step | None) -> Passed:
        """`first` runs before the handler, and is undone if the call is refused."""
        passage = _Passage(self._kernel, self._entry_for(args), caller, args, first)
        await passage.prepare()
        if caller.rehearsal is not None:
            passed = await passage.commit(passage.rehearse)
            caller.rehearsal.extend(passed.judged)
            if isinstance(passed.outcome, Forbidden) and not passed.outcome.details:  # by something other than a policy
                caller.rehearsal.append(Judged(Action(args.syscall, {}, ""), "deny", passed.outcome.message))
            return passed
        if passage.outcome is None or passage.is_audited(passage.outcome):
            passed = await passage.commit(passage.conclude)
        else:
            passed = Passed(passage.outcome, passage.judged)
            self._kernel.events.deliver(SyscallEnded(args.syscall, passed.outcome))
        passed.first_stands = passage.task_started or not isinstance(passed.outcome, SyscallError)
        return passed

    async def call_and_record(self, caller: Caller, args: Call[Any], record: Callable[[Tx, Outcome], T]) -> T:
        """`record` gets the outcome in the transaction that has the effect, so that both happen or neither."""
        passage = _Passage(self._kernel, self._entry_for(args), caller, args, None)
        await passage.prepare()
        return await passage.commit(lambda tx: record(tx, passage.conclude(tx).outcome))


def _decoded(call: type[Call[Any]], args: bytes | msgspec.Raw | str) -> Call[Any]:
    require_modest(args.encode() if isinstance(args, str) else bytes(args))
    return _decoder(call).decode(args)


@cache
def _decoder(call: type[Call[Any]]) -> msgspec.json.Decoder[Call[Any]]:
    return msgspec.json.Decoder(call)


def refusal(entry: Syscall, caller: Caller) -> Forbidden | None:
    if caller.owner.disabled:
        return accounts.disabled_error(caller.owner)
    if entry.who != "anyone" and not caller.is_person:
        return Forbidden(f"Only a person can use {entry.name}, not an agent or a process. Ask your owner to do it.")
    if entry.who == "administrators" and not caller.admin:
        return Forbidden(f"Only an administrator can use {entry.name}. Ask one, or use a token made with --admin.")
    if not caller.can(entry.name):
        return Forbidden(f"The account {caller.account.username} lacks the capability {entry.name}.")
    return None


class _Rehearsed(Exception):
    pass


class _Steps:
    """What a call does in a transaction. Apart from its passage, so that no cycle keeps a large result alive."""

    def __init__(self, entry: Syscall, caller: Caller, args: Call[Any], first: Step | None) -> None:
        self._entry, self._caller, self._args, self._first = entry, caller, args, first

    def admit(self, ctx: Context) -> Result:
        if self._first:
            self._first(ctx)
        if not self._entry.by_effects:
            ctx.declare(self.action())
        return Result()

    def admit_with(self, step: Callable[[Context], Any], ctx: Context) -> Any:
        self.admit(ctx)
        return step(ctx)

    def admit_only(self, ctx: Context, step: Step = lambda ctx: None) -> Result:
        self.admit_with(step, ctx)
        raise Unavailable(f"This is a rehearsal, so {self._entry.name} was judged but not run.")

    def handle(self, ctx: Context) -> Result:
        self.admit(ctx)
        result: Result = self._entry.handler(ctx, self._args)
        return result

    def action(self) -> Action:
        entry, args = self._entry, self._args
        named = getattr(args, "path", None) or getattr(args, "pid", None) or ""
        tags = entry.tags | {"mutating"} if entry.changes else entry.tags
        return call_action(self._caller, args, entry.subject(args) if entry.subject else named, *tags)


class _Passage:
    """One call on its way through the gate. It learns what a unit of work found only once that has committed."""

    def __init__(self, kernel: Kernel, entry: Syscall, caller: Caller, args: Call[Any], first: Step | None) -> None:
        self._kernel, self._entry, self._caller, self._args, self._first = kernel, entry, caller, args, first
        self._steps = _Steps(entry, caller, args, first)
        self._finish: Finish = self._steps.handle
        self.judged: list[Judged] = []
        self.task_started = False
        self._audit_ids: list[int] = []
        self._outside: str | None = None
        self.outcome: Outcome | None = refusal(entry, caller)

    async def prepare(self) -> None:
        """Everything that happens before the last transaction."""
        if self.outcome or self._entry.mode == "write":
            return
        db = self._kernel.db
        if self._entry.mode == "read":
            read = await db.read(partial(self._attempt, self._steps.handle))
            self.outcome, self.judged, self._outside = read.outcome, read.judged, read.outside
            return
        if self._entry.mode == "staged":
            await self._run_staged()
            return
        if self._caller.rehearsal is not None and not self._entry.by_effects:
            self._finish = self._steps.admit_only
            return
        if self._first or not (self._caller.is_person or self._entry.by_effects):
            # A task cannot be rolled back, so it is judged before it starts.
            admitted = await db.write(partial(self._attempt, self._steps.admit))
            self.judged = admitted.judged
            if isinstance(admitted.outcome, SyscallError):
                self.outcome = admitted.outcome
                return
        self.task_started = True
        try:
            self._finish = await self._entry.handler(self._kernel, self._caller, self._args)
        except SyscallError as error:
            self.outcome = error

    async def commit(self, last: Callable[[Tx], T]) -> T:
        def unit(tx: Tx) -> T | ContinueAsTask:
            try:
                return last(tx)
            except ContinueAsTask as detour:  # the handler's savepoint has undone its work
                return detour.with_traceback(None)  # which would hold the large arguments in a cycle

        while isinstance(done := await self._kernel.db.write(unit), ContinueAsTask):
            try:
                self._finish = partial(self._steps.admit_with, await done.task(self._kernel))
            except SyscallError as error:
                self.outcome = error
        return done

    async def _run_staged(self) -> None:
        try:
            finish = await self._entry.handler(self._kernel, self._caller, self._args, self._commit_effects)
            self._finish = finish if self.task_started else partial(self._steps.admit_with, finish)
        except _Rehearsed:
            pass
        except SyscallError as error:
            self.outcome = error

    async def _commit_effects(self, step: Callable[[Context], Any]) -> Any:
        if self._caller.rehearsal is not None:
            self._finish = partial(self._steps.admit_only, step=step)
            raise _Rehearsed

        def admit(tx: Tx) -> tuple[Passed, list[int]]:
            passed = self._attempt(partial(self._steps.admit_with, step), tx)
            if isinstance(passed.outcome, SyscallError):
                return passed, self._audit_ids
            # Now, since an abort or a crash may keep it from concluding.
            self._mark_run(tx, passed.outside)
            return passed, audit.begin(tx, self._caller, self._to_audit(passed))

        admitted, self._audit_ids = await self._kernel.db.write(admit)
        self.judged = admitted.judged
        if isinstance(admitted.outcome, SyscallError):
            raise admitted.outcome
        self.task_started = True
        return admitted.outcome

    def conclude(self, tx: Tx) -> Passed:
        passed = self._attempt(self._finish, tx) if self.outcome is None else Passed(self.outcome, self.judged)
        self._mark_run(tx, passed.outside or self._outside)
        if begun := self._audit_ids or audit.begun_before_restart(tx, self._caller):
            audit.settle(tx, begun, passed.outcome)
        elif self.is_audited(passed.outcome):
            audit.record(tx, self._caller, self._to_audit(passed), passed.outcome)
        if isinstance(passed.outcome, Runaway) and not self._caller.is_person:
            passed.outcome.tell_owner(tx, self._caller)
        tx.emit(SyscallEnded(self._entry.name, passed.outcome))
        return passed

    def _mark_run(self, tx: Tx, source: str | None) -> None:
        if self._caller.process:
            marks.put(tx, self._caller.process.run_id, source)

    def rehearse(self, tx: Tx) -> Passed:
        try:
            with tx.savepoint():
                passed = self.conclude(tx)
                raise _Rehearsed
        except _Rehearsed:
            return passed

    def is_audited(self, outcome: Outcome) -> bool:
        """All but what a person merely reads of their own."""
        caller = self._caller
        return self._entry.changes or not caller.is_person or caller.is_root or isinstance(outcome, Forbidden)

    def _to_audit(self, passed: Passed) -> list[Judged]:
        return passed.judged or [Judged(self._steps.action(), "auto", "")]

    def _attempt(self, step: Finish, tx: Tx) -> Passed:
        ctx = Context(tx, self._caller, list(self.judged))
        try:
            with tx.savepoint():
                try:
                    result = step(ctx)
                except SyscallError as error:
                    # A change that fails anyway needs no answer. But an error can tell what a read would.
                    if not isinstance(error, Denied | ApprovalNeeded) and any(map(_is_open_read, ctx.judged)):
                        ctx.require_answers()
                    raise
                ctx.require_answers()
                return Passed(result, ctx.judged, ctx.outside)
        except SyscallError as error:
            return Passed(error, ctx.judged)


def _is_open_read(judged: Judged) -> bool:
    return judged.verdict == "ask" and "mutating" not in judged.action.tags


def call_action(caller: Caller, args: Call[Any], subject: str, *tags: str) -> Action:
    # A person's arguments are not judged, and may hold passwords or whole files.
    fields = {"target": getattr(args, "target", None)} if caller.is_person else arguments_of(args)
    return Action(args.syscall, fields, subject, frozenset(tags))


def arguments_of(args: Call[Any]) -> dict[str, Any]:
    """As JSON values under their wire names, defaults included."""
    fields: dict[str, Any] = msgspec.to_builtins(
        dict(zip(args.__struct_encode_fields__, msgspec.structs.astuple(args), strict=True))
    )
    return fields
