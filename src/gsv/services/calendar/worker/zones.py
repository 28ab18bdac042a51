"""Time zones that a file names without defining them, in spellings that the library does not know."""

import re
from datetime import datetime
from functools import lru_cache
from zoneinfo import ZoneInfo, available_timezones

from icalendar.timezone.windows_to_olson import WINDOWS_TO_OLSON

_LABEL = re.compile(r"\((?:utc|gmt)(?:([+-]\d\d)[:.]?(\d\d))?\) *(.+)")  # as in "(UTC+01:00) Amsterdam, Berlin"


@lru_cache(maxsize=100)
def named(tzid: str) -> ZoneInfo | None:
    """Reads a name in any letter case, or one of Outlook's labels if its words and its offset agree."""
    keys = sorted(available_timezones())
    known = {it.lower(): it for it in keys} | {name.lower(): key for name, key in WINDOWS_TO_OLSON.items()}
    if (text := tzid.strip().lower()) in known:
        return ZoneInfo(known[text])
    if not (label := _LABEL.fullmatch(text)):
        return None
    cities = {it.rpartition("/")[2].replace("_", " ").lower(): it for it in keys if "/" in it}
    region = known.get(label[3].partition(" (")[0].replace(" time", " standard time"))
    for key in filter(None, [region, *(cities.get(it.strip()) for it in label[3].split(","))]):
        offsets = {f"{datetime(datetime.now().year, month, 1, tzinfo=ZoneInfo(key)):%z}" for month in (1, 7)}
        if f"{label[1] or '+00'}{label[2] or '00'}" in offsets:
            return ZoneInfo(key)
    return None
