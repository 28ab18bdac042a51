import json
from contextlib import closing

import pytest
from support.calendars import PASSWORD, ics
from support.loopback import Loopback
from support.model import shell

from gsv.protocol import calendar, oversight
from gsv.protocol.calendar_words import when
from gsv.protocol.errors import Forbidden, Invalid, NotFound, Unavailable

STANDUP = (
    "SUMMARY:Standup DTSTART;TZID=America/New_York:20370302T090000 DTEND;TZID=America/New_York:20370302T093000"
    " RRULE:FREQ=WEEKLY;COUNT=6 X-COLOUR:teal BEGIN:VALARM ACTION:DISPLAY DESCRIPTION:x TRIGGER:-PT5M END:VALARM"
)


class Feed(Loopback):
    def respond(self, path, headers, body):
        etag = f'"{hash(self.text)}"'
        self.was_sent = headers["If-None-Match"] != etag
        return (200, self.text.encode(), {"ETag": etag}) if self.was_sent else (304, b"", {})


@pytest.fixture
def feed():
    with closing(Feed()) as server:
        yield server


@pytest.fixture
def home(me, agenda):
    me.set("users/1000/ai/timezone", "Europe/Berlin")
    agenda.add_to(me)
    return agenda


def events(me):
    return me.call(calendar.List("2037-03-01", "2037-04-30")).events


def starts(me):
    return [it.start[5:16] for it in events(me)]


def test_a_series_follows_its_own_clocks_and_keeps_its_exceptions_and_unknown_fields(me, home):
    home.put("standup", STANDUP)
    assert starts(me) == ["03-02T15:00", "03-09T14:00", "03-16T14:00", "03-23T14:00", "03-30T15:00", "04-06T15:00"]
    ids = [it.id for it in events(me)]
    with pytest.raises(Invalid, match=r"--this .* --series"):
        me.call(calendar.Remove(ids[1]))
    me.sh(f"calendar remove {ids[1]} --this; calendar update {ids[2]} --this --start '17 March 2037' --title Moved")
    with pytest.raises(Invalid, match="same days"):
        me.call(calendar.Update(start="2037-03-03 10:00", id=ids[0], scope="series"))
    me.sh(f"calendar update {ids[0]} --series --start 4pm --location 'Room 1; left'")
    assert starts(me) == ["03-02T16:00", "03-17T14:00", "03-23T15:00", "03-30T16:00", "04-06T16:00"]
    assert {it.location for it in events(me)} == {"Room 1; left"} and events(me)[1].title == "Moved"
    assert home.stored()[0].count("X-COLOUR:teal") == home.stored()[0].count("TRIGGER:-PT5M") == 2
    me.sh(f"calendar remove {events(me)[3].id} --following")
    assert len(events(me)) == 3
    me.sh(f"calendar remove {events(me)[1].id} --series")
    assert not home.stored()


def test_adding_listing_and_free_time_as_they_are_typed(me, home):
    add = "calendar add 'Dentist\nATTENDEE:x' --start '27 March 2037 9:30am' --end 11:00"
    assert "Added" in me.sh(add) and "Already there" in me.sh(add)
    me.sh("calendar add Trip --start 2037-03-28 --end 2037-03-29")
    me.sh("calendar add Gym --start '2037-03-23 16:00' --repeat weekly --until 2037-03-30")
    assert [when(it) for it in events(me)] == [
        "Mon 2037-03-23 16:00-17:00",
        "Fri 2037-03-27 09:30-11:00",
        "Sat 2037-03-28 to Sun 2037-03-29 all day",
        "Mon 2037-03-30 16:00-17:00",
    ]
    [trip] = json.loads(me.sh("calendar list --from 2037-03-29 --to 2037-03-29 --json"))["events"]
    assert (trip["start"], trip["end"]) == ("2037-03-28T00:00:00+01:00", "2037-03-30T00:00:00+02:00")
    assert not any(it.attendees for it in events(me))
    free = me.sh("calendar free --from 2037-03-27 --to 2037-03-30 --duration 1h")
    assert free.splitlines()[:2] == ["Fri 2037-03-27 11:00-17:00", "Mon 2037-03-30 09:00-16:00"]
    me.sh("calendar add Soon --start 'tomorrow 12:00'")
    assert "Soon" in me.sh("calendar list tomorrow") and "No events" in me.sh("calendar list today")
    assert "Soon" in me.sh("calendar") and "No events" in me.sh("calendar list last week")
    for wrong in ({"start": "2037-03-29 02:30"}, {"end": "2037-03-01 08:00"}, {"repeat": "often"}, {"end": "friday"}):
        with pytest.raises(Invalid):
            me.call(calendar.Add("x", **{"start": "2037-03-02 10:00"} | wrong))


