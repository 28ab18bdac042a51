"""Reads a script before it runs, for what bashkit would get wrong where no builtin of ours can see it."""

import math
import posixpath
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from bashkit import Bash, BashError, ScriptAnalysis

from gsv.runtime.shell.interpreter import allowed
from gsv.runtime.shell.interpreter.encoding import is_utf8
from gsv.runtime.shell.interpreter.refusals import Refused

_PARSER = Bash()
_MAX_RANGE, _MAX_PRODUCT = 10_000, 50_000
_WORD = re.compile(r"[^\s;&|()<>'\"`]+")
_RANGE = r"(-?\d{1,18}|[a-zA-Z])\.\.(-?\d{1,18}|[a-zA-Z])(?:\.\.-?(\d{1,18}))?"
_BRACES = re.compile(rf"(?<![$\\])\{{(?:{_RANGE}|([^{{}}]*+))\}}")
_ASSIGNMENT = re.compile(r"\w+\+?=")  # bash expands no braces in one
_CONSTRUCTS = {
    re.compile(r"[({]\s*(head(\s+-\S+(\s+\d+)?)*|sed\s+(-u\s+)?\d+q|cat|sort|wc(\s+-\w)?)\s*(;|&&|\n)\s*(?=[a-z])"): (
        "two programs that share one input",
        "`read` for the first lines, or name the file twice",
    ),
    re.compile(r"\beval\b[^\n;]*\{\w+\.\.\$\S+"): ("`eval` of a computed range", "$(seq FIRST LAST)"),
    re.compile(r"\b(?:cat|cut|head|sort|tail|uniq) (?:-\S+ )*([\w./-]+) ?>>? ?\1(?![^\s;])"): (
        "a redirection into the file that is being read, which bash would empty first",
        "another file, and then mv",
    ),
    re.compile(r"\bwc(?: -[clmw]{2,})? ?<(?![<(])"): (
        "the padding of several counts in `wc < FILE`",
        "one count, or a pipe",
    ),
    re.compile(r">\s+>\("): ("`> >(command)`", "a pipe"),
}
_MISSING_VARIABLE = re.compile(r"\$\{?(EPOCHSECONDS|EPOCHREALTIME|SRANDOM)\b")
_ESCAPED_BYTES = re.compile(r"(?<![^\s=(/])\$'[^']*?((?:\\x[89a-fA-F][\da-fA-F]|\\[23][0-7]{2})+)[^']*'")
_PIPE_INTO = re.compile(r"(?<![|>])\|&?\s*(?=([{(]|[\w-]+))")
_ENDS = {"while": r"\bdone\b", "until": r"\bdone\b", "for": r"\bdone\b", "if": r"\bfi\b", "{": r"\}", "(": r"\)"}
# Among several commands that share a pipe, each of these throws the rest of it away.
_DRAINING = frozenset({"cat", "grep", "gunzip", "gzip", "read", "seq", "tee", "tr", "yes", "zcat"})
_FROM_FILE = " < <(cat) "
_RUNS_SCRIPTS = ("bash", "sh", "source", ".")


class Review:
    def __init__(self) -> None:
        self._scripts: set[str] = set()

    def file(self, path: str, data: bytes) -> None:
        """bashkit does not say why it reads a file, so a script is known by the name that a command gave it."""
        if posixpath.basename(path) in self._scripts and not re.match(rb"#!.*python", data):
            with ThreadPoolExecutor(1) as thread:  # bashkit cannot parse on the thread from which it calls us
                thread.submit(self.text, data.decode(errors="replace")).result()

    def script(self, text: str) -> str:
        """Returns the text to run, in which commands that share a pipe read it as a file, which none throws away."""
        self.text(text, is_mended=True)
        for at, _ in sorted(_shared_pipes(text), reverse=True):
            text = text[:at] + _FROM_FILE + text[at:]
        return text

    def text(self, text: str, *, is_mended: bool = False) -> None:
        if (analysis := _analysis(text)) is None:
            return  # running it reports the syntax error
        _check_braces(text)
        _check_constructs(text)
        for _, names in () if is_mended else _shared_pipes(text):
            if draining := _DRAINING.intersection(names):
                raise Refused(f"`{min(draining)}` in `... | while read` in a second script", "`done < <(...)`")
        for command in analysis.commands:
            if command.name and command.name not in analysis.functions:
                self._command(command.name, command.args)

    def _command(self, name: str, arguments: list[str | None]) -> None:
        allowed.check(name, ["1" if word is None else word for word in arguments])  # a computed word counts as a value
        literal = [word for word in arguments if word]
        if name == "eval" or (name in _RUNS_SCRIPTS and "-c" in literal):
            self.text(" ".join(literal) if name == "eval" else "".join(literal[literal.index("-c") + 1 :][:1]))
        elif name in _RUNS_SCRIPTS:
            self._scripts.update([posixpath.basename(word) for word in literal if not word.startswith("-")][:1])
        elif "/" in name:
            self._scripts.add(posixpath.basename(name))


