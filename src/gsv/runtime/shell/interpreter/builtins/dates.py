"""date and sleep. bashkit's date takes a month for 30 days, so it is given only seconds to format."""

import asyncio
import re
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta, tzinfo

from gsv.runtime.shell.interpreter.builtins.invocation import Failure, Invocation, zone_of
from gsv.runtime.shell.interpreter.builtins.stock import run_stock
from gsv.runtime.shell.interpreter.refusals import Refused

_SECONDS_IN = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
# Months, days and seconds
_UNITS = {
    "year": (12, 0, 0), "month": (1, 0, 0), "week": (0, 7, 0), "day": (0, 1, 0), "hour": (0, 0, 3600),
    "minute": (0, 0, 60), "min": (0, 0, 60), "second": (0, 0, 1), "sec": (0, 0, 1),
}  # fmt: skip
_NAMED = {"yesterday": "last day", "tomorrow": "next day", "today": "", "now": ""}
_SHIFT = re.compile(rf"(?<!\S)([+-] ?\d+|\d+|next|last) ?({'|'.join(_UNITS)})s?( ago)?(?!\S)")
_CLOCK = re.compile(r"(?:^|[ t])(\d\d?):(\d\d)(?::(\d\d)(?:\.\d+)?)? ?(z|utc|gmt|[+-]\d\d:?\d\d)?$")
_DAYS = ("%Y-%m-%d", "%Y/%m/%d", "%m/%d/%Y", "%B %d %Y", "%b %d %Y", "%d %B %Y", "%d %b %Y", "%a %d %b %Y")
_FIELD = re.compile(r"%(?:[-_]?[HIMSdejmy]|:z|[369]?N|[%ABDFGRTUVWYZabnpstuwz])")


async def date(call: Invocation) -> None:
    call.arguments = [re.sub(r"^(-I|--iso-8601)$", "-Idate", word) for word in call.arguments]
    options, operands = call.parse("uRd:r:I:", {"utc": "u", "date=": "d", "reference=": "r", "iso-8601=": "I"})
    zone = UTC if "u" in options else zone_of(call.env)
    if len(operands) > 1 or any(not word.startswith("+") or "%" in _FIELD.sub("", word) for word in operands):
        raise Refused(f"`date {' '.join(operands)}`", "a format of the common fields, such as +%F")
    if options.get("I") == "ns":
        raise Refused("`date -Ins`", "+%N")
    words = [f"-{letter}{options[letter]}" for letter in "uRI" if letter in options]
    if "d" in options:
        words += ["-d", f"@{int(moment_of(options['d'], zone).timestamp())}"]
    elif "r" in options:
        words += ["-d", f"@{call.files.stat(call.path(options['r'])).modified_at // 1000}"]
    call.relay(await run_stock(call, "date", [*words, *operands]))


def moment_of(words: str, zone: tzinfo) -> datetime:
    """Reads a day, a time and shifts such as `2 days ago` as GNU date does."""
    text = " ".join(_NAMED.get(word, word) for word in words.lower().replace(",", " ").split())
    months = days = seconds = 0
    for amount, unit, ago in _SHIFT.findall(text):
        count = ({"next": 1, "last": -1}.get(amount) or int(amount.replace(" ", ""))) * (-1 if ago else 1)
        in_months, in_days, in_seconds = _UNITS[unit]
        months, days, seconds = months + count * in_months, days + count * in_days, seconds + count * in_seconds
    # After a time, GNU date takes the number in `+1 day` for a time zone.
    if words.strip() and not re.search(r"(?<![+-]\d\d):\d\d [+-] ?\d+ ?[a-z]", text):
        with suppress(ValueError, OverflowError):
            if re.fullmatch(r"@-?\d+", text):
                return datetime.fromtimestamp(int(text[1:]), zone)
            start = _start(" ".join(_SHIFT.sub("", text).split()), zone)
            year, month = divmod(start.year * 12 + start.month - 1 + months, 12)
            shifted = start.replace(year, month + 1, 1) + timedelta(days=start.day - 1 + days)
            return shifted.astimezone(UTC) + timedelta(seconds=seconds)
    raise Refused(f"the date '{words}'", "a form such as '2026-03-01 09:00', '@SECONDS' or '2026-03-01 2 days ago'")


def _start(text: str, zone: tzinfo) -> datetime:
    now, at = datetime.now(zone), time()
    if not text:
        return now
    if clock := _CLOCK.search(text):
        text, at = text[: clock.start()], time(int(clock[1]), int(clock[2]), int(clock[3] or 0))
        if clock[4]:
            zone = UTC if clock[4].isalpha() else datetime.strptime(clock[4], "%z").tzinfo or UTC
    if not text:
        return datetime.combine(now, at, zone)
    for form in _DAYS:
        with suppress(ValueError):
            return datetime.combine(datetime.strptime(text, form).replace(tzinfo=zone), at, zone)
    raise ValueError(text)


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
