"""Reads a program before it runs, for what Monty would do differently from CPython without an error."""

import ast
import re
import sys
import warnings
from collections.abc import Iterator

from gsv.runtime.shell.interpreter.refusals import Refused

_SPECIAL_METHODS = "init post_init repr str eq hash iter next contains enter exit"
_MODULES = (
    "__future__ asyncio base64 binascii bisect collections colorsys copy csv dataclasses datetime decimal fnmatch"
    " functools hashlib itertools json keyword math os pathlib random re stat statistics sys time tomllib typing"
    " unicodedata"
)
# Monty makes a list of a generator or one of these at once, so it can be read twice and never stops early.
_EAGER = ("enumerate", "map", "reversed", "zip")
_STOP_EARLY = ("all", "any", "islice", "next", "takewhile")
_EFFECTS = "add append call input mcp mkdir pop print remove rename shell unlink write write_bytes write_text"
_FLAGS_AT = {"compile": 1, "findall": 2, "finditer": 2, "fullmatch": 2, "match": 2, "search": 2, "split": 3, "sub": 4}
_REGEX_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\$", re.DOTALL)


def check(tree: ast.Module) -> None:
    for parent in ast.walk(tree):
        for node in ast.iter_child_nodes(parent):
            _check(node, parent)


def _check(node: ast.AST, parent: ast.AST) -> None:
    match node:
        case ast.FunctionDef(name) if isinstance(parent, ast.ClassDef) and re.fullmatch(r"__\w+__", name):
            if name.strip("_") not in _SPECIAL_METHODS.split():
                raise Refused(f"Python's `{name}`", "an ordinary method")
        case ast.Import() | ast.ImportFrom() if isinstance(parent, ast.Try):  # where the failure could be hidden
            names = [node.module or ""] if isinstance(node, ast.ImportFrom) else [each.name for each in node.names]
            for module in {name.partition(".")[0] for name in names} & sys.stdlib_module_names - set(_MODULES.split()):
                raise Refused(f"Python's `{module}`", "what `python --help` lists")
        case ast.GeneratorExp():
            has_effects = any(_called(inner) in _EFFECTS.split() for inner in ast.walk(node))
            is_used_at_once = isinstance(parent, ast.Call | ast.For | ast.comprehension | ast.Starred)
            if not (is_used_at_once or _is_unpacked(parent)) or (has_effects and _called(parent) in _STOP_EARLY):
                raise Refused(f"a lazy generator (line {node.lineno})", "a list or a loop")
        case ast.Call(ast.Name(name)) if name in _EAGER and isinstance(parent, ast.Assign) and not _is_unpacked(parent):
            raise Refused(f"a lazy `{name}` (line {node.lineno})", f"list({name}(...))")
        case ast.keyword("encoding", ast.Constant(str(name))) if name.lower() not in ("utf-8", "utf8"):
            raise Refused(f"Python's encoding {name}", "`iconv -f ENCODING -t utf-8 FILE` first")
        case ast.keyword("errors") if _called(parent) in ("open", "read_text", "write_text"):
            raise Refused("`errors=` for Python's files", "mode 'rb' and `decode`")
        case ast.Attribute(ast.Name("re"), "A" | "ASCII"):
            raise Refused("Python's `re.ASCII`", "a class such as [a-z0-9]")
        case ast.Subscript(ast.Attribute(ast.Name("os"), "environ"), _, ast.Store()):
            raise Refused("changes to Python's `os.environ`", "`NAME=value python ...`")


def _is_unpacked(node: ast.AST) -> bool:
    return isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Tuple | ast.List)


def _called(node: ast.AST) -> str | None:
    match node:
        case ast.Call(ast.Name(name) | ast.Attribute(_, name)):
            return name
    return None


def anchored_patterns(tree: ast.Module) -> Iterator[tuple[ast.expr, str]]:
    """Monty's `$` does not match before a last newline. Gives each pattern that has one, spelled so that it does."""
    in_strings = {inner for node in ast.walk(tree) if isinstance(node, ast.JoinedStr) for inner in ast.walk(node)}
    texts = {node for node in ast.walk(tree) if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    is_computed = False
    for node in ast.walk(tree):
        match node:
            case ast.Call(ast.Attribute(ast.Name("re"), name), [pattern, *_]) if name in _FLAGS_AT:
                flags = [*node.args[_FLAGS_AT[name] :], *(each.value for each in node.keywords if each.arg == "flags")]
                by_line = any(re.search(r"\b(M|MULTILINE)\b", ast.unparse(flag)) for flag in flags)
                if not (isinstance(pattern, ast.Constant) and isinstance(text := pattern.value, str)):
                    is_computed = is_computed or not by_line
                    continue
                texts.discard(pattern)
                if name in ("findall", "finditer", "split", "sub"):
                    _check_width(name, text)
                if not by_line and not re.match(r"\(\?[a-z]*m", text) and (anchored := _anchored(text)) != text:
                    if pattern in in_strings or pattern.lineno != pattern.end_lineno:
                        raise _dollar()
                    yield pattern, anchored
            case ast.ImportFrom("re"):
                is_computed = True
    if is_computed and any(re.search(r"(?<!\\)\$(\)|\||\Z)", str(node.value)) for node in texts):
        raise _dollar()


def _anchored(pattern: str) -> str:
    return _REGEX_TOKEN.sub(lambda token: r"(?=\n?\Z)" if token[0] == "$" else token[0], pattern)


def _dollar() -> Refused:
    return Refused("`$` in a pattern that is not written in the call", r"`re.search(r'...$', text)` itself, or \Z")


def _check_width(function: str, pattern: str) -> None:
    """Monty skips an empty match that follows another match."""
    try:
        with warnings.catch_warnings(action="ignore"):  # they would go to the kernel's log
            least, most = re._parser.parse(pattern).getwidth()  # type: ignore[attr-defined]
    except re.error:
        return  # running it reports the error
    if least == 0 < most and not pattern.startswith("^"):
        raise Refused(f"`re.{function}` with a pattern that can match nothing", "+ in place of *")
