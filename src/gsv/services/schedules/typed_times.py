"""Reads a moment as people type it, and refuses what could mean two things."""

import re
import warnings
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from gsv.base.clock import moment
from gsv.protocol.errors import Invalid

_EXAMPLES = "Write it as 2027-03-14 09:30, 14 March 9:30, tomorrow 7am or 18:00."
_DAY_WORDS = {"today": 0, "tonight": 0, "tomorrow": 1}
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_ANY_WEEKDAY = rf"\b(?:{'|'.join(_WEEKDAYS)})"
_RESPELLINGS = (
    ("noon", "12:00"),
    ("midnight", "00:00"),
    (r"([ap])\.m\.?", r"\1m"),
    (r"(?<![\d.])(\d\d?)\.(\d\d)(?=\s*[ap]m)", r"\1:\2"),
    (r"\b(tue)s\b|\b(wed)s\b|\b(thu)rs?\b", r"\1\2\3"),
    (r"(?<![\d.:])([01]?\d|2[0-3])\.(00|1[3-9]|[2-5]\d)(?![\d.])", r"\1:\2"),  # 18.05 could be a date
    (r"\bat\s+(0\d|[89]|1\d|2[0-3])$", r"\1:00"),  # "at 7" or less is as likely to be after noon
)
# The parser would take each of these for something else.
_MISLEADING = (
    (r"\d\s*(h|m|s|d|mins?|hours?)(?![a-z])|^in\b", "is a length of time. Use --after."),
    (r"(utc|gmt)\s*[+-]", "is ambiguous. Write the offset alone, as in 09:30+02:00, or use --timezone."),
    (r"[ap]m\s*-|^(?!\d{4}-).*:\d\d\s*-\s*\d", "is a range. Give one time."),
    (rf"{_ANY_WEEKDAY}.*{_ANY_WEEKDAY}", "names several days. Use --cron."),
    (rf"\b(next|this)\s+{_ANY_WEEKDAY}", "is ambiguous. The weekday alone means the first one to come."),
    (r"\bat\s+\d\d?$|(?<![\d.:])\d\d?\.\d\d(?![\d.])", f"has no clear time of day. {_EXAMPLES}"),
)
_LARGEST_OFFSET_SECONDS = 14 * 3600
_FIRST_EVENING_HOUR = 5
_FIELDS = ("year", "month", "day", "hour")


def parse_moment(typed: str, zone: ZoneInfo, now_ms: int, *, needs_time: bool = True) -> int:
    """What is left out, such as the day or the year, is the next one to come."""
    text = typed.strip().lower()
    if text.isdecimal():
        if len(text) != 13:
            raise Invalid(f"{typed!r} is not a time; a bare number must be milliseconds since 1970. {_EXAMPLES}")
        return int(text)
    today = moment(now_ms, zone).replace(hour=0, minute=0, second=0, microsecond=0, tzinfo=None)
    is_tonight = bool(re.search(r"\btonight\b", text))
    if is_tonight:
        text = re.sub(r"(\bat|\btonight)\s+(\d\d?)$", r"\1 \2:00", text)
    for word, days in _DAY_WORDS.items():
        text = re.sub(rf"\b{word}\b", f"{today + timedelta(days):%Y-%m-%d}", text)
    for spelling, plain in _RESPELLINGS:
        text = re.sub(spelling, plain, text)
    for pattern, cause in _MISLEADING:
        if re.search(pattern, text):
            raise Invalid(f"{typed!r} {cause}")
    found, given = _read(text, typed, today)
    if needs_time and "hour" not in given:
        raise Invalid(f"{typed!r} has no time of day. {_EXAMPLES}")
    if is_tonight and "hour" in given:
        found = _at_night(found, text, moment(now_ms, zone).replace(tzinfo=None))
    weekday = next((day for day, name in enumerate(_WEEKDAYS) if re.search(rf"\b{name}", text)), None)
    if "day" in given and weekday not in (None, found.weekday()):
        raise Invalid(f"{found:%Y-%m-%d} is a {found:%A}, which {typed!r} contradicts. Give one or the other.")
    if ("day" in given) != ("month" in given):
        raise Invalid(f"{typed!r} is only part of a date. {_EXAMPLES}")
    if "year" not in given and _placed(found, zone).timestamp() * 1000 <= now_ms:
        found = _next_like(found, given, weekday)
    return round(_unambiguous(found, zone, typed).timestamp() * 1000)


def _at_night(found: datetime, text: str, now: datetime) -> datetime:
    """Tonight, 9:00 is in the evening, and midnight and the small hours are the next to come."""
    says_am, says_pm = (re.search(rf"\d\s*{half}\b", text) for half in ("am", "pm"))
    if says_pm or found.hour > 12:
        return found
    if found.hour >= _FIRST_EVENING_HOUR and not says_am:
        return found + timedelta(hours=12)
    return found if found.replace(tzinfo=None) > now else found + timedelta(1)


def _read(text: str, typed: str, today: datetime) -> tuple[datetime, set[str]]:
    """Returns the time, and which of its fields were really typed."""
    from dateutil import parser  # late: only --at and --from need it

    text, year_first = text.upper(), bool(re.search(r"\b\d{4}[-/.]\d\d?[-/.]\d", text))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")  # for a zone abbreviation, which it would otherwise ignore
            first, second = (
                parser.parse(text, default=datetime(*at), tzinfos=_utc_only)
                for at in ((2000, 1, 1, 1), (2004, 3, 2, 2))
            )
            found = parser.parse(text, default=today, tzinfos=_utc_only)
            swapped = found if year_first else parser.parse(text, default=today, dayfirst=True, tzinfos=_utc_only)
    except (ValueError, ArithmeticError, Warning) as error:
        raise Invalid(f"{typed!r} is not a time. {_EXAMPLES}") from error
    if not 1970 < found.year < 9999:
        raise Invalid(f"{typed!r} was read as the year {found.year}, which is too far away. {_EXAMPLES}")
    if swapped != found:
        raise Invalid(f"{typed!r} could be {found:%d %B %Y} or {swapped:%d %B %Y}. Write the date as YYYY-MM-DD.")
    return found, {name for name in _FIELDS if getattr(first, name) == getattr(second, name)}


def _utc_only(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:
        raise Invalid(f"{name} means different zones in different places. Use --timezone, as in Europe/Berlin.")
    if offset and abs(offset) > _LARGEST_OFFSET_SECONDS:
        raise ValueError("no place has that offset")
    return offset


def _next_like(found: datetime, given: set[str], weekday: int | None) -> datetime:
    from dateutil.relativedelta import relativedelta

    return found + (relativedelta(years=1) if "day" in given else timedelta(1 if weekday is None else 7))


def _placed(found: datetime, zone: ZoneInfo) -> datetime:
    return found if found.tzinfo else found.replace(tzinfo=zone)


def _unambiguous(found: datetime, zone: ZoneInfo, typed: str) -> datetime:
    placed = _placed(found, zone)
    if placed.utcoffset() != placed.replace(fold=1).utcoffset():
        exists = placed.astimezone(UTC).astimezone(zone).replace(tzinfo=None) == found
        what = "happens twice" if exists else "does not exist"
        raise Invalid(
            f"{typed!r} {what} in {zone.key}, since the clocks change then. Add an offset, as in {placed:%H:%M%z}."
        )
    return placed
