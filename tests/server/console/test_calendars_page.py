from support.calendars import PASSWORD

from gsv.protocol import calendar


def test_the_console_adds_tests_and_removes_a_source(me, console, agenda):
    console.do("/settings/calendars", name="home", url=agenda.url, user=agenda.user, password=PASSWORD)
    console.do("/settings/calendars/home/test")
    assert [it.kind for it in me.call(calendar.Sources()).sources] == ["caldav"]
    console.do("/settings/calendars/home/remove")
    assert not me.call(calendar.Sources()).sources
