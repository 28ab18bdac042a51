"""The five file tools, on the native filesystem."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from gsv.base.tools import change, read, search
from gsv.base.tools.errors import file_errors
from gsv.kernel.arguments import arguments_of
from gsv.kernel.context import Context
from gsv.kernel.table import Table
from gsv.protocol import fs
from gsv.protocol.errors import NotFound
from gsv.runtime.fs import large_files
from gsv.runtime.fs.commit import commit
from gsv.runtime.fs.large_files import WorkResult
from gsv.runtime.fs.live import tree as live
from gsv.runtime.fs.nodes import Node
from gsv.runtime.fs.permissions import READ, Place
from gsv.runtime.fs.workspace import Workspace

table = Table()


def require_native(target: str) -> None:
    if target and target != fs.NATIVE_TARGET:
        raise NotFound(f"There is no target {target[:100]!r}. Leave it out, or use {fs.NATIVE_TARGET!r}.")


class _ToolFiles(Workspace):
    """A tool looks at its path several times, in one transaction in which nothing has changed yet."""

    _located: tuple[str, Place] | None = None

    def locate(self, path: str, follow: bool = True) -> Place:
        if self.overlay.changes or not follow:
            return super().locate(path, follow)
        if self._located is None or self._located[0] != path:
            self._located = path, super().locate(path)
        return self._located[1]


@contextmanager
def _workspace(ctx: Context, args: Any) -> Iterator[tuple[Workspace, str]]:
    require_native(args.target)
    files = _ToolFiles(ctx)
    with file_errors():
        yield files, files.absolute(args.path)


def _large(place: Place) -> Node | None:
    node = place.node
    is_large = node and node.kind == "file" and node.size > large_files.INLINE_BYTES
    return node if is_large and not live.is_live(place.path) else None


@table.write(by_effects=True, changes=False)  # in the writer, since it notes the version that the process saw
def read_file(ctx: Context, args: fs.Read, worked: WorkResult | None = None) -> fs.ReadResult:
    with _workspace(ctx, args) as (files, path):
        place = files.existing(path)[0]
        files.declare_read(place.path, arguments_of(args))
        if node := _large(place):
            files.readable_file(path)
            # A moment's older version will do, or a log that keeps growing could never be read.
            if worked is None or worked.node is None or worked.path != place.path:
                raise large_files.continue_in_child(read.of_content, place.path, node, args, read_file, worked)
            result: fs.ReadResult = worked.result()
            files.overlay.note_read(place.path, worked.node)
        else:
            result = read.read(files, place.path, args)
        commit(files)
        return result


@table.write(by_effects=True)
def write_file(ctx: Context, args: fs.Write, worked: WorkResult | None = None) -> fs.WriteResult:
    with _workspace(ctx, args) as (files, path):
        if args.append and not args.content.isascii() and (node := _large_to_peek(files, path)):
            if worked is None or not worked.is_of(node):
                raise large_files.continue_in_child(change.in_encoding_of, path, node, args, write_file, worked)
            files.append(path, worked.result())
            result = fs.WriteResult(path, files.stat(path).size)
        else:
            result = change.write(files, path, args)
        commit(files, args.syscall, arguments_of(args))
        return result


def _large_to_peek(files: Workspace, path: str) -> Node | None:
    try:
        place = files.locate(path)
    except FileNotFoundError:
        return None
    return _large(place) if place.node and files.permissions.allows(place, READ) else None


@table.write(by_effects=True)
def edit_file(ctx: Context, args: fs.Edit, worked: WorkResult | None = None) -> fs.EditResult:
    with _workspace(ctx, args) as (files, path):
        if args.old_string and (node := _large(place := files.locate(path))):
            files.readable_file(path)
            if worked is None or not worked.is_of(node):
                raise large_files.continue_in_child(change.edited, path, node, args, edit_file, worked)
            content, count = worked.result()
            files.overlay.note_read(place.path, node)
            files.write_content(path, content)
            result = fs.EditResult(path, count)
        else:
            result = change.edit(files, path, args)
        commit(files, args.syscall, arguments_of(args))
        return result


@table.write(by_effects=True)
def delete_file(ctx: Context, args: fs.Delete) -> fs.DeleteResult:
    with _workspace(ctx, args) as (files, path):
        result = change.delete(files, path)
        commit(files)
        return result


@table.read(by_effects=True)
def search_files(ctx: Context, args: fs.Search) -> fs.SearchResult:
    with _workspace(ctx, args) as (files, path):
        real = files.existing(path)[0].path
        ctx.declare(files.action(args.syscall, real, arguments_of(args)))
        return search.search(files, real, args, large_files.matches_in)
