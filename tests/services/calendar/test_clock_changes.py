from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from hypothesis import given, settings
from hypothesis import strategies as st

from gsv.protocol import calendar
from gsv.services.calendar import times
from gsv.services.calendar.worker import editing
from gsv.services.calendar.worker.series import Series, parse, stamp

NOW = datetime(2027, 1, 1, tzinfo=UTC)
QUARTER = timedelta(minutes=15)
CHANGES = st.sampled_from(
    [
        (ZoneInfo("Europe/Berlin"), date(2027, 3, 28)),
        (ZoneInfo("America/New_York"), date(2027, 11, 7)),
        (ZoneInfo("Australia/Lord_Howe"), date(2027, 10, 3)),
        (ZoneInfo("America/Santiago"), date(2027, 9, 5)),
    ]
)


@settings(max_examples=25)
@given(CHANGES, st.integers(4, 21), st.integers(4, 21), st.sampled_from([1, 7]), st.integers(1, 4))
def test_a_series_keeps_its_time_of_day_and_its_gaps_when_it_is_moved(change, hour, new_hour, step, gap):
    zone, day = change
    days = [day + timedelta(step * number) for number in range(-2, 3)]
    rule = "daily" if step == 1 else "weekly"
    series = editing.new(calendar.Add("x", f"{days[0]} {hour}:00", repeat=rule, until=str(days[-1])), zone, NOW)

    def reread():
        stored = Series(parse(series.document.to_ical()))
        return stored, stored.between(NOW, NOW + timedelta(400), zone)

    series, found = reread()
    assert [it.start for it in found] == [datetime.combine(it, time(hour), zone) for it in days]
    editing.remove(series, editing.occurrence(series, stamp(found[gap].start), zone), "this", zone, NOW)
    series, found = reread()
    editing.update(series, found[0], calendar.Update(start=f"{new_hour}:00", scope="series"), zone, NOW)
    del days[gap]
    assert [it.start for it in reread()[1]] == [datetime.combine(it, time(new_hour), zone) for it in days]


@given(CHANGES, st.lists(st.tuples(st.integers(-20, 300), st.integers(0, 60)), max_size=6), st.booleans())
def test_free_time_is_exactly_the_open_time_that_no_event_covers(change, taken, all_day):
    zone, day = change
    start, end = times.instant(day - times.DAY, zone), times.instant(day + 2 * times.DAY, zone)
    busy = [(start + at * QUARTER, start + (at + length) * QUARTER) for at, length in taken]
    open_ = times.windows((start, end), times.hours("0-24" if all_day else "9-5"), zone, weekdays_only=False)
    slots = list(times.free(open_, busy, QUARTER))
    for at in (start + number * QUARTER for number in range((end - start) // QUARTER)):
        expected = (all_day or 9 <= at.astimezone(zone).hour < 17) and not any(a <= at < b for a, b in busy)
        assert sum(a <= at < b for a, b in slots) == expected
