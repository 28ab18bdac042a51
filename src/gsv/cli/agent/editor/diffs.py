"""The kernel's unified diffs, as the old and new texts that an editor draws."""

import re
from typing import NamedTuple

_HUNK = re.compile(r"@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@")


class Hunk(NamedTuple):
    path: str
    old: str | None  # None if there was nothing before
    new: str


def split(text: str, device_id: str) -> tuple[list[Hunk], str]:
    """Returns the whole hunks in the files of a device, and all the rest, so that no line is lost."""
    hunks: list[Hunk] = []
    rest: list[str] = []
    lines, at, path = text.split("\n"), 0, ""
    while at < len(lines):
        line = lines[at]
        if line.startswith("--- ") and lines[at + 1 : at + 2] and lines[at + 1].startswith("+++ "):
            names = (each[4:] for each in (lines[at + 1], line))
            path = next((name.partition(":")[2] for name in names if name.startswith(f"{device_id}:/")), "")
            first = _HUNK.match("".join(lines[at + 2 : at + 3]))
            if not (path and first and _body(lines[at + 3 :], first)):
                rest += lines[at : at + 2]
            at += 2
        elif (header := _HUNK.match(line)) and (body := _body(lines[at + 1 :], header)):
            old, new = ("".join(f"{each[1:]}\n" for each in body if each[0] in marks) for marks in (" -", " +"))
            if path:
                hunks.append(Hunk(path, old or None, new))
            else:
                rest += [line, *body]
            at += 1 + len(body)
        else:
            rest.append(line)
            at += 1
    return hunks, "\n".join(rest).strip("\n")


def _body(lines: list[str], header: re.Match[str]) -> list[str]:
    """It is empty if the hunk was cut short."""
    old, new = (int(count or 1) for count in header.groups())
    for taken, line in enumerate(lines, 1):
        if not line.startswith((" ", "-", "+", "\\")):
            break
        old, new = old - (line[0] in " -"), new - (line[0] in " +")
        if old == new == 0:
            return lines[:taken]
    return []
