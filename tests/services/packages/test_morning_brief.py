import pytest
from support.calendars import ics
from support.mail import letter
from support.model import call
from support.waiting import eventually

from gsv.protocol import calendar, notices, packages

RSS = """<?xml version="1.0" encoding="{encoding}"?>
<rss version="2.0" xmlns:atom="http://www.w3.org/2005/Atom"><channel><title>Town &amp; Country</title>
<atom:link href="/rss" rel="self"/>{more}
<!-- <item><title>Withdrawn</title></item> -->
<item><title><![CDATA[Café opens </item> today]]></title><link>https://example.org/cafe?a=1&amp;b=2</link>
<description>&lt;p&gt;It&amp;#8217;s &lt;b&gt;small&lt;/b&gt;.&lt;/p&gt;</description><guid>1</guid></item>
</channel></rss>"""
ATOM = """<feed xmlns="http://www.w3.org/2005/Atom"><title>Releases</title>
<entry><title type="text">Vec&lt;T&gt; is faster</title><id>tag:1</id><link rel="replies" href="/no"/>
<link href='/v2'/><content type="xhtml"><div><p>Twice as fast.</p></div></content></entry></feed>"""
PRIVATE_HOST = "grants add host 127.0.0.1 --as morning-brief"  # `web` covers public hosts only
CAFE = "## Town & Country\n- Café opens </item> today\n  It\u2019s small.\n  https://example.org/cafe?a=1&b=2"


@pytest.fixture
def feeds(me, site):
    me.set("config/net/allow_private", "127.0.0.1")
    site.pages |= {"/rss": RSS.format(encoding="utf-8", more=""), "/atom": ATOM}


def briefs(me):
    return [notice.text for notice in me.call(notices.List()).notices if notice.title == "morning-brief/daily"]


def test_the_example_goes_from_adding_to_a_scheduled_brief_in_the_inbox(me, model, kernel, site, feeds):
    assert "web (read any public page)" in me.sh("pkg add morning-brief")
    model.script(call("Read", path="brief.py"), "It only reads feeds. I recommend: approve.")
    assert "I recommend: approve." in me.sh("pkg review morning-brief")
    assert "def read_feed" in model.requests[-1].results[0]
    me.sh("pkg approve morning-brief && pkg enable morning-brief")
    me.sh(PRIVATE_HOST)
    me.put(
        "~/morning-brief/feeds.txt", f"\ufeff{site.url}/rss\r\n# paused\r\n\r\n{site.url}/atom Work\r\n{site.url}/gone"
    )
    assert not site.requests

    kernel.clock.skip(days=1)
    eventually(lambda: briefs(me))
    assert briefs(me) == [
        f"# Morning brief: 2 new in 2 of 3 feeds\n\n{CAFE}\n\n"
        f"## Work\n- Vec<T> is faster\n  Twice as fast.\n  {site.url}/v2\n\n"
        f"## Could not be read\n- {site.url}/gone: the server answered 404 Not Found"
    ]

    site.pages["/rss"] = RSS.format(encoding="utf-8", more="<item><title>Bridge closed</title></item>")
    kernel.clock.skip(days=1)
    eventually(lambda: len(briefs(me)) == 2)
    assert "1 new" in briefs(me)[1] and "Bridge closed" in briefs(me)[1] and "Café" not in briefs(me)[1]
    assert len(model.requests) == 2


def test_following_a_page_finds_its_feed_and_a_preview_marks_nothing(me, site, feeds):
    site.pages["/blog/"] = '<!doctype html><html><link rel="alternate" type="application/rss+xml" href="old">'
    site.pages["/blog/old"] = RSS.format(encoding="ISO-8859-1", more="").encode("latin-1")
    me.sh("pkg add morning-brief && pkg approve morning-brief --enable")
    assert "--as morning-brief" in me.call(packages.Run("morning-brief", "follow", [site.url])).stderr
    me.sh(PRIVATE_HOST)
    assert me.sh(f"pkg run morning-brief follow {site.url}/blog/") == "Following Town & Country, which has 1 items.\n"
    assert CAFE in me.sh("pkg run morning-brief preview") and CAFE in me.sh("pkg run morning-brief brief")
    assert "Nothing new" in me.sh("pkg run morning-brief brief")
    failed = me.call(packages.Run("morning-brief", "follow", [f"{site.url}/gone"]))
    assert failed.exit_code == 1 and "404" in failed.stderr


def test_a_folder_on_the_host_is_uploaded(installation, tmp_path):
    (folder := tmp_path / "tool").mkdir()
    (folder / "package.toml").write_text(
        'name = "tool"\ncapabilities = ["shell.exec"]\ncommands.say.run = \'echo "$1"\''
    )
    assert "not approved" in installation.run("pkg", "add", str(folder)).stdout
    installation.run("pkg", "approve", "tool", "--enable")
    assert installation.run("pkg", "run", "tool", "say", "it's $HOME; x").stdout == "it's $HOME; x\n"
    (folder / "link").symlink_to("package.toml")
    assert "'link' is a link" in installation.run("pkg", "add", str(folder), "--update", status=1).stderr


def test_a_feed_at_a_forbidden_address_is_named_and_the_others_still_come(me, site, feeds):
    me.set("config/net/allow_private", "localhost")
    me.sh("pkg add morning-brief && pkg approve morning-brief --enable; grants add host localhost --as morning-brief")
    me.put("~/morning-brief/feeds.txt", f"{site.url}/atom Closed\nhttp://localhost:{site.server_port}/rss")
    brief = me.sh("pkg run morning-brief brief")
    assert CAFE in brief and "- Closed: 127.0.0.1 is at a private address" in brief
    assert site.requests == ["/rss"]


def test_the_brief_has_todays_events_and_unanswered_mail_with_no_feeds(me, mailbox, agenda):
    me.sh("pkg add morning-brief && pkg approve morning-brief --enable")
    assert "nothing to read yet" in me.sh("pkg run morning-brief brief")
    agenda.add_to(me)
    me.sh("calendar add Dentist --start 'today 9:00' --location Town")
    assert (
        me.sh("pkg run morning-brief brief") == "# Morning brief: 1 event\n\n## Today\n- 09:00-10:00 Dentist (Town)\n"
    )
    mailbox.add_to(me)
    mailbox.deliver(letter("Lunch?"), letter("Sale", sender="no-reply@example.com"))
    brief = me.sh("pkg run morning-brief brief")
    assert "1 event, 1 mail to answer" in brief and "Lunch?" in brief and "Sale" not in brief


def test_a_broken_calendar_is_named_and_an_empty_day_replaces_the_last_brief(me, site, agenda):
    me.sh("pkg add morning-brief && pkg approve morning-brief --enable")
    agenda.add_to(me)
    site.pages["/club.ics"] = ics()
    me.sh(f"calendar add-source club --url {site.url}/club.ics")
    added = me.call(calendar.Add("Dentist", "today 9:00")).event
    del site.pages["/club.ics"]
    brief = me.sh("pkg run morning-brief brief")
    assert "Dentist" in brief and "- Calendars: The calendar server 127.0.0.1 answered with the status 404." in brief
    me.call(calendar.Remove(added.id))
    assert "No events." in me.sh("pkg run morning-brief brief >/dev/null; cat ~/morning-brief/latest.md")
