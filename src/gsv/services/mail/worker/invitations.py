"""An invitation in a few lines, with its times in the person's zone."""

from datetime import date, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

_TITLES = {"REQUEST": "Invitation", "CANCEL": "Cancelled event", "REPLY": "Answer to an invitation"}
_MOST_EVENTS = 10


def described(text: str, zone: str) -> str:
    from icalendar import Calendar  # late: few messages have one

    try:
        calendar = Calendar.from_ical(text.encode())  # a string might be taken for a file's name
        title = _TITLES.get(str(calendar.get("METHOD", "")).upper(), "Event")
        return "\n\n".join(_event(title, it, ZoneInfo(zone)) for it in calendar.walk("VEVENT")[:_MOST_EVENTS])
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError):
        return "[An invitation that cannot be read. It is among the attachments.]"


def _event(title: str, event: Any, zone: ZoneInfo) -> str:
    facts = {
        "When": _when(event.start, event.end, zone),
        "Repeats": "RRULE" in event and event["RRULE"].to_ical().decode(),
        "Where": event.get("LOCATION"),
        "Organizer": "ORGANIZER" in event and _person(event["ORGANIZER"]),
        "Attendees": ", ".join(map(_person, event.attendees)),
    }
    lines = (f"- {name}: {' '.join(str(fact).split())}" for name, fact in facts.items() if fact)
    return "\n".join([f"**{title}: {event.get('SUMMARY', '')}**", *lines])


def _when(start: date, end: date, zone: ZoneInfo) -> str:
    if isinstance(start, datetime) and isinstance(end, datetime):
        first, last = ((it.astimezone(zone) if it.tzinfo else it).isoformat(timespec="minutes") for it in (start, end))
        return f"{first} to {last}"
    last_day = max(start, end - timedelta(1))  # its end is the day after
    return f"{start}, all day" if last_day == start else f"{start} to {last_day}, all day"


def _person(address: Any) -> str:
    answer = str(address.params.get("PARTSTAT", "NEEDS-ACTION")).lower()
    return str(address.email) + ("" if answer == "needs-action" else f" ({answer})")
