from support.documents import invoice, pdf, word

from gsv.protocol.shell import Exec

RSS = """<?xml version="1.0"?><rss><channel><title>News</title><item><title>A &amp; B</title><link>/a</link>
<pubDate>Mon, 02 Mar 2026</pubDate><description>&lt;b&gt;Hot&lt;/b&gt; tea</description></item></channel></rss>"""
ATOM = """<feed xmlns="http://www.w3.org/2005/Atom"><title>News</title><entry><title>A &amp; B</title>
<link rel="self" href="/x"/><link href="/a"/><updated>Mon, 02 Mar 2026</updated>
<content type="xhtml"><div xmlns="http://www.w3.org/1999/xhtml"><b>Hot</b> tea</div></content></entry></feed>"""


def test_fetch_reads_documents_whatever_their_declared_type(me, site):
    site.serve("/a", invoice(), "application/octet-stream")
    site.serve("/b", word("quokka"), "text/html")
    site.serve("/c", pdf("x", encrypt="pw"), "application/pdf")
    assert "|1,234.50|" in me.sh(f"fetch {site.url}/a") and me.sh(f"fetch {site.url}/b") == "quokka\n"
    assert "is encrypted" in me.call(Exec(f"fetch {site.url}/c")).output


def test_fetch_reads_feeds(me, site):
    for feed in (RSS, ATOM):
        site.serve("/feed", feed, "text/xml")
        expected = f"# News\n\n## [A & B]({site.url}/a)\n\nMon, 02 Mar 2026\n\n**Hot** tea\n"
        assert me.sh(f"fetch {site.url}/feed") == expected
    site.serve("/feed", RSS[:-9], "text/xml")
    assert me.sh(f"fetch {site.url}/feed") == f"{RSS[:-9]}\n"
