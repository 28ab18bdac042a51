"""rm, ln, touch, chown and chgrp. bashkit's `rm -f` hides every failure, and its filesystem has no owners or times."""

import errno
import posixpath
from datetime import datetime

from gsv.runtime.shell.interpreter.builtins.dates import moment_of
from gsv.runtime.shell.interpreter.builtins.invocation import Failure, Invocation, zone_of
from gsv.runtime.shell.interpreter.builtins.names import Table
from gsv.runtime.shell.interpreter.builtins.stock import run_stock
from gsv.runtime.shell.interpreter.kernel_client import os_error
from gsv.runtime.shell.interpreter.refusals import Refused


def rm(call: Invocation) -> None:
    options, operands = call.parse("rRfdv", {"recursive": "r", "force": "f", "dir": "d", "verbose": "v"})
    recursive = "r" in options or "R" in options
    if recursive and "v" in options:
        raise Refused("`rm -rv`", "`rm -r`")
    if not operands and "f" not in options:
        raise Failure("missing operand")
    for operand in operands:
        if recursive and posixpath.basename(operand.rstrip("/")) in (".", ".."):
            call.complain(f"refusing to remove '.' or '..' directory: skipping '{operand}'")
            continue
        with call.attempt(f"cannot remove '{operand}'"):
            if "f" in options and not (operand and _may_exist(call, operand)):
                continue
            path = call.path(operand)
            is_directory = call.files.lstat(path).kind == "dir"
            if is_directory and not recursive and "d" not in options:
                raise os_error(errno.EISDIR)
            if operand.endswith("/") and not is_directory:
                raise os_error(errno.ENOTDIR)
            if path == "/":
                raise os_error(errno.EPERM)
            call.files.change("remove", path, recursive and is_directory)
            if "v" in options:
                call.print(f"removed {'directory ' if is_directory else ''}'{operand}'")


def _may_exist(call: Invocation, operand: str) -> bool:
    try:
        return call.files.exists(call.path(operand))
    except PermissionError:  # let the kernel refuse the removal itself, which `-f` cannot hide
        call.files.change("remove", call.path(operand), False)
        raise


async def ln(call: Invocation) -> None:
    """bashkit's own ln makes a symbolic link even without -s."""
    words = {"symbolic": "s", "force": "f", "no-dereference": "n", "verbose": "v", "no-target-directory": "T"}
    if "s" not in call.parse("sfnvT", words, min_operands=1)[0]:
        raise Refused("hard links", "`ln -s` or cp")
    call.relay(await run_stock(call, "ln", call.arguments))


def touch(call: Invocation) -> None:
    options, operands = call.parse("acmd:r:t:", {"no-create": "c", "date=": "d", "reference=": "r"}, min_operands=1)
    modified_at = _requested_time(call, options)
    for operand in operands:
        with call.attempt(f"cannot touch '{operand}'"):
            if "c" not in options or call.files.exists(call.path(operand)):
                call.files.change("touch", call.path(operand), modified_at)


def _requested_time(call: Invocation, options: dict[str, str]) -> int | None:
    if "r" in options:
        return call.files.stat(call.path(options["r"])).modified_at
    if "d" in options:
        return int(moment_of(options["d"], zone_of(call.env)).timestamp()) * 1000
    if "t" in options:
        stamp, _, seconds = options["t"].partition(".")
        year = str(datetime.now(zone := zone_of(call.env)).year)[
            : max(0, 12 - len(stamp))
        ]  # the century and the year are optional
        try:
            moment = datetime.strptime(f"{year}{stamp}.{seconds or 0}", "%Y%m%d%H%M.%S").replace(tzinfo=zone)
        except ValueError as error:
            raise Failure(f"invalid date format '{options['t']}'") from error
        return int(moment.timestamp()) * 1000
    return None


def chown(call: Invocation) -> None:
    options, (owner, *operands) = call.parse("R", {"recursive": "R"}, min_operands=2)
    names = call.shell.names
    user, colon, group = (f":{owner}" if call.name == "chgrp" else owner).partition(":")
    uid, gid = _number(names.users, user, "user"), _number(names.groups, group, "group")
    if colon and uid is not None and gid is None:
        gid = names.primary_group(uid)
    pending = operands[::-1]
    while pending:
        operand = pending.pop()
        with call.attempt(f"changing ownership of '{operand}'"):
            path = call.path(operand)
            if "R" in options and call.files.lstat(path).kind == "dir":
                entries = reversed(call.files.listdir(path))
                pending += [posixpath.join(operand, name) for name, stat in entries if stat.kind != "link"]
            call.files.change("chown", path, uid, gid)


def _number(table: Table, name: str, kind: str) -> int | None:
    if not name:
        return None
    if (number := table.number(name)) is None:
        raise Failure(f"invalid {kind}: '{name}'")
    return number
