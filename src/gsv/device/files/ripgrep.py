"""Search's scan, done by ripgrep. It skips hidden files, binary files, links and whatever .gitignore names."""

import os
import re
import subprocess
import threading
from base64 import b64decode
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from gsv.base.tools import patterns, text
from gsv.base.tools.loose_text import escaped, loose
from gsv.base.tools.patterns import TIMEOUT_S, ripgrep, too_slow
from gsv.base.tools.search import MAX_MATCHES
from gsv.protocol.errors import Unavailable
from gsv.protocol.fs import Search

_ALWAYS = ("--no-config", "--no-require-git")
_NOT_ASCII = r"(?-u:[\x80-\xff])"
_NOT_UTF8 = r"(?-u:[\xc2-\xf4]($|[^\x80-\xbf])|(^|[\x01-\x7f])[\x80-\xc1\xf5-\xff])"
_PLAIN_GLOB = re.compile(r"[\w.*-]*(\{[\w.*-]+(,[\w.*-]+)*\})?[\w.*-]*")


class _Text(Struct):
    text: str | None = None
    base64: str = msgspec.field(default="", name="bytes")

    def raw(self) -> bytes:
        return b64decode(self.base64) if self.text is None else self.text.encode()


class _Data(Struct):
    path: _Text | None = None
    lines: _Text | None = None
    line_number: int = 0
    binary_offset: int | None = None


class _Event(Struct):
    type: str
    data: _Data


_decode = msgspec.json.Decoder(_Event).decode


def scan(path: str, query: str, include: str | None, wanted: Callable[[str], bool]) -> Iterator[tuple[str, bytes]]:
    """Yields each file with a match, its other lines left empty, so that no file is read twice or held whole."""
    options, has_found = _options(query, include, path), False
    for found in _run(options, path, wanted):
        has_found = True
        yield found
    if not has_found and _is_ignored_whole(path):  # whoever names such a folder, as one in .venv, means it
        yield from _run([*options, "--no-ignore-parent"], path, wanted)


def names(path: str, include: str | None, holding: str | None = None) -> list[str]:
    """Lists the files that `scan` looks in, or those of them that match a regular expression."""
    mode = ["--files-with-matches", "--multiline", "--no-unicode", f"--regexp={holding}"] if holding else ["--files"]
    return _listed(path, include, mode)


def may_match(path: str, args: Search) -> list[str]:
    """Lists the files that match a pattern, and those that may do so once they are decoded or their accents joined."""
    unclear = _NOT_UTF8 if args.regex else _NOT_ASCII
    mode = ["--files-with-matches", "--crlf", *patterns.options(args), f"--regexp={unclear}"]
    return _listed(path, args.include, mode)


def _listed(path: str, include: str | None, mode: list[str]) -> list[str]:
    options = [*_ALWAYS, "--null", *mode, *_selection(include, path)]
    options += ["--no-ignore-parent"] if _is_ignored_whole(path) else []
    command, cwd = [ripgrep(), *options, "--", path], path if Path(path).is_dir() else "/"
    try:
        done = subprocess.run(
            command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, timeout=TIMEOUT_S, check=False
        )
    except subprocess.TimeoutExpired:
        raise too_slow() from None
    if done.returncode < 0:  # a short list could lack a secret, which a search would then show
        raise Unavailable(f"The search was ended by signal {-done.returncode}. Try again, or narrow the path.")
    return sorted(os.fsdecode(name) for name in done.stdout.split(b"\0") if name)


def _is_ignored_whole(path: str) -> bool:
    command = [ripgrep(), *_ALWAYS, "--files", "--quiet", "--", path]
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False).returncode == 1


def _run(options: list[str], path: str, wanted: Callable[[str], bool]) -> Iterator[tuple[str, bytes]]:
    cwd = path if Path(path).is_dir() else "/"  # globs are relative to it
    command = [ripgrep(), *options, "--", path]
    quiet = subprocess.DEVNULL  # an unreadable file is skipped, as on the native target
    with subprocess.Popen(command, cwd=cwd, stdin=quiet, stdout=subprocess.PIPE, stderr=quiet) as child:
        assert child.stdout
        (timer := threading.Timer(TIMEOUT_S, child.kill)).start()
        try:
            yield from _files(child.stdout, wanted)
            if child.wait() < 0:
                raise too_slow()
        finally:
            timer.cancel()
            child.kill()


def _options(query: str, include: str | None, path: str) -> list[str]:
    options = [*_ALWAYS, "--json", f"--max-count={MAX_MATCHES + 1}"]
    for spelling in text.spellings(query):
        options.append(f"--regexp=(?-u){escaped(spelling)}")
    if pattern := loose(query).ripgrep_pattern():
        options.append(f"--regexp=(?u){pattern}")
    return options + _selection(include, path)


def _selection(include: str | None, path: str) -> list[str]:
    options = []
    if (name := (include or "").rpartition("/")[2]) not in ("", ".") and _PLAIN_GLOB.fullmatch(name):
        # A type, since a --glob would override .gitignore. But a type lets hidden files in.
        options += [f"--type-add=wanted:{name}", "--type=wanted", "--glob=!.*"]
    return [*options, "--glob=!/{proc,sys,dev}"] if path == "/" else options


def _files(lines: Iterable[bytes], wanted: Callable[[str], bool]) -> Iterator[tuple[str, bytes]]:
    content, last_number = bytearray(), 0
    for line in lines:
        if not line.endswith(b"\n"):  # it was killed
            return
        event = _decode(line)
        if event.type == "match" and event.data.lines:
            content += b"\n" * (event.data.line_number - last_number - 1) + event.data.lines.raw()
            last_number = event.data.line_number
        elif event.type == "end" and event.data.path:
            if event.data.binary_offset is None and wanted(os.fsdecode(name := event.data.path.raw())):
                yield name.decode(errors="replace"), bytes(content)
            content, last_number = bytearray(), 0
