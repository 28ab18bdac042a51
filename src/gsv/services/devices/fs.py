"""The five file tools on a device. The device works a call out; the kernel judges that, and then has it applied."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import Any

import msgspec
from msgspec import Raw

from gsv.kernel.approval.actions import Action
from gsv.kernel.arguments import arguments_of
from gsv.kernel.caller import Caller
from gsv.kernel.context import Context
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.columns import new_id
from gsv.kernel.table import Admit, Finish, Table
from gsv.protocol import driver, fs, pieces
from gsv.protocol.calls import Call, Result, result_type
from gsv.protocol.devices import DeviceSearch, PartialSearch
from gsv.protocol.errors import Forbidden, SyscallError
from gsv.protocol.oversight import Verdict
from gsv.runtime.fs.blobs import Content
from gsv.runtime.fs.chunk_upkeep import store_ahead
from gsv.services.devices import effects, intents
from gsv.services.devices.exchange import Exchange, OutcomeUnknown
from gsv.services.devices.intents import Intent

table = Table()

_HASHED_INLINE_BYTES = 2**18


async def _try(exchange: Exchange, args: Call[Any], skip: Sequence[str] = (), check_only: bool = False) -> driver.Tried:
    args, values = await asyncio.to_thread(pieces.detach, args) if pieces.is_long(args) else (args, [])
    encoded = Raw(msgspec.json.encode(args))
    return await exchange.ask(driver.Try(args.syscall, encoded, list(map(bytes, values)), list(skip), check_only))


def _judged_result(ctx: Context, exchange: Exchange, args: Call[Any], tried: driver.Tried) -> Any:
    action = effects.file_action(exchange, args.syscall, tried.place, arguments_of(args))
    if tried.failure and not _tells_content(ctx, exchange, args, tried):
        effects.declare_failed(ctx, action)
    else:
        ctx.declare(action)
    exchange.raise_if(tried.failure)
    return exchange.link.decode(tried.result, result_type(type(args)))


def _tells_content(ctx: Context, exchange: Exchange, args: Call[Any], tried: driver.Tried) -> bool:
    """Edits that failed unasked would spell out a file that the caller may not read, one guess at a time."""
    is_guess = isinstance(args, fs.Edit) and tried.read is not None
    return is_guess and ctx.judge(effects.file_action(exchange, "fs.read", tried.place)).verdict != "auto"


@table.on_device(changes=False)
async def read_file(kernel: Kernel, caller: Caller, args: fs.Read, admit: Admit) -> Finish:
    exchange = await Exchange.open(kernel, caller, args.target, args.syscall)
    tried = await _try(exchange, args)

    def finish(ctx: Context) -> Result:
        result: Result = _judged_result(ctx, exchange, args, tried)
        effects.note_read(ctx, exchange, tried.place.path, tried.read)
        return result

    return finish


@table.on_device(changes=False)
async def search_files(kernel: Kernel, caller: Caller, args: fs.Search, admit: Admit) -> Finish:
    exchange = await Exchange.open(kernel, caller, args.target, args.syscall)
    left_out: dict[str, Verdict] = {}
    if not caller.is_person:  # a search of a whole disk should not run before it asks
        checked = await _try(exchange, args, check_only=True)
        if checked.failure:
            return partial(_judged_result, exchange=exchange, args=args, tried=checked)
        action = effects.file_action(exchange, args.syscall, checked.place, arguments_of(args))
        if (await kernel.db.read(lambda tx: Context(tx, caller).judge(action))).verdict != "auto":
            return partial(_refuse, action)
        if args.query:  # these are found apart from the query, or the result would tell whether a secret holds it
            secrets = (await exchange.ask(driver.FindSecrets(checked.place.path, args.include))).places
            left_out = await kernel.db.read(lambda tx: _left_out(Context(tx, caller), exchange, secrets, checked.place))
    tried = await _try(exchange, args, skip=list(left_out))

    def finish(ctx: Context) -> Result:
        result: fs.SearchResult = _judged_result(ctx, exchange, args, tried)

        def allowed(places: list[driver.Place], by_name: bool) -> list[str]:
            """A name alone is held back only where the policy denies the file."""
            verdicts = _left_out(ctx, exchange, places, tried.place)
            return [it.path for it in places if it.path not in verdicts or (by_name and verdicts[it.path] == "ask")]

        shown = set(allowed(tried.found, by_name=not args.query))
        matches = [match for match in result.matches if match.path in shown]
        skipped = allowed(tried.skipped, by_name=True)
        unsearched = [each for each in result.unsearched if each.path in shown]
        if askable := [path for path, verdict in left_out.items() if verdict == "ask"]:
            return PartialSearch(matches, len(matches), result.truncated, unsearched, skipped, askable)
        return DeviceSearch(matches, len(matches), result.truncated, unsearched, skipped)

    return finish


def _refuse(action: Action, ctx: Context) -> Result:
    ctx.declare(action)
    raise Forbidden("The grants changed during this search. Search again.")  # the policy's objection comes first


def _left_out(
    ctx: Context, exchange: Exchange, files: list[driver.Place], searched: driver.Place
) -> dict[str, Verdict]:
    """Allowing a search covers the files that are no more sensitive than the place searched."""
    left_out: dict[str, Verdict] = {}
    for file in files:
        verdicts = {ctx.judge(effects.file_action(exchange, name, file)).verdict for name in ("fs.read", "fs.search")}
        if "deny" in verdicts:
            left_out[file.path] = "deny"
        elif "ask" in verdicts and not set(file.tags) <= set(searched.tags):
            left_out[file.path] = "ask"
    return left_out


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
    exchange = await Exchange.open(kernel, caller, args.target, args.syscall)
    tried = await _try(exchange, args)
    if tried.failure or not tried.changes:
        return partial(_judged_result, exchange=exchange, args=args, tried=tried)
    blobs = await blobs_for(kernel, caller, changes := tried.changes)
    request = driver.Apply(new_id("call"), effects.lean(changes))
    planned = Intent(exchange.device_id, exchange.hello.instance, None, request, bytes(tried.result))

    def approve(ctx: Context) -> None:
        action = effects.change_action(exchange, changes[-1], args.syscall, arguments_of(args))
        with effects.declaring(ctx, action):
            effects.remember(ctx, exchange, changes, blobs, merges=merges)
        intents.store(ctx, planned, f"{args.syscall} {action.subject} was sent to the device")

    await admit(approve)
    return await _finish(kernel, caller, exchange, args, planned, merges)


async def blobs_for(kernel: Kernel, caller: Caller, changes: list[driver.Change]) -> list[Content]:
    if caller.process is None:  # only runs are undone
        return []
    size = sum(len(version.data or b"") for c in changes for version in (c.before, c.after) if version)
    if size <= _HASHED_INLINE_BYTES:
        return effects.blobs_of(changes)
    await store_ahead(kernel, contents := await asyncio.to_thread(effects.blobs_of, changes))
    return contents


async def _finish(
    kernel: Kernel, caller: Caller, exchange: Exchange, args: Call[Any], intent: Intent, merges: bool
) -> Finish:
    assert intent.apply is not None
    await apply(kernel, caller, exchange, intent.apply, merges)

    def finish(ctx: Context) -> Result:
        intents.clear(ctx)
        result: Result = exchange.link.decode(Raw(intent.result), result_type(type(args)))
        return result

    return finish


async def apply(kernel: Kernel, caller: Caller, exchange: Exchange, request: driver.Apply, merges: bool) -> None:
    """Applies changes that `effects.remember` has recorded."""
    try:
        await exchange.act(request)
    except OutcomeUnknown:
        raise
    except SyscallError:
        await kernel.db.write(
            lambda tx: effects.take_back(Context(tx, caller), exchange, request.changes, merges=merges)
        )
        raise
