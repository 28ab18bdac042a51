"""fs.copy: a file to, from or between devices, a chunk at a time."""

import asyncio
import posixpath
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager

from msgspec.structs import replace

from gsv.base.tools.diff import MAX_DIFFED_BYTES
from gsv.base.tools.errors import file_errors
from gsv.base.tools.hashing import CHUNK_BYTES, chunk_hashes, hash_of_chunks
from gsv.kernel.approval.actions import Action
from gsv.kernel.caller import Caller
from gsv.kernel.context import Context
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.columns import new_id
from gsv.kernel.table import Admit, Finish, Table
from gsv.protocol import driver
from gsv.protocol.devices import Copy, CopyResult, Location
from gsv.protocol.errors import Invalid, TooLarge
from gsv.protocol.fs import MAX_FILE_BYTES, NATIVE_TARGET
from gsv.runtime.fs.blobs import Content
from gsv.runtime.fs.chunk_upkeep import store_ahead
from gsv.runtime.fs.commit import commit
from gsv.runtime.fs.view import View
from gsv.runtime.fs.workspace import Workspace
from gsv.services.devices import copy_folder, effects
from gsv.services.devices import fs as device_fs
from gsv.services.devices.exchange import Exchange

table = Table()


class _NativeSource:
    def __init__(self, location: Location) -> None:
        self._path, self._data = location.path, b""
        self.size, self.mode, self.stamp = 0, 0, ""

    @contextmanager
    def declaring(self, ctx: Context) -> Iterator[None]:
        """Reads it too: only now are the calling script's own changes saved."""
        files = View(ctx)
        with file_errors():
            place, node = files.existing(files.absolute(self._path))
            files.declare_read(place.path)
            self._data = files.read(place.path)
        self.size, self.mode, self.stamp = len(self._data), node.mode, node.ref
        yield

    async def chunks(self) -> AsyncGenerator[bytes, None]:
        for offset in range(0, self.size or 1, CHUNK_BYTES):
            yield self._data[offset : offset + CHUNK_BYTES]


class _DeviceSource:
    def __init__(self, exchange: Exchange, found: driver.Located) -> None:
        self._exchange, self._found = exchange, found
        self.size, self.mode, self.stamp = found.size, found.mode, found.stamp
        self.is_file = found.kind == "file" and not found.unreadable

    @contextmanager
    def declaring(self, ctx: Context) -> Iterator[None]:
        with effects.declaring(ctx, effects.file_action(self._exchange, "fs.read", self._found.place)):
            self._exchange.raise_if(self._found.unreadable)
            yield

    async def chunks(self) -> AsyncGenerator[bytes, None]:
        """Fetches each chunk while the one before it is being stored."""
        coming = self._fetch(0)
        try:
            for offset in range(CHUNK_BYTES, self.size, CHUNK_BYTES):
                chunk, coming = await coming, self._fetch(offset)
                yield chunk.data
            yield (await coming).data
        finally:
            coming.cancel()

    def _fetch(self, offset: int) -> asyncio.Task[driver.Chunk]:
        return asyncio.create_task(self._exchange.act(driver.Download(self._found.place.path, self.stamp, offset)))


@table.staged(by_effects=True, subject=lambda args: f"{args.source} to {args.destination}")
async def copy(kernel: Kernel, caller: Caller, args: Copy, admit: Admit) -> Finish:
    origin, name = args.source, posixpath.basename(args.source.path.rstrip("/"))
    if origin.target == args.destination.target == NATIVE_TARGET:
        raise Invalid("Neither path is on a device. Write one as DEVICE:PATH, or use the shell's cp.")
    if args.recursive and (folder := await copy_folder.read(kernel, caller, origin)):
        return await copy_folder.write(kernel, caller, folder, args, admit)
    if origin.target == NATIVE_TARGET:
        return await _to_device(kernel, caller, _NativeSource(origin), args, name, admit)
    exchange = await Exchange.open(kernel, caller, origin.target, "fs.read")
    source = _DeviceSource(exchange, await exchange.ask(driver.Locate(origin.path)))
    if args.destination.target == NATIVE_TARGET:
        return await _to_native(kernel, source, args.destination.path, name)
    return await _to_device(kernel, caller, source, args, name, admit)


async def _to_native(kernel: Kernel, source: _DeviceSource, typed: str, name: str) -> Finish:
    fits = source.is_file and source.size <= MAX_FILE_BYTES
    data = Content.of(*([chunk async for chunk in source.chunks()] if fits else [b""]))
    await store_ahead(kernel, [data])

    def finish(ctx: Context) -> CopyResult:
        with source.declaring(ctx), file_errors():
            if not fits:
                most = MAX_FILE_BYTES // 2**20
                raise TooLarge(f"A native file may have {most} MiB. Copy it straight to another device.")
            files = Workspace(ctx)
            path = files.absolute(typed)
            if path.endswith("/") or ((node := files.locate(path).node) and node.kind == "dir"):
                path = posixpath.join(path, name)
            copy_folder.write_native(files, path, data, source.mode)
            commit(files)
        return CopyResult(path, len(data))

    return finish


async def _to_device(
    kernel: Kernel, caller: Caller, source: _NativeSource | _DeviceSource, args: Copy, name: str, admit: Admit
) -> Finish:
    exchange = await Exchange.open(kernel, caller, args.destination.target, "fs.write")
    destination = await exchange.ask(driver.Locate(args.destination.path, name))
    path = destination.place.path
    old = await exchange.ask(driver.Inspect(path, with_data=caller.process is not None))
    after = driver.Version("file")
    change, key = driver.Change(old.place, old.version, after), new_id("call")
    is_undoable = effects.is_undoable(old.version)

    def writing() -> Action:
        action = effects.change_action(exchange, change, "fs.write")
        action.subject += (
            f" ({source.size} bytes from {args.source}{'' if is_undoable else ', which cannot be undone'})"
        )
        action.effect, action.versions = f"{action.effect} {args.source} {source.stamp}", None
        action.tags |= set() if is_undoable else {"destructive"}
        return action

    def approve(ctx: Context) -> None:
        with source.declaring(ctx):
            if destination.unwritable:
                effects.declare_failed(ctx, writing())
                exchange.raise_if(destination.unwritable)
        ctx.declare(writing())

    await admit(approve)
    try:
        after.mode, hashes, last = (old.version or source).mode & 0o777, [], b""
        async with aclosing(source.chunks()) as chunks:
            async for last in chunks:
                await exchange.act(driver.Upload(key, path, after.size, last))
                hashes += chunk_hashes(last)
                after.size += len(last)
        after.ref = hash_of_chunks(hashes)
        if is_undoable:
            blobs = await device_fs.blobs_for(kernel, caller, [replace(change, after=None)])
            blobs += [Content.of(last)] if after.size == len(last) <= MAX_DIFFED_BYTES else []
            await kernel.db.write(
                lambda tx: effects.remember(Context(tx, caller), exchange, [change], blobs, merges=True)
            )
        request = driver.Apply(key, effects.lean([change]))
        await (
            device_fs.apply(kernel, caller, exchange, request, merges=True) if is_undoable else exchange.act(request)
        )
    except BaseException:
        exchange.link.tell(driver.End([key]))
        raise
    return lambda ctx: CopyResult(effects.record_name(exchange, path), after.size)
