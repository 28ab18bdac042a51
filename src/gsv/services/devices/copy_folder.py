"""fs.copy of a whole folder. Every file that it reads and writes is judged, in one question, before any is written."""

import posixpath
from collections.abc import Callable

from msgspec import Struct

from gsv.base.tools import folders
from gsv.base.tools.errors import file_errors
from gsv.base.tools.hashing import hash_of
from gsv.kernel.caller import Caller
from gsv.kernel.context import Context
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.columns import new_id
from gsv.kernel.table import Admit, Finish
from gsv.protocol import driver
from gsv.protocol.devices import Copy, CopyResult, Location
from gsv.protocol.fs import NATIVE_TARGET
from gsv.runtime.fs.blobs import Content
from gsv.runtime.fs.chunk_upkeep import store_ahead
from gsv.runtime.fs.commit import commit
from gsv.runtime.fs.view import View
from gsv.runtime.fs.workspace import Workspace
from gsv.services.devices import effects
from gsv.services.devices import fs as device_fs
from gsv.services.devices.exchange import Exchange


class Folder(Struct):
    path: str
    items: list[driver.Item]
    declare_reads: Callable[[Context], None]  # it also raises what kept the folder from being read

    @property
    def size(self) -> int:
        return sum(len(item.version.data or b"") for item in self.items)


async def read(kernel: Kernel, caller: Caller, source: Location) -> Folder | None:
    """Returns None if the source is no folder."""
    if source.target == NATIVE_TARGET:
        return await kernel.db.read(lambda tx: _read_native(View(Context(tx, caller)), source.path))
    exchange = await Exchange.open(kernel, caller, source.target, "fs.read")
    if (found := await exchange.ask(driver.Locate(source.path))).kind != "dir":
        return None
    packed = await exchange.ask(driver.Pack(found.place.path))
    folders.check(packed.items)

    def declare_reads(ctx: Context) -> None:
        for place in (found.place, *(item.place for item in packed.items[1:] if item.place)):
            ctx.declare(effects.file_action(exchange, "fs.read", place))
        if packed.failure:  # it may name an entry
            ctx.require_answers()
            exchange.raise_if(packed.failure)

    return Folder(found.place.path, [driver.Item(it.name, it.version) for it in packed.items], declare_reads)


def _read_native(files: View, typed: str) -> Folder | None:
    with file_errors():
        top, node = files.existing(files.absolute(typed))
        if node.kind != "dir":
            return None
        budget, items, places = folders.Budget(top.path), [], [top]
        for place in places:
            assert place.node is not None
            node = place.node
            budget.take(node.size if node.kind == "file" else 0)
            version = driver.Version(node.kind, node.ref if node.kind == "link" else "", mode=node.mode)
            if node.kind == "file":
                data = files.read(place.path)
                version = driver.Version("file", hash_of(data), len(data), node.mode, data)
            elif node.kind == "dir":
                places += files.entries(place, folders.MAX_ITEMS)
            items.append(driver.Item(place.path[len(top.path) :].lstrip("/"), version))

    def declare_reads(ctx: Context) -> None:
        view = View(ctx)
        for place in places:
            view.declare_read(place.path)

    return Folder(top.path, items, declare_reads)


async def write(kernel: Kernel, caller: Caller, folder: Folder, args: Copy, admit: Admit) -> Finish:
    if not folder.items:
        return lambda ctx: _unread(ctx, folder)
    typed = posixpath.basename(args.source.path.rstrip("/"))
    name = {"~": posixpath.basename(folder.path), "..": "."}.get(typed, typed)
    if args.destination.target == NATIVE_TARGET:
        return await _to_native(kernel, folder, args.destination.path, name)
    exchange = await Exchange.open(kernel, caller, args.destination.target, "fs.write")
    tried = await exchange.ask(driver.Unpack(args.destination.path, name, folder.items))
    contents = await device_fs.blobs_for(kernel, caller, tried.changes)

    def approve(ctx: Context) -> None:
        folder.declare_reads(ctx)
        if tried.failure:
            effects.declare_failed(ctx, effects.file_action(exchange, "fs.write", tried.place))
            exchange.raise_if(tried.failure)
        for change in tried.changes:
            ctx.declare(effects.change_action(exchange, change, "fs.write"))
        effects.remember(ctx, exchange, tried.changes, contents, merges=True)

    await admit(approve)
    request = driver.Apply(new_id("call"), effects.lean(tried.changes))
    await device_fs.apply(kernel, caller, exchange, request, merges=True)
    return lambda ctx: CopyResult(effects.record_name(exchange, tried.place.path), folder.size)


def _unread(ctx: Context, folder: Folder) -> CopyResult:
    folder.declare_reads(ctx)
    return CopyResult(folder.path, 0)


async def _to_native(kernel: Kernel, folder: Folder, typed: str, name: str) -> Finish:
    contents = [Content.of(item.version.data or b"") for item in folder.items]
    await store_ahead(kernel, contents)

    def finish(ctx: Context) -> CopyResult:
        folder.declare_reads(ctx)
        files = Workspace(ctx)
        with file_errors():
            top = folders.goal(
                files.absolute(typed), name, lambda it: files.exists(it) and files.stat(it).kind == "dir"
            )
            top = files.locate(top).path
            for item, content in zip(folder.items, contents, strict=True):
                _put(files, posixpath.join(top, item.name) if item.name else top, item.version, content)
            commit(files)
        return CopyResult(top, folder.size)

    return finish


def _put(files: Workspace, path: str, version: driver.Version, content: Content) -> None:
    before = files.locate(path, follow=False).node
    if before and before.kind != version.kind:
        raise folders.in_the_way(path, before.kind)
    if version.kind == "file":
        write_native(files, path, content, version.mode)
    elif version.kind == "link":
        if before:
            files.remove(path, recursive=False)
        files.symlink(version.ref, path)
    elif not before:
        files.mkdir(path, parents=False)
        if not version.mode & 0o077:
            files.keep_private(path)


def write_native(files: Workspace, path: str, content: Content, mode: int) -> None:
    """Of a device's mode, it keeps whether the file is a program, and whether it is private."""
    files.write_content(path, content)
    if mode & 0o100:
        files.chmod(path, files.stat(path).mode | 0o100)
    if not mode & 0o077:
        files.keep_private(path)