def test_an_agent_asks_and_a_yes_does_not_cover_an_edit_made_meanwhile(me, model, kernel, home):
    home.put("lunch", "SUMMARY:Lunch DTSTART:20370302T110000Z DURATION:PT1H")
    model.script(shell("calendar list 2037-03-02"), shell(f"calendar update {events(me)[0].id} --start 13:00"), "done")
    question = me.run().pending_hil
    assert "calendar list --from" in model.requests[0].system and "becomes Mon 2037-03-02 13:00-14:00" in str(question)
    home.put("lunch", "SUMMARY:Lunch DTSTART:20370302T110000Z DURATION:PT1H LOCATION:Roof")
    me.call(oversight.Answer(question.request_id, "approve"))
    again = me.settle().pending_hil
    assert "Roof" in str(again) and starts(me) == ["03-02T12:00"]
    me.call(oversight.Answer(again.request_id, "approve"))
    me.settle()
    assert [(it.start[11:16], it.location) for it in events(me)] == [("13:00", "Roof")]
    assert kernel.rows("SELECT outside FROM runs")[0][0] is None

    home.put("party", "SUMMARY:Party DTSTART:20370303T110000Z ORGANIZER:mailto:ann@example.com")
    model.script(shell("calendar list 2037-03-03"), "done")
    me.run()
    assert kernel.rows("SELECT 1 FROM runs WHERE outside = 'the calendar home'")


def test_an_unknown_zone_is_told_and_offers_no_free_time(me, home, feed):
    mars = "DTSTART;TZID=Mars/Base:20370302T100000 DURATION:PT1H"
    feed.text = ics(f"UID:1 {mars}")
    me.sh(f"calendar add-source far --url {feed.url}/far.ics")
    found = me.call(calendar.List("2037-03-02"))
    assert f"{found.events[0].id} names an unknown time zone" in found.problems[0].cause
    with pytest.raises(Unavailable, match="--calendar NAME"):
        me.call(calendar.Free("2037-03-02"))
    assert me.call(calendar.Free("2037-03-03")).slots
    home.put("mars", mars)
    with pytest.raises(Invalid, match="unknown time zone"):
        me.call(calendar.Update(start="11:00", id=next(it.id for it in events(me) if it.calendar == "home")))


def test_subscriptions_wrong_passwords_and_other_people(me, other, agenda, feed):
    holiday = "UID:1 SUMMARY:Fête DTSTART;VALUE=DATE:20300314 RRULE:FREQ=YEARLY TRANSP:TRANSPARENT"
    feed.text = "\ufeff" + ics(holiday)
    me.sh(f"calendar add-source days --url {feed.url}/secret.ics")
    [event] = events(me)
    assert (event.title, event.all_day, event.busy, event.outside) == ("Fête", True, False, True)
    assert not feed.was_sent
    assert "secret" not in me.sh("calendar sources --json; calendar test-source days")
    with pytest.raises(Invalid, match="only be read"):
        me.call(calendar.Remove(event.id, "series"))
    feed.text = ics(holiday, "UID:2 DTSTART:soon")
    assert len(events(me)) == 1 and me.call(calendar.List()).problems
    with pytest.raises(Unavailable, match="not known"):
        me.call(calendar.Free())
    with pytest.raises(Forbidden, match="refused the password"):
        me.call(calendar.AddSource("home", agenda.url, agenda.user, "wrong-one"))
    with pytest.raises(NotFound, match="No calendar"):
        other.call(calendar.List())
    with pytest.raises(Forbidden, match="private address"):
        other.call(calendar.AddSource("home", agenda.url, agenda.user, PASSWORD))
