"""The five file tools on the host, with the facts that the kernel needs to judge them."""

import os
import posixpath
import stat
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from gsv.device.files import versions
from gsv.device.files.staging import StagedFiles
from gsv.device.files.transfers import stamp_of
from gsv.device.workspace import Workspace
from gsv.protocol import driver, fs
from gsv.protocol.calls import Result
from gsv.protocol.errors import SyscallError
from gsv.protocol.frames import Failure
from gsv.protocol.pieces import attach
from gsv.tools import change, read, search
from gsv.tools.errors import file_errors

_CALLS: dict[str, Any] = {call.syscall: call for call in (fs.Read, fs.Write, fs.Edit, fs.Delete, fs.Search)}
_ENTRIES_TOLD = 10_000


def try_tool(workspace: Workspace, request: driver.Try) -> driver.Tried:
    args = attach(msgspec.json.decode(request.args, type=_CALLS[request.call]), [[each] for each in request.values])
    path = workspace.resolve(workspace.absolute(args.path), follow=not isinstance(args, fs.Delete))
    files, tried = StagedFiles(workspace, getattr(args, "include", None)), driver.Tried(workspace.place(path))
    try:
        with file_errors():
            result = _run(files, path, args)
    except SyscallError as error:
        return replace(tried, failure=Failure.of(error))
    if isinstance(result, fs.SearchResult):
        result.matches.sort(key=lambda match: match.path)
        tried.found = [workspace.place(found) for found in dict.fromkeys(match.path for match in result.matches)]
    if version := files.version_read(path):
        tried.read = replace(version, data=None)
    return replace(tried, result=msgspec.Raw(msgspec.json.encode(result)), changes=list(files.changes.values()))


def _run(files: StagedFiles, path: str, args: fs.Read | fs.Write | fs.Edit | fs.Delete | fs.Search) -> Result:
    match args:
        case fs.Read():
            return read.read(files, path, args)
        case fs.Write():
            return change.write(files, path + "/" * args.path.endswith("/"), args)
        case fs.Edit():
            return change.edit(files, path, args)
        case fs.Delete():
            return change.delete(files, path)
        case fs.Search():
            return search.search(files, path, args)


def locate(workspace: Workspace, request: driver.Locate) -> driver.Located:
    path = workspace.absolute(request.path)
    if request.name and (path.endswith("/") or Path(workspace.resolve(path)).is_dir()):
        path = posixpath.join(path, request.name)
    place = workspace.place(workspace.resolve(path))
    try:
        found = os.lstat(place.path)
    except (FileNotFoundError, NotADirectoryError):
        return driver.Located(place, None, 0, 0, "")
    return driver.Located(place, versions.kind_of(found), found.st_size, stat.S_IMODE(found.st_mode), stamp_of(found))


def inspect(workspace: Workspace, request: driver.Inspect) -> driver.Inspected:
    path = workspace.resolve(request.path, follow=False)
    version = versions.current(path, request.with_data)
    entries = StagedFiles(workspace).listdir(path, _ENTRIES_TOLD) if version and version.kind == "dir" else []
    return driver.Inspected(workspace.place(path), version, [name for name, _ in entries])
