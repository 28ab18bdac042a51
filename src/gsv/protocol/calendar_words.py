"""How commands and questions tell the time of an event."""

from datetime import datetime, timedelta

from gsv.protocol.calendar import Event


def span(start: str, end: str, *, all_day: bool = False) -> str:
    first, last = datetime.fromisoformat(start), datetime.fromisoformat(end)
    if all_day:
        last -= timedelta(1)
        return f"{first:%a %Y-%m-%d}{f' to {last:%a %Y-%m-%d}' if last.date() > first.date() else ''} all day"
    until = f"-{last:%H:%M}" if last.date() == first.date() else f" to {last:%a %Y-%m-%d %H:%M}"
    return f"{first:%a %Y-%m-%d %H:%M}{until}"


def when(event: Event) -> str:
    return span(event.start, event.end, all_day=event.all_day)
