"""Listing, fetching and storing files byte for byte."""

import posixpath
from collections.abc import Sequence
from functools import partial
from itertools import islice

from gsv.base.tools.errors import file_errors
from gsv.base.tools.hashing import CHUNK_BYTES, hash_of
from gsv.kernel import accounts
from gsv.kernel.context import Context
from gsv.kernel.kernel import Kernel
from gsv.kernel.table import ContinueAsTask, Finish, Table
from gsv.protocol import fs
from gsv.protocol.errors import Conflict, Invalid, TooLarge
from gsv.protocol.remedies import Remedy
from gsv.runtime.fs.blobs import Content
from gsv.runtime.fs.chunk_upkeep import store_ahead
from gsv.runtime.fs.commit import commit
from gsv.runtime.fs.live import tree as live
from gsv.runtime.fs.overlay import changed_meanwhile
from gsv.runtime.fs.permissions import Place
from gsv.runtime.fs.view import View
from gsv.runtime.fs.workspace import Workspace

table = Table()


def described(files: View, places: Sequence[Place]) -> list[fs.Entry]:
    names = {account.uid: account.username for account in accounts.everyone(files.ctx.tx)}

    closed: dict[str, bool] = {}

    def is_private(place: Place) -> bool:
        """Looks at the folders above once for each folder, since a list may have thousands of entries."""
        if (folder := place.parent) and folder.path not in closed:
            closed[folder.path] = any(each.node and not each.node.mode & 0o011 for each in folder.upwards())
        return (place.is_closed or bool(folder and closed[folder.path])) and files.is_private(place)

    def entry(place: Place) -> fs.Entry:
        node = place.node
        assert node is not None
        owner, link = names.get(node.uid, str(node.uid)), node.ref if node.kind == "link" else None
        return fs.Entry(place.path, node.kind, node.size, node.mode, owner, node.modified_at, link, is_private(place))

    return [entry(place) for place in places]


@table.read()
def list_files(ctx: Context, args: fs.List) -> fs.ListResult:
    files = View(ctx)
    with file_errors():
        top, node = files.existing(files.absolute(args.path))
        found = files.entries(top, args.limit + 1, args.after) if node.kind == "dir" else []
        if node.kind == "dir" and args.recursive:
            if live.is_live(top.path):
                raise Invalid(f"{top.path} is computed when it is read, so it cannot be copied whole. Name its files.")
            found = list(islice(files.walk(top, args.after), args.limit + 1))
    entry, *entries = described(files, [top, *found[: args.limit]])
    return fs.ListResult(entry, entries, len(found) > args.limit)


@table.read(subject=lambda args: some_of(args.paths))
def get_files(ctx: Context, args: fs.Get) -> fs.GetResult:
    return fetch(View(ctx), args)


def fetch(files: View, args: fs.Get) -> fs.GetResult:
    contents, room = [], fs.MAX_FILE_BYTES
    with file_errors():
        for path in map(files.absolute, args.paths):
            data = files.read(path)
            if (room := room - len(data)) < 0:
                raise TooLarge(f"One call fetches {fs.MAX_FILE_BYTES // 2**20} MiB at most. Ask for fewer files.")
            contents.append(fs.Content(path, data, hash_of(data)))
    return fs.GetResult(contents)


@table.write(by_effects=True, subject=lambda args: some_of([upload.path for upload in args.files]))
def put_files(ctx: Context, args: fs.Put, ahead: list[Content] | None = None) -> fs.PutResult:
    contents = ahead or [Content.of(upload.data) for upload in args.files]
    result = stage(files := Workspace(ctx), args, contents)
    if ahead is None and any(len(each) > CHUNK_BYTES for each in contents):
        raise ContinueAsTask(partial(_store_ahead, args, contents))  # only now that the caller may write them
    with file_errors():
        commit(files)
    return result


async def _store_ahead(args: fs.Put, contents: list[Content], kernel: Kernel) -> Finish:
    await store_ahead(kernel, contents)
    return lambda ctx: put_files(ctx, args, contents)


def stage(files: Workspace, args: fs.Put, contents: Sequence[Content] = ()) -> fs.PutResult:
    made: set[str] = set()
    with file_errors():
        for upload, content in zip(args.files, contents or [Content.of(each.data) for each in args.files], strict=True):
            path = files.absolute(upload.path).rstrip("/") or "/"
            if (folder := path if upload.kind == "dir" else posixpath.dirname(path)) not in made:
                if upload.kind == "dir" and upload.if_version == "" and files.exists(folder):
                    raise name_taken(folder)
                is_closing = upload.kind == "dir" and upload.private and not files.exists(folder)
                files.mkdir(folder, parents=True)
                made.add(folder)
                if is_closing:
                    files.keep_private(folder)
            if upload.kind == "file":
                _put_file(files, path, upload, content)
            elif upload.kind == "link":
                if (old := files.locate(path, follow=False).node) and old.kind == "link":
                    files.remove(path, recursive=False)
                files.symlink(upload.link, path)
    return fs.PutResult(len(args.files), sum(len(upload.data) for upload in args.files))


def _put_file(files: Workspace, path: str, upload: fs.Upload, content: Content) -> None:
    if upload.if_version is not None:
        version = files.version(path) if files.locate(path).node else ""
        if version != upload.if_version:
            raise changed_meanwhile(path) if upload.if_version else name_taken(path)
    files.write_content(path, content)
    if upload.executable is not None and bool((mode := files.stat(path).mode) & 0o100) != upload.executable:
        files.chmod(path, mode | 0o100 if upload.executable else mode & 0o666)
    if upload.private:
        files.keep_private(path)


def name_taken(path: str, remedy: Remedy | None = None) -> Conflict:
    folder, name = posixpath.split(path)
    return Conflict(f"“{name}” exists already in {folder}, so nothing was changed.", {"path": path}, remedy=remedy)


def some_of(paths: list[str]) -> str:
    return " ".join(paths[:1]) + (f" and {len(paths) - 1} more" if len(paths) > 1 else "")
