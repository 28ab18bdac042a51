"""Parses plain scripts: commands of literal words, joined by `|`, `&&`, `||`, `;` and line breaks.

A general parser that misses one construct would call a harmful script harmless. This one knows a small part of bash,
in which nothing expands but `~`, `*` and `?`, and gives up on everything else.
"""

import re
import shlex
from dataclasses import dataclass, field

_BARE = r"[\w@%+=:,./~*?^-]"
_PIECE = rf"""(?:{_BARE}|'[^']*'|"[^"$`\\!]*")"""
_TOKEN = re.compile(
    r"[ \t]*(?:(?P<join>&&|\|\||[|;\n])"
    r"|(?P<discard>(?:2>&1|1?>&2|[12&]?>[ \t]*/dev/null)(?=[ \t\n;|]|&&|\Z))"
    r"|(?P<redirect>[12]?>>?|<)"
    rf"|(?P<word>{_PIECE}+))"
)
# Keywords, and the builtins that change what later commands mean.
_NOT_PLAIN = frozenset(
    """. alias bind builtin case command coproc declare do done elif else enable esac eval exec export fi for function
    getopts hash if let local mapfile popd pushd read readarray readonly select set shopt source then time trap typeset
    ulimit umask unalias unset until while""".split()  # noqa: SIM905
)


@dataclass
class Word:
    value: str
    expands: bool  # it has no quotes, so `~`, `*` and `?` are special


@dataclass
class Command:
    start: int
    end: int = 0
    words: list[Word] = field(default_factory=list)
    reads: list[Word] = field(default_factory=list)
    writes: list[Word] = field(default_factory=list)
    joined_by: str = ""  # this joins it to the command before


def parse(script: str) -> list[Command] | None:
    commands: list[Command] = []
    command, join, redirect, at = None, "", "", 0
    script = script.rstrip(" \t\n")
    while at < len(script):
        if (token := _TOKEN.match(script, at)) is None or token.lastgroup is None:
            return None
        kind, at = token.lastgroup, token.end()
        if redirect and kind != "word":
            return None
        if kind == "join":
            if command is None and token[kind] != "\n":
                return None
            command, join = None, join if command is None else token[kind]
            continue
        if command is None:
            commands.append(command := Command(token.start(kind), joined_by=join))
        command.end = at
        if kind == "redirect":
            redirect = token[kind]
        elif kind == "word":
            if (word := _word(token[kind])) is None or (token[kind].isdecimal() and script[at : at + 1] in ("<", ">")):
                return None
            (command.reads if redirect == "<" else command.writes if redirect else command.words).append(word)
            redirect = ""
    is_whole = not redirect and (command is not None or join == ";")
    return commands if is_whole and all(map(_is_plain, commands)) else None


def _word(text: str) -> Word | None:
    if "'" not in text and '"' not in text:
        return None if re.match(r"~[^/]", text) else Word(text, True)
    bare = re.sub(r"""'[^']*'|"[^"]*\"""", "", text)
    return None if re.search(r"[*?~]", bare) else Word(shlex.split(text)[0], False)


def _is_plain(command: Command) -> bool:
    if not command.words or (name := command.words[0].value) in _NOT_PLAIN or re.search(r"[*?]", name):
        return False
    sets_variable = name == "printf" and any(word.value.startswith("-v") for word in command.words)
    return "=" not in name and not sets_variable
