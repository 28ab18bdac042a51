import asyncio
import re

from bashkit import ExecResult

from gsv.runtime.shell.interpreter.builtins.invocation import Failure, Invocation
from gsv.runtime.shell.interpreter.builtins.stock import run_stock

_SECONDS_IN = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
_DATE_WITH_OFFSET = re.compile(
    r"(?P<base>.*\d{4}-\d\d-\d\d.*?)\s+(?P<sign>[+-]?)\s*(?P<amount>\d+\s+(second|minute|hour|day|week|month|year)s?)"
    r"(?P<ago>\s+ago)?"
)


async def date(call: Invocation) -> None:
    call.relay(await stock_date(call, call.arguments))


async def stock_date(call: Invocation, arguments: list[str]) -> ExecResult:
    return await run_stock(call, "date", list(map(_respell, arguments)))


def _respell(argument: str) -> str:
    """After a date, bashkit understands `+ 2 days`, but not `+2 days` or `2 days ago`."""
    if argument.startswith("+") or not (match := _DATE_WITH_OFFSET.fullmatch(argument)):
        return argument
    backwards = (match["sign"] == "-") != bool(match["ago"])
    return f"{match['base']} {'-' if backwards else '+'} {match['amount']}"


async def sleep(call: Invocation) -> None:
    """bashkit's ends early after a minute, and would leave what we know of the files out of date."""
    _, operands = call.parse("", {}, min_operands=1)
    seconds = 0.0
    for operand in operands:
        if not (match := re.fullmatch(r"(\d+\.?\d*|\.\d+|infinity)([smhd]?)", operand)):
            raise Failure(f"invalid time interval '{operand}'")
        seconds += float(match[1]) * _SECONDS_IN[match[2]]
    try:
        await asyncio.sleep(seconds)
    finally:
        call.files.forget()
