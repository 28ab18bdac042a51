"""proc.undo: the native changes in one transaction, and then those on devices."""

import posixpath

from msgspec import Struct

from gsv.kernel.caller import Caller
from gsv.kernel.context import Context
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.columns import new_id
from gsv.kernel.table import Admit, Finish, Table
from gsv.protocol import driver
from gsv.protocol.errors import Conflict, Invalid, SyscallError
from gsv.protocol.oversight import Undo, UndoResult
from gsv.runtime.fs import blobs, versions
from gsv.runtime.fs.nodes import Node
from gsv.runtime.fs.versions import RunChange
from gsv.runtime.process.syscalls import diff
from gsv.services.devices import effects
from gsv.services.devices import fs as device_fs
from gsv.services.devices.exchange import Exchange

table = Table()


class Reversal(Struct):
    exchange: Exchange
    original: RunChange
    change: driver.Change


@table.staged()
async def undo(kernel: Kernel, caller: Caller, args: Undo, admit: Admit) -> Finish:
    _, args.run_id, changes = await kernel.db.read(lambda tx: diff.to_undo(Context(tx, caller), args))
    conversation_id = await kernel.db.read(lambda tx: versions.conversation_of(tx, str(args.run_id)))
    reversals, moved_on = await _plan(kernel, caller, [change for change in changes if not change.is_native])

    def begin(ctx: Context) -> UndoResult:
        pid, run_id, current = diff.to_undo(ctx, args)
        undone = diff.undo_native(ctx, run_id, current, moved_on) + [each.original for each in reversals]
        if args.skip and not undone:  # or the run could never be undone
            raise Invalid("Every change is kept, so nothing was undone. Keep fewer.")
        for each in reversals:
            ctx.declare(effects.change_action(each.exchange, each.change, "fs.write"))
        return UndoResult(pid, run_id, diff.summary(sorted(undone, key=lambda change: change.path)))

    begun = await admit(begin) if reversals else None
    await _revert_all(kernel, caller, reversals)

    def finish(ctx: Context) -> UndoResult:
        result = begun or begin(ctx)
        diff.tell_of_undo(ctx, result, conversation_id)
        versions.close_undone(ctx.tx, result.run_id, {change.path for change in changes}, native=False)
        return result

    return finish


async def _plan(kernel: Kernel, caller: Caller, changes: list[RunChange]) -> tuple[list[Reversal], list[str]]:
    """Returns the reversals in order, and the files that have changed since. A file that is as it was needs none."""
    exchanges: dict[str, Exchange] = {}
    going: set[str] = set()
    reversals, moved_on = [], []
    for original in reversed(changes):  # so a folder comes after its entries
        device_id, _, path = original.path.partition(":")
        if device_id not in exchanges:
            exchanges[device_id] = await Exchange.open(kernel, caller, device_id, "fs.write")
        found = await exchanges[device_id].ask(driver.Inspect(path, with_data=caller.process is not None))
        now = versions.identity(effects.node_of(found.version))
        old, new = original.before, original.after
        sets_mode = bool(old and new and old.mode != new.mode and found.version and found.version.mode == new.mode)
        if now == versions.identity(old) and not sets_mode:
            continue
        if original.interleaved or now != versions.identity(original.after) or found.place.path != path:
            moved_on.append(original.path)
        elif original.before or going.issuperset(posixpath.join(original.path, name) for name in found.entries):
            going |= set() if original.before else {original.path}
            change = driver.Change(found.place, found.version, _version(old), sets_mode)
            reversals.append(Reversal(exchanges[device_id], original, change))
    removals = [each for each in reversals if each.change.after is None]
    return removals + [each for each in reversed(reversals) if each.change.after], moved_on


def _version(node: Node | None) -> driver.Version | None:
    return driver.Version(node.kind, node.ref, node.size, node.mode) if node else None


async def _revert_all(kernel: Kernel, caller: Caller, reversals: list[Reversal]) -> None:
    """Reverts one file at a time, so that only one is in memory."""
    for done, each in enumerate(reversals):
        try:
            await _revert(kernel, caller, each.exchange, each.change)
        except SyscallError as error:
            raise Conflict(f"{error} {done} of {len(reversals)} changes on devices were undone. Undo again.") from error


async def _revert(kernel: Kernel, caller: Caller, exchange: Exchange, change: driver.Change) -> None:
    if (old := change.after) and old.kind == "file":
        old.data = await kernel.db.read(lambda tx: blobs.read(tx, old.ref))
    is_recorded = caller.process and effects.is_undoable(change.before)
    if is_recorded:
        kept = await device_fs.blobs_for(kernel, caller, [change])
        await kernel.db.write(lambda tx: effects.remember(Context(tx, caller), exchange, [change], kept, merges=True))
    request = driver.Apply(new_id("call"), effects.lean([change]))
    await (device_fs.apply(kernel, caller, exchange, request, merges=True) if is_recorded else exchange.act(request))
    change.before = change.after = None
