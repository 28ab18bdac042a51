"""Runs bashkit's text tools, but only on the arguments and data for which they agree with the real ones."""

import re
from contextlib import ExitStack

from gsv.runtime.shell.interpreter import allowed
from gsv.runtime.shell.interpreter.allowed import Options
from gsv.runtime.shell.interpreter.builtins.invocation import Failure, Invocation
from gsv.runtime.shell.interpreter.builtins.stock import run_stock
from gsv.runtime.shell.interpreter.encoding import is_utf8, not_utf8
from gsv.runtime.shell.interpreter.refusals import Refused

_READ_NOTHING = ("basename", "dirname", "expr", "readlink")
_TAKE_A_PROGRAM = ("awk", "jq", "sed")
_DROP_CARRIAGE_RETURNS = ("diff", "join", "nl")
_MOST_LINE_PAIRS = 4_000_000  # beyond some such size, bashkit's diff calls every line changed
_ENCODINGS = re.compile(r"utf-?8|(us-)?ascii|latin-?1|iso-?8859-\d+|(cp|windows-)125\d|utf-?16[lb]e", re.IGNORECASE)


async def run(call: Invocation) -> None:
    name, *first = allowed.SYNONYMS.get(call.name, [call.name])
    arguments = [*first, *call.arguments]
    options, operands = allowed.parse(name, arguments)
    program = [*options.get("e", []), *options.get("expression", [])] if name == "sed" else []
    if name in _TAKE_A_PROGRAM and "f" in options:
        program += [call.read(path).decode(errors="replace") for path in options["f"]]
    elif name in _TAKE_A_PROGRAM and not program:
        program, operands = operands[:1], operands[1:]
    _check_arguments(name, options, operands, "\n".join(program))
    if name in _READ_NOTHING:
        return call.relay(await run_stock(call, name, arguments))

    paths = [operand for operand in operands if name != "awk" or not re.match(r"\w+=", operand)]
    inputs = {path: call.read(path) for path in paths or ["-"] if _is_stream(path) or call.kind(path) == "file"}
    if name == "diff" and len(paths) == 2 and set(paths) == set(inputs) and _compare(call, options, paths, inputs):
        return None
    for data in inputs.values():
        _check_data(name, options, "\n".join(program), data)
    stdin = inputs.get("-") or inputs.get("/dev/stdin") or b""
    if (name in _TAKE_A_PROGRAM and "-" in options.get("f", [])) or re.search('/dev/stdin|< ?"-"', "".join(program)):
        stdin = call.read("-")
    with ExitStack() as stack:
        lent = {word: stack.enter_context(call.files.lend(call.read(word))) for word in arguments if _is_piped(word)}
        call.relay(await run_stock(call, name, [lent.get(word, word) for word in arguments], stdin))
    for word, path in lent.items():
        call.stdout = [re.sub(rf"{re.escape(path)}\b", word, text) for text in call.stdout]
    return None


def _is_piped(word: str) -> bool:
    return bool(re.fullmatch(r"/dev/fd/\d\d+", word))


def _is_stream(path: str) -> bool:
    return path in ("-", "/dev/stdin") or _is_piped(path)


def _check_arguments(name: str, options: Options, operands: list[str], program: str) -> None:
    match name:
        case "cut":
            fields = ",".join(value for key in ("b", "c", "f", "fields") for value in options.get(key, []))
            if re.search(r"\b0+\b", fields) or any(len(each.encode()) > 1 for each in options.get("d", [])):
                raise Failure("fields are numbered from 1, and the delimiter must be a single character")
            backwards = any(int(first) > int(last) for first, last in re.findall(r"(\d+)-(\d+)", fields))
            if backwards or ("output-delimiter" in options and options.keys() & {"b", "c"}):
                raise Refused("this form of `cut`", "awk")
        case "uniq" if operands[1:] == ["-"]:
            raise Refused("`uniq FILE -`", "`uniq FILE`")
        case "expr" if not _is_one_operation(operands):
            raise Refused("`expr` with other than one operator", "$((...))")
        case "jq" if re.search(r"\bdel(paths)?\(|\|=\s*(empty|select)", program) and not {"S", "sort-keys"} & {
            *options
        }:
            raise Refused("a `del` in jq that keeps the order of keys", '-S, or with_entries(select(.key != "NAME"))')
        case "jq" if re.search(r"\b(strf)?localtime\b", program):
            raise Refused("local time in jq", "date")
        case "sed":
            for choice in re.findall(r"[^|()/]+(?:\|[^|()/]+)+", program.replace("\\|", "|")):
                branches = choice.split("|")
                pairs = ((short, long) for at, short in enumerate(branches) for long in branches[at + 1 :])
                if not re.search(r"\bs\|", program) and any(b != a and b.startswith(a) for a, b in pairs):
                    raise Refused(f"the longest match of `{choice}` in sed", "the longer choice first")


def _is_one_operation(words: list[str]) -> bool:
    match words:
        case [_] | ["length", _] | ["index", _, _]:
            return True
        case [_, operator, _]:
            return operator in ["+", "-", "*", "/", "%", "=", "!=", "<", "<=", ">", ">=", "|", "&", ":"]
    return False


def _check_data(name: str, options: Options, program: str, data: bytes) -> None:
    if not is_utf8(data):
        raise not_utf8(f"the input of `{name}`")
    if b"\r" in data and (name in _DROP_CARRIAGE_RETURNS or (name == "jq" and options.keys() & {"R", "raw-input"})):
        raise Refused(f"`{name}` on lines that end in CR LF", r"`tr -d '\r'` first")
    if name == "comm" and data.splitlines() != sorted(data.splitlines()):
        raise Refused("`comm` on lines that are not sorted", "sort first")
    counts_bytes = name in ("expand", "fold") or (name == "cut" and options.keys() & {"b", "c"})
    has_classes = name == "sed" and re.search(r"\[:(alnum|alpha|graph|lower|print|punct|upper):\]", program)
    if (counts_bytes or has_classes) and not data.isascii():
        raise Refused(f"this `{name}` on text that is not ASCII", "awk or python")


def _compare(call: Invocation, options: Options, paths: list[str], inputs: dict[str, bytes]) -> bool:
    """Returns whether diff's answer is complete without a list of lines."""
    old, new = (inputs[path] for path in paths)
    if old == new:
        return True
    is_brief = bool(options.keys() & {"q", "brief"})
    if is_brief or b"\0" in old or b"\0" in new:
        call.print(f"{'Files' if is_brief else 'Binary files'} {paths[0]} and {paths[1]} differ")
        call.status = 1
        return True
    if any(data and not data.endswith(b"\n") for data in (old, new)):
        raise Refused("`diff` of a file whose last line has no newline", "`diff -q` or cmp")
    if old.count(b"\n") * new.count(b"\n") > _MOST_LINE_PAIRS:
        raise Refused("`diff` of files of more than 2,000 lines", "`diff -q`, or comm on sorted files")
    return False


def iconv(call: Invocation) -> None:
    """It is how text in another encoding gets to the tools above."""
    options, operands = call.parse("f:t:", {"from-code=": "f", "to-code=": "t"})
    source, goal = options.get("f", "utf-8"), options.get("t", "utf-8")
    if not _ENCODINGS.fullmatch(source) or goal.lower() not in ("utf-8", "utf8"):
        raise Refused(f"`iconv` from {source} to {goal}", "-t utf-8, from cp125N, iso-8859-N or utf-16le")
    for operand in operands or ["-"]:
        try:
            call.stdout.append(call.read(operand).decode(source))
        except (UnicodeDecodeError, LookupError) as error:
            raise Failure(f"{operand}: {error}") from error
