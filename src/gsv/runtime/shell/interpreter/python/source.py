"""Respells a few everyday forms that Monty lacks. Every line keeps its number."""

import ast
import re
import warnings

from gsv.runtime.shell.interpreter.python import review

SYS_MODULE = "gsv_sys"  # Monty's own `sys` has no arguments, stdin or exit, and cannot be replaced
EXIT = "gsv_exit"  # Monty's SystemExit takes no number

_PRINT_TO_FILE = (
    "(lambda *values, sep=' ', end='\\n', file, flush=False: print(*values, sep=sep, end=end) if file is None"
    " else file.write((' ' if sep is None else sep).join([str(value) for value in values])"
    " + ('\\n' if end is None else end)) and None or None)"
)
_FORMAT_STRING = re.compile(rb"\b[rR]?[fF][rR]?[\"'].*")
_FIELD = re.compile(rb"(?<=\{)[^{}]+(?=\})")

_Edit = tuple[int, int, int, str]  # a line, the bytes to replace in it, and their replacement


def respelled(code: str) -> str:
    # Since Python 3.12 an f-string's fields may hold its own quotes, which the parser here may not know.
    blanked = _FORMAT_STRING.sub(lambda rest: _FIELD.sub(lambda field: b"x" * len(field[0]), rest[0]), code.encode())
    if (tree := _parsed(code) or _parsed(blanked.decode())) is None:
        return code  # Monty will report the error
    review.check(tree)
    lines = code.encode().splitlines(keepends=True)
    for line, start, end, text in sorted(_edits(tree, lines), reverse=True):
        lines[line - 1] = lines[line - 1][:start] + text.encode() + lines[line - 1][end:]
    return b"".join(lines).decode() + "\nNone"  # or the value of a last expression would be sent out of the sandbox


def _parsed(code: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):  # about the program's escapes; they would go to the kernel's log
            return ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _edits(tree: ast.Module, lines: list[bytes]) -> list[_Edit]:
    def instead_of(node: ast.alias | ast.expr | ast.stmt, text: str) -> list[_Edit]:
        return (
            [(node.lineno, node.col_offset, node.end_col_offset or 0, text)] if node.lineno == node.end_lineno else []
        )

    def written(node: ast.expr) -> str:
        return lines[node.lineno - 1][node.col_offset : node.end_col_offset].decode(errors="replace")

    edits: list[_Edit] = []
    for pattern, text in review.anchored_patterns(tree):
        edits += instead_of(pattern, repr(text))
    waiting: list[ast.AST] = [tree]
    while waiting:
        match node := waiting.pop():
            case ast.Import(names):
                for alias in (each for each in names if each.name == "sys"):
                    edits += instead_of(alias, f"{SYS_MODULE} as {alias.asname or 'sys'}")
            case ast.ImportFrom("sys") if (at := lines[node.lineno - 1].find(b"sys", node.col_offset)) > 0:
                edits.append((node.lineno, at, at + len("sys"), SYS_MODULE))
            case ast.Delete([ast.Subscript(container, key)]) if not isinstance(key, ast.Slice):
                edits += instead_of(node, f"({written(container)}).pop(({written(key)}))")
                continue
            case ast.Call(ast.Name("print") as name, _, keywords) if any(each.arg == "file" for each in keywords):
                edits += instead_of(name, _PRINT_TO_FILE)
            case ast.Raise(ast.Call(ast.Name("SystemExit") as name)):
                edits += instead_of(name, EXIT)
            case ast.JoinedStr():  # positions inside it are unreliable
                continue
        waiting += ast.iter_child_nodes(node)
    return edits
