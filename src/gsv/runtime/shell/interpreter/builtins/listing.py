"""ls and stat. bashkit's own know nothing of owners."""

import math
import posixpath
import re
import stat as modes
import time
from datetime import datetime

from gsv.base.tools.files import Stat
from gsv.runtime.shell.interpreter.builtins.invocation import Invocation, zone_of
from gsv.runtime.shell.interpreter.refusals import Refused

_Entry = tuple[str, Stat]

_TYPE_BITS = {"file": modes.S_IFREG, "dir": modes.S_IFDIR, "link": modes.S_IFLNK}
_TYPE_NAMES = {"file": "regular file", "dir": "directory", "link": "symbolic link"}
_HALF_A_YEAR_SECONDS = 15_778_476
_LS_WORDS = {
    "all": "a",
    "almost-all": "A",
    "classify": "F",
    "directory": "d",
    "group-directories-first": "directories first",
    "human-readable": "h",
    "recursive": "R",
    "reverse": "r",
}
_STAT_REPORT = "  File: %N\n  Size: %s\t%F\nAccess: (%04a/%A)  Uid: (%u/%U)  Gid: (%g/%G)\nModify: %y"


def ls(call: Invocation) -> None:
    call.arguments = [argument for argument in call.arguments if not argument.startswith("--color")]
    options, operands = call.parse("1aAdFhlLnprRSt", _LS_WORDS)
    lister = _Lister(call, set(options))
    found: list[_Entry] = []
    for operand in operands or ["."]:
        with call.attempt(f"cannot access '{operand}'", 2):
            found.append((operand, lister.describe_operand(operand)))
    opened = [entry for entry in found if entry[1].kind == "dir" and "d" not in options]
    lister.print_entries("", [entry for entry in found if entry[1].kind != "dir" or "d" in options])
    for name, _ in lister.in_order(opened):
        lister.print_directory(name, heading=len(operands) > 1 or "R" in options)


class _Lister:
    def __init__(self, call: Invocation, options: set[str]) -> None:
        self._call = call
        self._options = options
        self._long = bool(options & {"l", "n"})

    def describe_operand(self, operand: str) -> Stat:
        files, path = self._call.files, self._call.path(operand)
        if operand.endswith("/") or "L" in self._options:
            return files.stat(path)
        if self._long or self._options & {"d", "F"}:
            return files.lstat(path)
        try:
            return files.stat(path)
        except FileNotFoundError:  # a dangling link is still listed
            return files.lstat(path)

    def in_order(self, entries: list[_Entry]) -> list[_Entry]:
        ordered = sorted(entries, key=lambda entry: entry[0])
        if "S" in self._options:
            ordered.sort(key=lambda entry: -entry[1].size)
        elif "t" in self._options:
            ordered.sort(key=lambda entry: -entry[1].modified_at)
        if "r" in self._options:
            ordered.reverse()
        if "directories first" in self._options:
            ordered.sort(key=lambda entry: entry[1].kind != "dir")
        return ordered

    def print_directory(self, directory: str, *, heading: bool) -> None:
        call, path = self._call, self._call.path(directory)
        with call.attempt(f"cannot open directory '{directory}'", 2):
            hidden_too = bool(self._options & {"a", "A"})
            entries = [entry for entry in call.files.listdir(path) if hidden_too or not entry[0].startswith(".")]
            subdirectories = [entry for entry in entries if entry[1].kind == "dir" and "R" in self._options]
            if "a" in self._options:
                entries += [(".", call.files.stat(path)), ("..", call.files.stat(posixpath.dirname(path)))]
            if heading:
                call.print(f"\n{directory}:" if call.stdout else f"{directory}:")
            if self._long:
                kibibytes = sum(math.ceil(stat.size / 1024) for _, stat in entries)
                call.print(f"total {_human(kibibytes * 1024) if 'h' in self._options else kibibytes}")
            self.print_entries(directory, entries)
            for name, _ in self.in_order(subdirectories):
                self.print_directory(posixpath.join(directory, name), heading=True)

    def print_entries(self, directory: str, entries: list[_Entry]) -> None:
        entries = self.in_order(entries)
        if not self._long:
            for name, stat in entries:
                self._call.print(name + self._suffix(stat))
            return
        rows = [self._columns(stat) for _, stat in entries]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for (name, stat), (user, group, size) in zip(entries, rows, strict=True):
            label = _with_target(self._call, posixpath.join(directory, name), stat) or self._suffix(stat)
            self._call.print(
                f"{_permissions(stat)} 1 {user:<{widths[0]}} {group:<{widths[1]}} {size:>{widths[2]}} "
                f"{_short_time(self._call, stat)} {name}{label}"
            )

    def _columns(self, stat: Stat) -> tuple[str, str, str]:
        size = _human(stat.size) if "h" in self._options else str(stat.size)
        if "n" in self._options:
            return str(stat.uid), str(stat.gid), size
        names = self._call.shell.names
        return names.users.name(stat.uid), names.groups.name(stat.gid), size

    def _suffix(self, stat: Stat) -> str:
        if stat.kind == "dir":
            return "/" if self._options & {"F", "p"} else ""
        if "F" not in self._options:
            return ""
        return "@" if stat.kind == "link" else "*" if stat.mode & 0o111 else ""


