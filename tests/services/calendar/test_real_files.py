"""Files as calendar programs really write them."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from support.calendars import ics

from gsv.protocol import calendar
from gsv.services.calendar.worker import editing, zones
from gsv.services.calendar.worker.series import Series, Viewer, parse, split

BERLIN = ZoneInfo("Europe/Berlin")
START, END = datetime(2027, 3, 22, tzinfo=UTC), datetime(2027, 4, 1, tzinfo=UTC)


def shown(text):
    viewer = Viewer("feed", "feed", "", BERLIN)
    feed = split(parse(text.replace("~", " ").encode()))
    found = [it.described(each, "", viewer) for it in feed.values() for each in it.between(START, END, BERLIN)]
    return sorted(f"{it.start[8:16]} {it.end[8:16]}" for it in found)


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("europe/london", "Europe/London"),
        ("w. europe standard time", "Europe/Berlin"),
        ("(UTC-05:00) Eastern Time (US & Canada)", "America/New_York"),
        ("(GMT+01.00) Amsterdam, Berlin, Bern", "Europe/Amsterdam"),
        ("(UTC) Dublin, Edinburgh", "Europe/Dublin"),
        ("(UTC+09:00) Berlin", None),
        ("Mars/Base", None),
    ],
)
def test_zone_names(name, key):
    assert zones.named(name) == (key and ZoneInfo(key))


def test_a_label_places_a_series_and_its_exceptions_also_after_a_change():
    label = 'TZID="(UTC-05:00)~Eastern~Time~(US~&~Canada)"'
    text = ics(f"UID:1 DTSTART;{label}:20270327T110000 RRULE:FREQ=DAILY;COUNT=3 EXDATE;{label}:20270328T110000")
    assert shown(text) == ["27T16:00 27T16:00", "29T17:00 29T17:00"]
    series = Series(parse(text.replace("~", " ").encode()))
    move = calendar.Update(start="18:00", id="", scope="this")
    editing.update(series, editing.occurrence(series, "20270329T150000Z", BERLIN), move, BERLIN, START)
    assert shown(editing.encoded(series).decode()) == ["27T16:00 27T16:00", "29T18:00 29T18:00"]


def test_each_file_has_its_own_meaning_of_a_zone_name():
    for offset, hour in (("-0500", 16), ("+0300", "08")):
        rule = f"DTSTART:16010101T000000 TZOFFSETFROM:{offset} TZOFFSETTO:{offset}"
        zone = f"BEGIN:VTIMEZONE TZID:Customized BEGIN:STANDARD {rule} END:STANDARD END:VTIMEZONE BEGIN:VEVENT"
        text = ics("UID:1 DTSTART;TZID=Customized:20270322T100000").replace("BEGIN:VEVENT", zone.replace(" ", "\r\n"))
        assert shown(text) == [f"22T{hour}:00 22T{hour}:00"]


@pytest.mark.parametrize("zone", ["", ";TZID=America/New_York", ";TZID=Asia/Tokyo"])
@pytest.mark.parametrize("until", ["20270325", "20270325T080000"])
def test_a_rule_includes_its_last_day(zone, until):
    assert len(shown(ics(f"UID:1 DTSTART{zone}:20270324T080000 RRULE:FREQ=DAILY;UNTIL={until}"))) == 2


def test_a_whole_day_that_ends_as_it_starts_takes_the_day():
    assert shown(ics("UID:1 DTSTART;VALUE=DATE:20270326 DTEND;VALUE=DATE:20270326")) == ["26T00:00 27T00:00"]


def test_events_that_share_a_uid_or_have_none_all_count_but_copies_and_old_versions_do_not():
    uids = ["UID:1", "", "UID:1", "UID:2", "UID:2 SEQUENCE:1"]
    events = [f"{uid} DTSTART;VALUE=DATE:202703{day}" for day, uid in enumerate(uids, 22)]
    assert [it[:2] for it in shown(ics(*events, events[0]))] == ["22", "23", "24", "26"]


def test_a_broken_event_spoils_neither_its_feed_nor_other_years():
    assert shown(ics("UID:1 DTSTART:20190101T100000Z DTEND:later")) == []
    feed = split(parse(ics("UID:1 RECURRENCE-ID;TZID=Nowhere:then", "UID:2 DTSTART:20270323T100000Z").encode()))
    assert len(feed["2"].between(START, END, BERLIN)) == 1