def _check_constructs(text: str) -> None:
    for pattern, (what, instead) in _CONSTRUCTS.items():
        if any(_is_unquoted(text, found) for found in pattern.finditer(text)):
            raise Refused(what, instead)
    for found in _MISSING_VARIABLE.finditer(text):
        if _is_unquoted(text, found, "$(x | | x)"):
            raise Refused(f"${found[1]}", "date or $RANDOM")
    for found in _ESCAPED_BYTES.finditer(text):
        if not _is_utf8_escape(found[1]) and _is_unquoted(text, found):
            raise Refused("bytes that are not UTF-8 in $'...'", "printf")


def _is_utf8_escape(escapes: str) -> bool:
    return is_utf8(escapes.encode().decode("unicode_escape").encode("latin-1"))


def _shared_pipes(text: str) -> Iterator[tuple[int, list[str]]]:
    """Finds each loop, group or function that reads a pipe: where its redirection would go, and what it runs."""
    if "|" not in text or (whole := _analysis(text)) is None:
        return
    in_functions = [command.name or "" for command in whole.commands if command.context == "function_body"]
    for pipe in _PIPE_INTO.finditer(text):
        if (pipe[1] not in _ENDS and pipe[1] not in whole.functions) or not _is_pipe(text, pipe):
            continue
        at, names = pipe.end(), [pipe[1]]
        for end in re.finditer(_ENDS[pipe[1]], text[at:]) if pipe[1] in _ENDS else ():
            if body := _analysis(text[at : at + end.end()]):
                at, names = at + end.end(), [command.name or "" for command in body.commands]
                break
        if set(names) & set(whole.functions):
            names += in_functions
        if "read" in names:
            names.remove("read")  # the loop's own
        yield at, names


def _is_pipe(text: str, found: re.Match[str]) -> bool:
    """It is none if it is quoted, or stands between the patterns of `case` or in a regular expression."""
    marked = _analysis(f"{text[: found.start()]}| gsv-mark |{text[found.end() :]}")
    return marked is not None and "gsv-mark" in marked.command_names


def _check_braces(text: str) -> None:
    for word in _WORD.finditer(text) if "{" in text else ():
        sizes = [_size(braces) for braces in _BRACES.finditer(word[0])]
        is_large = max(sizes, default=0) > _MAX_RANGE or math.prod(sizes) > _MAX_PRODUCT
        if is_large and not _ASSIGNMENT.match(word[0]) and _is_unquoted(text, word):
            raise Refused(f"a brace expansion as large as {word[0][:100]}", "$(seq FIRST LAST), or nested loops")


def _size(braces: re.Match[str]) -> int:
    first, last, step, listed = braces.groups()
    if listed is not None:
        return listed.count(",") + 1
    if first.isalpha() != last.isalpha():
        return 1
    start, end = (ord(each) if each.isalpha() else int(each) for each in (first, last))
    return abs(end - start) // (int(step or 1) or 1) + 1


def _is_unquoted(text: str, found: re.Match[str], stray: str = "x | | x") -> bool:
    """In a string, a comment or a here-document, stray operators in its place would be no syntax error."""
    return _analysis(f"{text[: found.start()]}{stray}{text[found.end() :]}") is None


def _analysis(text: str) -> ScriptAnalysis | None:
    try:
        return _PARSER.analyze(text)
    except BashError:
        return None
