import base64
import io
import json
import os

import pytest
from PIL import Image
from services.net.web_site import Site

from gsv.base.sandbox import bubblewrap
from gsv.protocol.errors import TimedOut, TooLarge
from gsv.protocol.net import Fetch
from gsv.protocol.oversight import AddGrant
from gsv.protocol.shell import Exec
from gsv.services.net import chromium, requests

needs_chromium = pytest.mark.skipif(
    bool(bubblewrap.obstacle()) or not any(map(os.path.isfile, chromium.PROGRAMS)), reason="needs Chromium"
)


def app(site, *urls):
    """Serves a page whose script shows what came of a request for each of `urls`."""
    site.serve(
        "/", '<body style="background:red"><noscript>Turn it on.</noscript><script src="/a.js"></script>', "text/html"
    )
    show = "text => document.body.append(`Here is the answer: ${text}. `)"
    calls = (f"fetch({url}).then(r => r.text(), () => 'refused').then({show});" for url in urls)
    site.serve("/a.js", "alert(1);" + "".join(calls), "text/javascript")


@needs_chromium
def test_an_agent_is_asked_once_and_the_page_only_reads_allowed_addresses(me, agent, site):
    me.set("config/net/allow_private", "localhost")
    with Site() as other:
        app(site, "'/redirect?to=/hello'", f"'{other.url}/hello'", "'/echo', {method: 'POST', body: 'x'}")
        assert me.answer(agent(f"fetch -m 90 {site.other_url}/")).run.status == "ok"
        told = me.results()[0]
        assert "answer: hello" in told and told.count("answer: refused") == 2 and "Turn it on" not in told
        assert "2 of the page's requests failed" in told
        assert not other.seen and [seen.target for seen in site.seen] == ["/", "/a.js", "/redirect?to=/hello", "/hello"]


@needs_chromium
def test_a_screenshot_shows_the_page(me, site):
    app(site, "'/hello'")
    assert "answer: hello" in me.sh(f"fetch -m 90 --screenshot page.png {site.url}/")
    picture = Image.open(io.BytesIO(base64.b64decode(me.sh("base64 page.png"))))
    assert picture.width == 1280 and picture.convert("RGB").getpixel((600, 400)) == (255, 0, 0)


@needs_chromium
def test_time_and_memory_are_limited(me, site, monkeypatch):
    site.serve("/", "<script>for (;;);</script>", "text/html")
    with pytest.raises(TimedOut):
        me.call(Fetch(site.url, markdown=True, render="always", timeout_ms=2000))
    monkeypatch.setattr(chromium, "MEMORY_BYTES", 2**20)
    with pytest.raises(TooLarge, match="memory"):
        me.call(Fetch(site.url, markdown=True, render="always"))


def test_what_is_missing_is_named_with_its_remedy(me, site, monkeypatch):
    app(site)
    assert me.sh(f"fetch --render never {site.url}/") == "Turn it on.\n"
    monkeypatch.setattr(chromium, "PROGRAMS", ())
    monkeypatch.setattr(bubblewrap, "obstacle", lambda: None)
    page = me.call(Fetch(site.url, markdown=True))
    assert page.text == "Turn it on.\n" and "apt install chromium" in page.note
    monkeypatch.undo()
    assert "not an HTML page" in me.call(Exec(f"fetch --screenshot a.png {site.url}/hello")).output
    monkeypatch.setattr(bubblewrap, "obstacle", lambda: "Install bubblewrap.")
    assert "Install bubblewrap." in me.call(Fetch(site.url, markdown=True)).note


@needs_chromium
def test_a_deny_rule_binds_the_requests_of_a_page(me, agent, site):
    app(site, "'/hello'")
    rule = {"match": "net.fetch", "when": {"argPrefix": {"url": f"{site.url}/hello"}}, "action": "deny"}
    me.set("users/1001/ai/tools/approval", json.dumps({"rules": [rule]}))
    me.call(AddGrant("host", "127.0.0.1"))
    agent(f"fetch -m 90 {site.url}/")
    assert "answer: refused" in me.results()[0] and [seen.target for seen in site.seen] == ["/", "/a.js"]


@needs_chromium
def test_an_administrators_page_reaches_no_other_private_site(me, site):
    with Site() as other:
        script = f"fetch('{other.url}/hello').catch(() => location = '{other.url}/hello')"
        site.serve("/", f"<p>This page is about to move on.</p><script>{script}</script>", "text/html")
        page = me.call(Fetch(site.url, markdown=True, timeout_ms=90_000))
        assert "about to move" in page.text and "2 of" in page.note and "private address" in page.note
        assert not other.seen


@needs_chromium
def test_a_public_page_reaches_no_private_host_that_is_allowed(me, agent, site, monkeypatch):
    monkeypatch.setattr(requests, "_any_private", lambda addresses: False)  # the page passes for a public one
    app(site)
    me.answer(agent(f"fetch -m 90 {site.url}/"))
    assert "private address" in me.results()[0] and [seen.target for seen in site.seen] == ["/"]