def stat_(call: Invocation) -> None:
    options, operands = call.parse("Lc:", {"dereference": "L", "format=": "c", "printf=": "printf"}, min_operands=1)
    template = options.get("c", _STAT_REPORT) + "\n"
    if "printf" in options:
        template = options["printf"].replace("\\n", "\n").replace("\\t", "\t")
    if "%N" in options.get("c", options.get("printf", "")):
        raise Refused("the quoting of `stat -c %N`", "%n and readlink")
    for operand in operands:
        with call.attempt(f"cannot stat '{operand}'"):
            path = call.path(operand)
            stat = call.files.stat(path) if "L" in options else call.files.lstat(path)
            call.stdout.append(_fill(template, _stat_fields(call, operand, stat)))


def _stat_fields(call: Invocation, operand: str, stat: Stat) -> dict[str, object]:
    seconds, milliseconds = divmod(stat.modified_at, 1000)
    moment = datetime.fromtimestamp(seconds, zone_of(call.env)).strftime(f"%F %T.{milliseconds:03}000000 %z")
    return {
        "%": "%",
        "a": f"{stat.mode:o}",
        "A": _permissions(stat),
        "F": "regular empty file" if (stat.kind, stat.size) == ("file", 0) else _TYPE_NAMES[stat.kind],
        "g": stat.gid,
        "G": call.shell.names.groups.name(stat.gid),
        "h": 1,
        "n": operand,
        "N": operand + _with_target(call, operand, stat),
        "s": stat.size,
        "u": stat.uid,
        "U": call.shell.names.users.name(stat.uid),
        **dict.fromkeys("xyz", moment),  # a file has only one time
        **dict.fromkeys("XYZ", seconds),
    }


def _fill(template: str, fields: dict[str, object]) -> str:
    def field(match: re.Match[str]) -> str:
        flag, width, letter = match.groups()
        if letter not in fields:
            raise Refused(f"`stat -c %{letter}`", f"only {' '.join('%' + known for known in fields)}")
        return format(str(fields[letter]), {"-": "<", "0": "0>", "": ">"}[flag] + width)

    return re.sub(r"%([-0]?)(\d{0,3})(.)", field, template)


def _with_target(call: Invocation, operand: str, stat: Stat) -> str:
    return f" -> {call.files.readlink(call.path(operand))}" if stat.kind == "link" else ""


def _permissions(stat: Stat) -> str:
    return modes.filemode(_TYPE_BITS[stat.kind] | stat.mode)


def _short_time(call: Invocation, stat: Stat) -> str:
    seconds = stat.modified_at / 1000
    recent = abs(time.time() - seconds) < _HALF_A_YEAR_SECONDS
    return datetime.fromtimestamp(seconds, zone_of(call.env)).strftime("%b %e %H:%M" if recent else "%b %e  %Y")


def _human(size: int) -> str:
    if size < 1024:
        return str(size)
    power = min(3, (size.bit_length() - 1) // 10)
    scaled, unit = size / 1024**power, "KMG"[power - 1]
    return f"{math.ceil(scaled * 10) / 10}{unit}" if scaled <= 9.9 else f"{math.ceil(scaled)}{unit}"
