"""The five file tools on the host, with the facts that the kernel needs to judge them."""

import os
import posixpath
import stat
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from gsv.base.documents.kinds import has_document_name
from gsv.base.tools import change, lookalikes, read, search
from gsv.base.tools.errors import file_errors
from gsv.device import secrecy
from gsv.device.files import ripgrep, skipped, transfers, versions
from gsv.device.files.staging import StagedFiles, as_shown
from gsv.device.workspace import Workspace
from gsv.protocol import driver, fs
from gsv.protocol.calls import Result
from gsv.protocol.errors import SyscallError
from gsv.protocol.frames import Failure
from gsv.protocol.pieces import attach

_CALLS: dict[str, Any] = {call.syscall: call for call in (fs.Read, fs.Write, fs.Edit, fs.Delete, fs.Search)}
_ENTRIES_TOLD = 10_000
_SKIPPED_TOLD = 50


def try_tool(workspace: Workspace, request: driver.Try) -> driver.Tried:
    args = attach(msgspec.json.decode(request.args, type=_CALLS[request.call]), [[each] for each in request.values])
    path = workspace.resolve(workspace.absolute(args.path), follow=not isinstance(args, fs.Delete))
    typed, only_reads = path, isinstance(args, fs.Read | fs.Search)
    if meant := not isinstance(args, fs.Write) and _lookalike(path):
        path = workspace.resolve(meant, follow=not isinstance(args, fs.Delete))
        if not isinstance(args, fs.Read):
            return driver.Tried(workspace.place(path), failure=Failure.of(lookalikes.misnamed(typed, meant)))
    left_out, tried = set(request.skip), driver.Tried(workspace.place(path, to_read=only_reads))

    def skips(found: str) -> bool:
        return as_shown(found) in left_out or workspace.is_protected(found)

    files = StagedFiles(workspace, args if isinstance(args, fs.Search) else None, None if request.check_only else skips)
    try:
        with file_errors():
            result = _run(files, path, args)
    except SyscallError as error:
        return replace(tried, failure=Failure.of(error), read=_version_read(files, path))
    if meant and isinstance(result, fs.ReadResult):
        result = lookalikes.with_real_name(result, meant)
    if isinstance(result, fs.SearchResult):
        result.matches.sort(key=lambda match: match.path)
        named = [match.path for match in result.matches] + [each.path for each in result.unsearched]
        tried.found = [workspace.place(found, to_read=True) for found in dict.fromkeys(named)]
    if isinstance(args, fs.Search) and not request.check_only and Path(path).is_dir():
        passed = skipped.under(path, files.searched_files(path), search.glob_filter(args.include or "*"))
        told = islice((each for each in passed if not workspace.is_protected(each.rstrip("/"))), _SKIPPED_TOLD)
        tried.skipped = [_place_shown(workspace, each) for each in told]
    tried.read = _version_read(files, path)
    return replace(tried, result=msgspec.Raw(msgspec.json.encode(result)), changes=list(files.changes.values()))


def _place_shown(workspace: Workspace, path: str) -> driver.Place:
    return replace(workspace.place(path, to_read=True), path=as_shown(path))


def _lookalike(path: str) -> str | None:
    """Finds, for a missing file, the one beside it whose name looks the same."""
    folder, typed = posixpath.split(path)
    if os.path.lexists(path):
        return None
    try:
        with os.scandir(folder) as entries:
            name = lookalikes.only_name_like(typed, (entry.name for entry in islice(entries, lookalikes.MOST_NAMES)))
    except OSError:  # the read itself reports what is wrong with the folder
        return None
    return name and posixpath.join(folder, name)


def _version_read(files: StagedFiles, path: str) -> driver.Version | None:
    return (version := files.version_read(path)) and replace(version, data=None)


def find_secrets(workspace: Workspace, request: driver.FindSecrets) -> driver.Secrets:
    path, wanted = workspace.resolve(request.path), search.glob_filter(request.include or "*")
    names = ripgrep.names(path, request.include)
    suspects = {name for name in names if secrecy.has_secret_name(name) or has_document_name(name)}
    suspects.update(ripgrep.names(path, request.include, holding=secrecy.CLUES))
    places = (_place_shown(workspace, it) for it in sorted(suspects) if wanted(it) and not workspace.is_protected(it))
    return driver.Secrets([place for place in places if "likely-secret" in place.tags])


def _failure_of(check: Callable[[Path], None], path: str) -> Failure | None:
    try:
        with file_errors():
            check(Path(path))
    except SyscallError as error:
        return Failure.of(error)
    return None


def _run(files: StagedFiles, path: str, args: fs.Read | fs.Write | fs.Edit | fs.Delete | fs.Search) -> Result:
    match args:
        case fs.Read():
            return read.read(files, path, args)
        case fs.Write():
            return change.write(files, f"{path}/" if args.path.endswith("/") else path, args)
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
    failures = [_failure_of(check, place.path) for check in (transfers.require_readable, transfers.require_writable)]
    try:
        found = os.lstat(place.path)
    except (FileNotFoundError, NotADirectoryError):
        return driver.Located(place, None, 0, 0, "", *failures)
    kind, mode = versions.kind_of(found), stat.S_IMODE(found.st_mode)
    return driver.Located(place, kind, found.st_size, mode, transfers.stamp_of(found), *failures)


def inspect(workspace: Workspace, request: driver.Inspect) -> driver.Inspected:
    path = workspace.resolve(request.path, follow=False)
    version = versions.current(path, request.with_data)
    entries = StagedFiles(workspace).listdir(path, _ENTRIES_TOLD) if version and version.kind == "dir" else []
    return driver.Inspected(workspace.place(path), version, [name for name, _ in entries])
