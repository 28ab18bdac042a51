"""A device's end of copying a whole folder."""

import errno
import os
import posixpath
from pathlib import Path

from gsv.base.tools import folders
from gsv.base.tools.errors import failure, file_errors
from gsv.device.files import versions
from gsv.device.files.staging import StagedFiles, as_shown
from gsv.device.workspace import Workspace
from gsv.protocol import driver
from gsv.protocol.errors import SyscallError
from gsv.protocol.frames import Failure


def pack(workspace: Workspace, request: driver.Pack) -> driver.Packed:
    top = workspace.resolve(request.path)
    budget, items, paths = folders.Budget(top), [], [top]
    try:
        with file_errors():
            for path in paths:
                budget.take(0 if Path(path).is_dir() else os.lstat(path).st_size)
                if (version := versions.current(workspace.resolve(path, follow=False), with_data=True)) is None:
                    raise failure(errno.ENOENT, path)
                if as_shown(path + version.ref) != path + version.ref:
                    raise failure(errno.EILSEQ, as_shown(path), "Its name is not UTF-8; pack the folder with tar")
                items.append(driver.Item(path[len(top) :].lstrip("/"), version, workspace.place(path)))
                if version.kind == "dir":
                    paths += sorted(map(str, Path(path).iterdir()))
    except SyscallError as error:
        return driver.Packed([], Failure.of(error))
    return driver.Packed(items)


def unpack(workspace: Workspace, request: driver.Unpack) -> driver.Tried:
    place, files = workspace.place(workspace.resolve(workspace.absolute(request.path))), StagedFiles(workspace)
    try:
        with file_errors():
            top = workspace.resolve(folders.goal(workspace.absolute(request.path), request.name, os.path.isdir))
            place = workspace.place(top)
            os.scandir(posixpath.dirname(top)).close()
            for item in request.items:
                files.put(workspace.resolve(posixpath.join(top, item.name), follow=False), item.version)
    except SyscallError as error:
        return driver.Tried(place, failure=Failure.of(error))
    return driver.Tried(place, changes=list(files.changes.values()))
