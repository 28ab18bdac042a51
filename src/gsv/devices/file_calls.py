"""The five file tools on a device. The device works a call out; the kernel judges that, and then has it applied."""

import asyncio
from functools import partial
from typing import Any

import msgspec
from msgspec import Raw

from gsv.devices import effects, intents
from gsv.devices.intents import Intent
from gsv.devices.line import Line, OutcomeUnknown
from gsv.fs.blobs import Content
from gsv.fs.chunk_upkeep import store_ahead
from gsv.kernel.approval.actions import Action
from gsv.kernel.caller import Caller
from gsv.kernel.context import Context
from gsv.kernel.gate import arguments_of
from gsv.kernel.kernel import Kernel
from gsv.kernel.table import Admit, Finish, Table
from gsv.protocol import driver, fs, pieces
from gsv.protocol.calls import Call, Result, result_type
from gsv.protocol.errors import Forbidden, SyscallError
from gsv.store.columns import new_id

table = Table()

_HASHED_INLINE_BYTES = 2**18


async def _try(line: Line, args: Call[Any]) -> driver.Tried:
    args, values = await asyncio.to_thread(pieces.detach, args) if pieces.is_long(args) else (args, [])
    return await line.ask(driver.Try(args.syscall, Raw(msgspec.json.encode(args)), list(map(bytes, values))))


def _judged_result(ctx: Context, line: Line, args: Call[Any], tried: driver.Tried) -> Any:
    ctx.declare(effects.file_action(line, args.syscall, tried.place, arguments_of(args)))
    if failure := tried.failure:
        raise line.link.error(failure.code, failure.message)
    return line.link.decode(tried.result, result_type(type(args)))


@table.on_device(changes=False)
async def read_file(kernel: Kernel, caller: Caller, args: fs.Read, admit: Admit) -> Finish:
    line = await Line.open(kernel, caller, args.target, args.syscall)
    tried = await _try(line, args)

    def finish(ctx: Context) -> Result:
        result: Result = _judged_result(ctx, line, args, tried)
        effects.note_read(ctx, line, tried.place.path, tried.read)
        return result

    return finish


@table.on_device(changes=False)
async def search_files(kernel: Kernel, caller: Caller, args: fs.Search, admit: Admit) -> Finish:
    line = await Line.open(kernel, caller, args.target, args.syscall)
    if not caller.is_person:  # a search of a whole disk should not run before it asks
        place = (await line.ask(driver.Locate(args.path))).place
        action = effects.file_action(line, args.syscall, place, arguments_of(args))
        if (await kernel.db.read(lambda tx: Context(tx, caller).judge(action))).verdict != "auto":
            return partial(_refuse, action)
    tried = await _try(line, args)

    def finish(ctx: Context) -> Result:
        result: fs.SearchResult = _judged_result(ctx, line, args, tried)
        shown = {place.path for place in tried.found if _may_show(ctx, line, place, tried.place)}
        matches = [match for match in result.matches if match.path in shown]
        return fs.SearchResult(matches, len(matches), result.truncated)

    return finish


def _refuse(action: Action, ctx: Context) -> Result:
    ctx.declare(action)
    raise Forbidden("The grants changed during this search. Search again.")  # the policy's objection comes first


def _may_show(ctx: Context, line: Line, file: driver.Place, searched: driver.Place) -> bool:
    """Allowing a search covers the files that are no more sensitive than the place searched."""
    verdicts = {ctx.judge(effects.file_action(line, name, file)).verdict for name in ("fs.read", "fs.search")}
    return "deny" not in verdicts and ("ask" not in verdicts or set(file.tags) <= set(searched.tags))


@table.on_device()
async def write_file(kernel: Kernel, caller: Caller, args: fs.Write, admit: Admit) -> Finish:
    return await _change(kernel, caller, args, admit, merges=args.append)


@table.on_device()
async def edit_file(kernel: Kernel, caller: Caller, args: fs.Edit, admit: Admit) -> Finish:
    return await _change(kernel, caller, args, admit, merges=True)


@table.on_device()
async def delete_file(kernel: Kernel, caller: Caller, args: fs.Delete, admit: Admit) -> Finish:
    return await _change(kernel, caller, args, admit, merges=False)


async def _change(
    kernel: Kernel, caller: Caller, args: fs.Write | fs.Edit | fs.Delete, admit: Admit, merges: bool
) -> Finish:
    if intent := await intents.interrupted(kernel, caller):
        return await _finish(kernel, caller, await intents.line_for(kernel, intent), args, intent, merges)
    line = await Line.open(kernel, caller, args.target, args.syscall)
    tried = await _try(line, args)
    if tried.failure or not tried.changes:
        return partial(_judged_result, line=line, args=args, tried=tried)
    blobs = await blobs_for(kernel, caller, changes := tried.changes)
    request = driver.Apply(new_id("call"), effects.lean(changes))
    planned = Intent(line.device_id, line.hello.instance, None, request, bytes(tried.result))

    def approve(ctx: Context) -> None:
        ctx.declare(action := effects.change_action(line, changes[-1], args.syscall, arguments_of(args)))
        effects.remember(ctx, line, changes, blobs, merges=merges)
        intents.store(ctx, planned, f"{args.syscall} {action.subject} was sent to the device")

    await admit(approve)
    return await _finish(kernel, caller, line, args, planned, merges)


async def blobs_for(kernel: Kernel, caller: Caller, changes: list[driver.Change]) -> list[Content]:
    if caller.process is None:  # only runs are undone
        return []
    size = sum(len(version.data or b"") for c in changes for version in (c.before, c.after) if version)
    if size <= _HASHED_INLINE_BYTES:
        return effects.blobs_of(changes)
    await store_ahead(kernel, contents := await asyncio.to_thread(effects.blobs_of, changes))
    return contents


async def _finish(kernel: Kernel, caller: Caller, line: Line, args: Call[Any], intent: Intent, merges: bool) -> Finish:
    assert intent.apply is not None
    await apply(kernel, caller, line, intent.apply, merges)

    def finish(ctx: Context) -> Result:
        intents.clear(ctx)
        result: Result = line.link.decode(Raw(intent.result), result_type(type(args)))
        return result

    return finish


async def apply(kernel: Kernel, caller: Caller, line: Line, request: driver.Apply, merges: bool) -> None:
    """For changes that `effects.remember` has recorded."""
    try:
        await line.act(request)
    except OutcomeUnknown:
        raise
    except SyscallError:
        await kernel.db.write(lambda tx: effects.take_back(Context(tx, caller), line, request.changes, merges=merges))
        raise
