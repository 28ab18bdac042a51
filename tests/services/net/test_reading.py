import json
import re

import pytest

from gsv.protocol import net
from gsv.protocol.errors import Invalid, Unavailable
from gsv.protocol.shell import Exec
from gsv.services.net.readable import to_markdown

PAGE = """<!doctype html><html><head><title>Café</title><script>track()</script><style>p {}</style>
<body><nav><a href="/">Home</a></nav><main><h2>Menu</h2><p>See <a href="../prices?a=1">the_prices</a>.
<img src="data:image/png;base64,AAAA"><ul><li>tea<li>coffee</ul><pre><code>x = 1</code></pre>
<table><tr><th>Drink<th>Price<tr><td>tea<td>2</table></main>"""


def test_fetch_gives_the_pages_content_as_markdown(me, site):
    site.serve("/a/page", PAGE.encode("latin-1"), "text/html; charset=iso-8859-1")
    assert me.sh(f"fetch '{site.url}/redirect?to=/a/page'") == (
        f"# Café\n\n## Menu\n\nSee [the_prices]({site.url}/prices?a=1).\n\n- tea\n- coffee\n\n```\nx = 1\n```\n\n"
        "| Drink | Price |\n| --- | --- |\n| tea | 2 |\n"
    )


def test_fetch_passes_other_text_through_and_refuses_the_rest(me, site):
    site.serve("/data", '{"a": "<b>"}', "application/json")
    site.serve("/paper", b"\xff\0", "application/zip")
    assert me.sh(f"fetch {site.url}/data") == '{"a": "<b>"}\n'
    with pytest.raises(Invalid, match="curl -o"):
        me.call(net.Fetch(f"{site.url}/paper", markdown=True))
    missing = me.call(Exec(f"fetch {site.url}/missing"))
    assert missing.exit_code == 1 and "404" in missing.output


def test_text_is_decoded_as_a_browser_would(me, site):
    cases = {
        "text/plain; charset=iso-8859-1": ("“café”", "cp1252"),
        "text/plain; charset=iso-2022-jp": ("日本語", "iso-2022-jp"),
        "text/plain; charset=us-ascii": ("café", "utf-8"),
        "text/plain": ("café", "utf-16"),
        "application/xml": ('<?xml version="1.0" encoding="koi8-r"?><tea>чай</tea>', "koi8-r"),
    }
    for kind, (text, encoding) in cases.items():
        site.serve("/text", text.encode(encoding), kind)
        assert me.call(net.Fetch(f"{site.url}/text", markdown=True)).text == text


@pytest.mark.parametrize(
    ("page", "markdown"),
    [
        ("", ""),
        ("<title>App</title><div id=root></div><script>run()</script>", ""),
        ("<?xml version='1.0' encoding='latin-1'?><html><body>café", "café"),
        ("<base href=/docs/><a href='a b'>x</a> <a href=#top>y</a>", "[x](https://site.test/docs/a%20b) y"),
        ("<form><div hidden>10<sup>3</sup></div></form><div role=navigation>menu</div>", "10³"),
        ("<noscript><p>post</p></noscript><footer>legal</footer>", "post"),
        ("<table><tr><th>a|b<tr><td>c</table>", "| a\\|b |\n| --- |\n| c |"),
        ("<table><tr><td><pre>if x:\n  y</pre></table>", "```\nif x:\n  y\n```"),
    ],
)
def test_markdown_keeps_what_the_page_means(page, markdown):
    assert to_markdown(page, "https://site.test/") == f"{markdown}\n"


@pytest.mark.parametrize("depth", [1500, 3000])
def test_a_page_that_nests_without_end_keeps_its_text(depth):
    assert to_markdown("<div>word <script>word</script>" * depth, "https://site.test/").count("word") == depth


def test_an_agent_searches_with_searxng_once_its_host_is_approved(me, agent, site):
    me.set("config/net/allow_private", "")
    me.set("config/net/search/provider", "searxng")
    me.set("config/net/search/endpoint", site.url)
    hits = [{"title": f"Tea {n}", "url": f"https://site.test/{n}", "content": "Hot\nwater"} for n in range(3)]
    site.serve("/search", json.dumps({"results": hits}))
    waiting = agent("websearch -n 1 'green & black' tea")
    assert "green" in waiting.pending_hil.preview and not site.seen
    me.answer(waiting)
    assert me.results() == ["Tea 0\nhttps://site.test/0\nHot ↵ water"]
    assert site.seen[0].query == {"q": "green & black tea", "format": "json"}
    site.serve("/search", "", status=403)
    with pytest.raises(Unavailable, match=r"settings\.yml"):
        me.call(net.Search("tea"))
    site.serve("/search", json.dumps({"results": [], "unresponsive_engines": [["one", "timeout"]]}))
    with pytest.raises(Unavailable, match="one: timeout"):
        me.call(net.Search("tea"))


def test_searxng_gives_its_infobox_and_survives_a_result_with_no_url_and_a_bang(me, site):
    me.set("config/net/search/provider", "searxng")
    me.set("config/net/search/endpoint", site.url)
    box = {"infobox": "Tea", "content": "A drink", "urls": [{"title": "Wikipedia", "url": "https://wiki.test/Tea"}]}
    site.serve("/search", json.dumps({"results": [{"url": None, "title": ""}], "infoboxes": [box]}))
    assert me.call(net.Search("!! tea")).results == [net.Hit("Tea", "https://wiki.test/Tea", "A drink")]
    assert not re.search("!|%21", repr(site.seen[0]))


def test_brave_is_asked_again_after_its_second_and_a_wrong_key_is_named(me, site, monkeypatch):
    monkeypatch.setattr("gsv.services.net.search._BRAVE_WINDOW_SECONDS", 0)
    for key, value in {"provider": "brave", "endpoint": f"{site.url}/web", "api_key": "wrong-key"}.items():
        me.set(f"config/net/search/{key}", value)
    for status, cause in ((429, "rate or quota"), (422, "refused the key")):
        site.serve("/web", "{}", status=status)
        with pytest.raises(Unavailable, match=cause):
            me.call(net.Search("tea"))
    assert len(site.seen) == 3


def test_brave_gets_its_key_and_nobody_else_does(me, other, site):
    me.set("config/net/search/provider", "brave")
    me.set("config/net/search/endpoint", f"{site.url}/web")
    me.set("config/net/search/api_key", "zebra-brave-key")
    hit = {"title": "A &amp; B", "url": "https://site.test/", "description": "<strong>tea</strong> zebra-brave-key"}
    site.serve("/web", json.dumps({"type": "search", "web": {"results": [hit]}}))
    assert other.call(net.Search("tea")).results == [net.Hit("A & B", "https://site.test/", "tea [secret]")]
    assert site.seen[0].headers["X-Subscription-Token"] == "zebra-brave-key"
    site.serve("/web", json.dumps({"type": "search"}))
    assert other.sh("websearch tea") == "No results.\n"
