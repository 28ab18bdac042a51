"""The commands known to be harmless, each with the only options under which it is. They read, and run nothing else."""

import getopt
import re
from typing import NamedTuple


class Form(NamedTuple):
    letters: str  # the syntax is getopt's
    words: str = ""
    most_operands: int = 1_000_000
    takes_pattern: bool = False  # the first operand is no path, unless -e gave the pattern
    takes_text: bool = False  # no operand is a path


_MATCHING = "ce:A:B:C:FHilm:noqsvwx"
_MATCHING_WORDS = "count fixed-strings ignore-case line-number files-with-matches invert-match word-regexp"

_FORMS = {
    "basename": Form("", takes_text=True),
    "cat": Form("AbnsETv"),
    "cmp": Form("ls"),
    "comm": Form("123"),
    "cut": Form("b:c:d:f:s"),
    "date": Form("uRI", most_operands=0),  # an operand sets the clock
    "df": Form("hikPT"),
    "dirname": Form("", takes_text=True),
    "du": Form("acd:hks", "max-depth="),
    "false": Form(""),
    "free": Form("bghkm", most_operands=0),
    "grep": Form(_MATCHING + "EhIL", _MATCHING_WORDS, takes_pattern=True),  # -r would read hidden files
    "head": Form("c:n:q0123456789"),
    "hostname": Form("s", most_operands=0),
    "id": Form("gGnu", takes_text=True),
    "ls": Form("1aAdFhilnprRSst"),
    "md5sum": Form(""),
    "nl": Form("b:"),
    "nproc": Form("", most_operands=0),
    "od": Form("A:bcj:N:t:vx"),
    "pwd": Form("LP", most_operands=0),
    "readlink": Form("f"),
    "realpath": Form(""),
    "seq": Form("w", takes_text=True),
    "sha256sum": Form(""),
    "sleep": Form("", takes_text=True),
    "sort": Form("bfhk:nrst:uV"),
    "stat": Form("c:"),
    "tac": Form(""),
    "tail": Form("c:n:q0123456789"),
    "tr": Form("cds", takes_text=True),
    "true": Form(""),
    "uname": Form("amnoprsv", most_operands=0),
    "uniq": Form("cdiu", most_operands=1),  # a second operand is written
    "uptime": Form("p", most_operands=0),
    "wc": Form("clLmw"),
    "which": Form("a", takes_text=True),
    "whoami": Form("", most_operands=0),
}
_FIND_TESTS = re.compile(r"((-(i?name|i?path|type|maxdepth|mindepth|size|mtime)\0[^\0]*|-(o|not|print|empty))\0)*")
_SED_RANGE = re.compile(r"\d+(,(\d+|\$))?p")


def paths_read(name: str, arguments: list[str]) -> list[str] | None:
    """Returns the paths that a harmless command reads, or None if this form is not known to be harmless."""
    match name, arguments:
        case "echo", _:
            return []
        case "cd", [folder] if not folder.startswith("-"):
            return [folder]
        case "date", [layout] if layout.startswith("+"):
            return []
        case "sed", ["-n", lines, *paths] if _SED_RANGE.fullmatch(lines):
            return None if any(path.startswith("-") for path in paths) else paths
        case "find", [path, *tests] if not path.startswith(("-", "!", "(")):
            return [path] if _FIND_TESTS.fullmatch("".join(f"{test}\0" for test in tests)) else None
    return _operands(_FORMS[name], arguments) if name in _FORMS else None


def _operands(form: Form, arguments: list[str]) -> list[str] | None:
    try:
        options, after_options = getopt.getopt(arguments, form.letters, form.words.split())
        late_options, operands = getopt.gnu_getopt(after_options, form.letters, form.words.split())
    except getopt.GetoptError:
        return None
    # Python completes `--file` to `--files-with-matches`, but to grep it is another option.
    spelled = {argument.partition("=")[0] for argument in arguments if argument.startswith("--")}
    if len(operands) > form.most_operands or spelled - {"--", *(option for option, _ in options + late_options)}:
        return None
    # BSD tools take a late option for a path, and GNU's late -e makes the first operand one.
    has_pattern = form.takes_pattern and all(option != "-e" for option, _ in options + late_options)
    return [] if form.takes_text else after_options[has_pattern:]
