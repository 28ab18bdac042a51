"""Finds the brace expansions that bashkit would silently cut short, or leave as text."""

import math
import re

from bashkit import Bash, BashError

_MAX_RANGE, _MAX_PRODUCT = 10_000, 50_000
_WORD = re.compile(r"[^\s;&|()<>'\"`]+")
_RANGE = r"(-?\d{1,18}|[a-zA-Z])\.\.(-?\d{1,18}|[a-zA-Z])(?:\.\.-?(\d{1,18}))?"
_BRACES = re.compile(rf"(?<![$\\])\{{(?:{_RANGE}|([^{{}}]*+))\}}")
_ASSIGNMENT = re.compile(r"\w+\+?=")  # bash expands no braces in one


def too_large(bash: Bash, text: str) -> str | None:
    for word in _WORD.finditer(text) if "{" in text else ():
        sizes = [_size(braces) for braces in _BRACES.finditer(word[0])]
        is_large = max(sizes, default=0) > _MAX_RANGE or math.prod(sizes) > _MAX_PRODUCT
        if is_large and not _ASSIGNMENT.match(word[0]) and _is_unquoted(bash, text, word):
            return (
                f"{word[0][:100]}: a range may give {_MAX_RANGE} words here, and several in one word {_MAX_PRODUCT}."
                " Use $(seq FIRST LAST), or nested loops. Nothing was run."
            )
    return None


def _size(braces: re.Match[str]) -> int:
    first, last, step, listed = braces.groups()
    if listed is not None:
        return listed.count(",") + 1
    if first.isalpha() != last.isalpha():
        return 1
    start, end = (ord(each) if each.isalpha() else int(each) for each in (first, last))
    return abs(end - start) // (int(step or 1) or 1) + 1


def _is_unquoted(bash: Bash, text: str, word: re.Match[str]) -> bool:
    """In a string, a comment or a here-document, stray operators in its place would be no syntax error."""
    return _parses(bash, text) and not _parses(bash, f"{text[: word.start()]}x | | x{text[word.end() :]}")


def _parses(bash: Bash, text: str) -> bool:
    try:
        bash.analyze(text)
    except BashError:
        return False
    return True
