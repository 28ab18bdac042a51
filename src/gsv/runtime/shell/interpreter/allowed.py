"""The commands of bashkit that a script may use, with the options that were compared with the real programs."""

import getopt
import re
from collections.abc import Sequence

from gsv.runtime.shell.interpreter.refusals import Refused

# Each has letters and long options as for getopt. These run in a second interpreter, once their input has been checked.
TEXT_TOOLS = {
    "awk": "+F:v:f:",
    "basename": "as:",
    "comm": "123",
    "cut": "b:c:d:f:s complement delimiter= fields= output-delimiter=",
    "diff": "qu brief",
    "dirname": "",
    "expand": "",
    "expr": "+",
    "fold": "sw:",
    "jq": "RSacef:jnrs compact-output exit-status null-input raw-input raw-output slurp sort-keys tab",
    "join": "a:t:v:",
    "nl": "b:s:w:",
    "paste": "d:s",
    "readlink": "f",
    "rev": "",
    "sed": "Ee:f:nrsz expression= quiet regexp-extended",
    "shuf": "i:n:",
    "sort": "MVbcdfghk:mno:rst:uz key= numeric-sort reverse unique",
    "tac": "",
    "uniq": "Dcdf:is:uw:",
}
# These carry bytes or start other commands, so they stay in the script's interpreter. Its text is checked beforehand.
# A text builtin must never be named cat, grep or tr: in a pipeline, bashkit would give it no input.
BYTE_TOOLS = {
    "base64": "dw: decode",
    "cat": "AETbensuv",
    "cksum": "",
    "cmp": "s",
    "dd": "",
    "du": "abchksd: max-depth=",
    "env": "+iu:",
    "grep": "0123456789A:B:C:EFHILPRZabce:f:hilm:noqrsvwxz color= count exclude= exclude-dir= extended-regexp"
    " files-with-matches fixed-strings ignore-case include= invert-match line-number only-matching quiet recursive",
    "head": "0123456789c:n:qv bytes= lines=",
    "od": "A:ct:",
    "printenv": "",
    "rmdir": "p",
    "tail": "0123456789c:n:q bytes= lines=",
    "timeout": "+",
    "truncate": "s:",
    "unlink": "",
    "wc": "clmw",
    "which": "",
    "xargs": "+0I:L:P:d:n:r",
    **dict.fromkeys(("md5sum", "sha1sum", "sha256sum", "sha512sum"), "c"),
}
SYNONYMS = {"gawk": ["awk"], "realpath": ["readlink", "-f"]}
# Their options are the language's, or are checked below.
OTHERS = frozenset(
    {":", "[", "egrep", "fgrep", "bash", "echo", "false", "find", "hostname", "kill", "printf", "pwd", "read"}
    | {"sh", "test", "true", "uuidgen", "whoami"}
)
INSTEAD = {
    **dict.fromkeys(("bc", "column", "factor", "numfmt"), "awk or python"),
    **dict.fromkeys(("bunzip2", "bzcat", "bzip2", "unzip", "zip"), "tar and gzip"),
    **dict.fromkeys(("http", "wget"), "curl or fetch"),
    **dict.fromkeys(("less", "more"), "cat"),
    **dict.fromkeys(("nano", "patch", "vi"), "the Edit tool or sed"),
    **dict.fromkeys(("pgrep", "pkill", "ps"), "proc"),
    **dict.fromkeys(("csplit", "split"), "head and tail"),
    "df": "du",
    "envsubst": "a here-document",
    "fmt": "`fold -s`",
    "install": "cp and chmod",
    "rg": "`grep -rE`",
    "sudo": "`gsv --root`",
    "tree": "find",
    "ulimit": "timeout",
    "xxd": "od or base64",
    "hexdump": "od",
    "yq": "jq on JSON",
}

_FIND_FLAGS = "-L -P -a -and -delete -depth -empty -false -not -o -or -print -print0 -prune -true"
_FIND_TESTS = "-iname -ipath -maxdepth -mindepth -mmin -mtime -name -newer -path -perm -printf -regex -size -type"
_JQ_WITH_VALUES = ("--arg", "--argjson", "--rawfile", "--slurpfile")
_DEVICE_BYTES = {"/dev/random": 2**20, "/dev/urandom": 2**20, "/dev/zero": 2**24}

Options = dict[str, list[str]]


def parse(name: str, arguments: Sequence[str]) -> tuple[Options, list[str]]:
    """Gives the values of each option, and the operands."""
    letters, *words = (TEXT_TOOLS.get(name) or BYTE_TOOLS.get(name, "")).split(" ")
    try:
        found, operands = getopt.gnu_getopt(_for_getopt(name, list(arguments)), letters, words)
    except getopt.GetoptError as error:
        raise unknown_option(name, error, letters) from error
    options: Options = {}
    for option, value in found:
        options.setdefault(option.lstrip("-"), []).append(value)
    return options, operands


def unknown_option(name: str, error: getopt.GetoptError, letters: str) -> Refused:
    known = " ".join(f"-{letter}" for letter in letters if letter.isalpha())
    dashes = "--" if len(error.opt) > 1 else "-"
    return Refused(f"`{name} {dashes}{error.opt}` in this form", f"only {known}" if known else "no options")


def _for_getopt(name: str, words: list[str]) -> list[str]:
    """Takes out the forms that getopt cannot describe."""
    match name:
        case "expr":
            return ["--", *words]
        case "grep":
            return [word for word in words if word != "--color"]
        case "sed":
            return [re.sub(r"^(-[Enrsz]*)i.*|^--in-place(=.*)?$", r"-s", word) for word in words]
        case "jq":
            while (at := next((at for at, word in enumerate(words) if word in _JQ_WITH_VALUES), None)) is not None:
                del words[at : at + 3]
    return words


def check(name: str, arguments: Sequence[str]) -> None:
    """Checks a command that stays in the script's interpreter, and the command that it would start."""
    name = "grep" if name in ("egrep", "fgrep") else name
    if name == "find":
        _check_find(list(arguments))
    elif name == "trap" and "DEBUG" in arguments[1:]:
        raise Refused("`trap ... DEBUG`", "`set -x`")
    elif name in BYTE_TOOLS:
        options, operands = parse(name, arguments)
        if name == "head" and (ends := [_DEVICE_BYTES[each] for each in operands if each in _DEVICE_BYTES]):
            size = re.fullmatch(r"(\d+)([KM]?)", options.get("c", ["0"])[-1])
            if not size or int(size[1]) * {"": 1, "K": 2**10, "M": 2**20}[size[2]] > min(ends):
                raise Refused(f"more than {min(ends)} bytes from this device", "dd")
        if "always" in options.get("color", []):
            raise Refused("`grep --color=always`")
        if name in ("env", "timeout", "xargs"):
            command = [word for word in operands[name == "timeout" :] if "=" not in word]
            if command:
                check(command[0], command[1:])


def _check_find(words: list[str]) -> None:
    while words:
        word = words.pop(0)
        if word == "-exec":
            end = next((at for at, each in enumerate(words) if each in (";", "+")), len(words))
            if command := words[:end]:
                check(command[0], command[1:])
            del words[: end + 1]
        elif word in _FIND_TESTS.split() and words:
            value = words.pop(0)
            if word == "-printf" and (field := re.search(r"%[^%Pfhpsy]", value.replace("%%", ""))):
                raise Refused(f"`find -printf {field[0]}`", "`-exec stat -c FORMAT {} +`")
        elif word.startswith("-") and word not in _FIND_FLAGS.split():
            raise Refused(f"`find {word}`", f"only {_FIND_TESTS} -exec {_FIND_FLAGS}")
