"""Whether to wait for standard input before a script is sent.

The kernel needs all of the input first. But a pipe inherited from a parent may stay open and silent for ever, and looks
just like a slow producer. So we wait without limit only for a script that evidently reads its input.
"""

import shlex
from collections.abc import Iterator

_READERS = {"read", "readarray", "mapfile", "tee", "tr", "xargs"}
# Filters read their input unless they get a file, after this many operands of another kind.
_FILTERS = dict.fromkeys(["awk", "grep", "jq", "sed"], 1) | dict.fromkeys(
    [
        *("base64", "bash", "cat", "column", "cut", "gunzip", "gzip", "head", "hexdump", "md5sum", "nl", "od", "paste"),
        *("patch", "rev", "sh", "sha1sum", "sha256sum", "sort", "tac", "tail", "uniq", "wc", "xxd"),
    ],
    0,
)
_KEYWORDS = {"!", "{", "do", "elif", "else", "if", "then", "time", "until", "while"}
_PUNCTUATION = "();<>|&\n"


def _tokens(script: str) -> list[str]:
    lexer = shlex.shlex(script, posix=True, punctuation_chars=_PUNCTUATION)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    return list(lexer)


def _pipeline_heads(tokens: list[str]) -> Iterator[list[str]]:
    """Finds the words of each command that no pipe feeds, without keywords, assignments and redirections."""
    words: list[str] = []
    piped = redirecting = False
    for token in [*tokens, ";"]:
        if redirecting:
            redirecting = False
        elif token in (">", ">>", ">&", "&>"):
            redirecting = True
        elif token and not token.strip(_PUNCTUATION):
            if words and not piped:
                yield words
            words, piped = [], token.strip("()\n") == "|" or (piped and not words)
        elif words or not (token in _KEYWORDS or "=" in token):
            words.append(token)


def _reads(name: str, *arguments: str) -> bool:
    if name in _READERS or "/dev/stdin" in arguments or ("-" in arguments and name not in ("cd", "echo")):
        return True
    if name == "calendar" and arguments[:1] == ("add-source",):
        return any(word.startswith("--user") for word in arguments)
    if name == "mail" and arguments[:1] in (("send",), ("reply",), ("draft",), ("add",)):
        return not any(word.startswith(("--body", "--text", "--message", "-m")) for word in arguments)
    operands = [word for word in arguments if not word.startswith("-") and not word.isdecimal() and word not in ",:"]
    return name in _FILTERS and len(operands) <= _FILTERS[name]


def evidently_reads_stdin(script: str) -> bool:
    try:
        tokens = _tokens(script)
    except ValueError:  # an open quote, as in a here-document
        return False
    if {"<", "<<", "<<<"} & set(tokens):
        return "/dev/stdin" in tokens
    return "$(cat)" in script or any(_reads(*words) for words in _pipeline_heads(tokens))
