"""seq. bashkit's own stops at 100,000 numbers and still succeeds."""

import re
from decimal import Decimal

from gsv.runtime.shell.interpreter.builtins.invocation import Failure, Invocation
from gsv.runtime.shell.interpreter.refusals import Refused

_MAX_NUMBERS = 2_000_000  # the whole output is in memory at once
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e\d{1,2})?")


def seq(call: Invocation) -> None:
    # A leading space keeps a negative number from being taken for an option.
    call.arguments = [f" {word}" if re.match(r"-[\d.]", word) else word for word in call.arguments]
    options, operands = call.parse("wf:s:", {"equal-width": "w", "format=": "f", "separator=": "s"}, min_operands=1)
    if len(operands) > 3:
        raise Failure(f"extra operand '{operands[3]}'")
    *given, last = (_number(operand.strip()) for operand in operands)
    first, step = [*given, Decimal(1), Decimal(1)][:2]
    if not step:
        raise Failure("the increment must not be zero")
    steps = (last - first) / step
    if steps < 0:
        return
    if steps >= _MAX_NUMBERS:
        raise Refused(f"a `seq` of more than {_MAX_NUMBERS} numbers", "several ranges")
    places = max(0, *(-int(number.as_tuple().exponent) for number in (first, step)))
    width = max(len(f"{number:.{places}f}") for number in (first, last)) if "w" in options else 1
    numbers = (first + index * step for index in range(int(steps) + 1))
    if "f" not in options:
        lines = (f"{number:0{width}.{places}f}" for number in numbers)
    elif re.fullmatch(r"[^%]*%[-+ #0]*\d{0,3}(\.\d{0,3})?[eEfFgG][^%]*", options["f"].replace("%%", "")):
        lines = (options["f"] % number for number in numbers)
    else:
        raise Failure(f"format '{options['f']}' needs exactly one of %e, %f and %g")
    call.print(options.get("s", "\n").join(lines))


def _number(word: str) -> Decimal:
    if not _NUMBER.fullmatch(word):
        raise Failure(f"invalid floating point argument: '{word}'")
    return Decimal(word)
