"""tar. bashkit's own cuts long names short, follows links, and loses modes and times."""

import io
import posixpath
import re
import tarfile
import zlib
from fnmatch import fnmatchcase

from gsv.protocol.fs import MAX_FILE_BYTES
from gsv.runtime.shell.interpreter.builtins.invocation import Failure, Invocation
from gsv.runtime.shell.interpreter.refusals import Refused

_TYPES = {"file": tarfile.REGTYPE, "dir": tarfile.DIRTYPE, "link": tarfile.SYMTYPE}


def tar(call: Invocation) -> None:
    first, *rest = call.arguments or [""]
    if re.fullmatch(r"[ctxzvf]+", first):  # the old style, in which the letters come first and the file after them
        call.arguments = [f"-{first.replace('f', '')}{'f' if 'f' in first else ''}", *rest]
    options, operands = call.parse("ctxzvf:C:", {"exclude=": "exclude"})
    actions = options.keys() & {"c", "t", "x"}
    is_repeated = any(sum(word.startswith(option) for word in call.arguments) > 1 for option in ("-C", "--exclude"))
    is_late = "C" in options and "c" in options and call.arguments[-len(operands) :] != operands
    if len(actions) != 1 or options.get("f", "-") == "-" or is_repeated or is_late or options.keys() >= {"t", "v"}:
        raise Refused("this form of `tar`", "`tar -c|-t|-x [-z] -f FILE [-C FOLDER] [--exclude=PATTERN] [NAME...]`")
    folder = call.path(options.get("C", "."))
    call.files.listdir(folder)
    try:
        if "c" in options:
            _create(call, options, folder, operands)
        else:
            _open(call, options, folder, [operand.rstrip("/") for operand in operands])
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise Failure(f"{options['f']}: {error}") from error


def _is_excluded(name: str, options: dict[str, str]) -> bool:
    pattern = options.get("exclude")
    return bool(pattern) and any(fnmatchcase(f"/{name}/", form) for form in (f"*/{pattern}/", f"*/{pattern}/*"))


def _create(call: Invocation, options: dict[str, str], folder: str, names: list[str]) -> None:
    if not names:
        raise Failure("refusing to create an empty archive")
    buffer, pending = io.BytesIO(), names[::-1]
    with tarfile.open(fileobj=buffer, mode="w:gz" if "z" in options else "w", format=tarfile.GNU_FORMAT) as archive:
        while pending:
            name = pending.pop().rstrip("/") or "/"
            path = call.path(posixpath.join(folder, name))
            if _is_excluded(name, options) or path == call.path(options["f"]):
                continue
            with call.attempt(name, 2):
                stat, member = call.files.lstat(path), tarfile.TarInfo(re.sub(r"^(.*\.\./|/+)", "", name))
                data = call.files.read(path) if stat.kind == "file" else b""
                member.type, member.mode, member.size = _TYPES[stat.kind], stat.mode, len(data)
                member.uid, member.gid, member.mtime = stat.uid, stat.gid, stat.modified_at // 1000
                if stat.kind == "link":
                    member.linkname = call.files.readlink(path)
                elif stat.kind == "dir":
                    pending += [posixpath.join(name, entry) for entry, _ in reversed(call.files.listdir(path))]
                archive.addfile(member, io.BytesIO(data))
                if "v" in options:
                    call.print(_shown(member))
    call.files.write(call.path(options["f"]), buffer.getvalue())


def _open(call: Invocation, options: dict[str, str], folder: str, names: list[str]) -> None:
    missing = set(names)
    with tarfile.open(fileobj=io.BytesIO(call.read(options["f"]))) as archive:
        for member in archive:
            named = {name for name in names if f"{member.name}/".startswith(f"{name}/")}
            missing -= named
            if (named or not names) and not _is_excluded(member.name, options):
                if options.keys() & {"t", "v"}:
                    call.print(_shown(member))
                if "x" in options:
                    _extract(call, archive, member, folder)
    for name in sorted(missing):
        call.complain(f"{name}: Not found in archive", 2)


def _extract(call: Invocation, archive: tarfile.TarFile, member: tarfile.TarInfo, folder: str) -> None:
    files, parts = call.files, member.name.strip("/").split("/")
    if ".." in parts or any(call.is_link(posixpath.join(folder, *parts[:end])) for end in range(1, len(parts))):
        raise Failure(f"{member.name}: it would be put outside the folder")
    if member.size > MAX_FILE_BYTES or member.type not in (*_TYPES.values(), tarfile.AREGTYPE):
        raise Refused(f"`tar -x` of {member.name}, which is too large, a hard link or a special file")
    path = call.path(posixpath.join(folder, *parts))
    if call.is_link(path) or (member.issym() and files.exists(path)):
        files.change("remove", path, False)
    if call.kind(parent := path if member.isdir() else posixpath.dirname(path)) != "dir":
        files.change("mkdir", parent, True)
    if member.issym():
        return files.symlink(member.linkname, path)
    if content := archive.extractfile(member):
        files.write(path, content.read())
    # The archive may close a file or let it run, but opens nothing that would have been private.
    present = files.lstat(path).mode
    if path != folder and (mode := member.mode & (present | (present & 0o444) >> 2)) != present:
        files.change("chmod", path, mode | 0o700 if member.isdir() else mode)
    if not member.isdir():
        files.change("touch", path, int(member.mtime) * 1000)
    return None


def _shown(member: tarfile.TarInfo) -> str:
    return f"{member.name}/" if member.isdir() else member.name
