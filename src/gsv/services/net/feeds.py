"""An RSS or Atom feed as Markdown. The conversion runs in a subprocess, which alone imports the parsers."""

import html
import re
from typing import TYPE_CHECKING

from gsv.services.net import readable

if TYPE_CHECKING:
    from lxml.etree import _Element

_FIRST_TAG = re.compile(r"<(?![?!])([\w:]+)")
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
_XML_BASE = "{http://www.w3.org/XML/1998/namespace}base"


def is_feed(source: str) -> bool:
    start = _COMMENT.sub("", source[:4000]).lstrip()
    first = _FIRST_TAG.search(start) if start.startswith("<") else None
    return first is not None and first[1].rpartition(":")[2] in ("rss", "feed", "RDF")


def to_markdown(source: str, url: str) -> str:
    """Makes a page of it, so that its text and links are treated as any page's. Without entries it stays as it is."""
    from lxml import etree

    parser = etree.XMLParser(encoding="utf-8", resolve_entities=False, no_network=True, remove_comments=True)
    try:
        feed = etree.fromstring(source.lstrip().encode(), parser)
    except etree.XMLSyntaxError:  # a lenient parser would drop text
        return source
    if not (entries := list(feed.iter("{*}item", "{*}entry"))):
        return source
    channel = feed.find("{*}channel")
    title = _markup(feed if channel is None else channel, "title")
    base = f'<base href="{html.escape(feed.get(_XML_BASE, url))}">'
    return readable.to_markdown(f"{base}<h1>{title}</h1>{''.join(map(_entry, entries))}", url)


def _entry(entry: "_Element") -> str:
    links = [each for each in entry.iterfind("{*}link") if each.get("rel", "alternate") == "alternate"]
    targets = [each.get("href") or each.text or "" for each in links]
    title = _markup(entry, "title") or "Untitled"
    heading = f'<a href="{html.escape(targets[0])}">{title}</a>' if targets else title
    files = (*entry.iterfind("{*}enclosure"), *entry.iterfind("{*}link[@rel='enclosure']"))
    enclosed = "".join(f'<p><a href="{html.escape(it.get("url") or it.get("href", ""))}">File</a></p>' for it in files)
    date = _markup(entry, "pubDate", "published", "updated", "date")
    body = _markup(entry, "description", "summary", "encoded", "content")
    return f"<h2>{heading}</h2><p>{date}</p><div>{body}</div>{enclosed}"


def _markup(parent: "_Element", *names: str) -> str:
    """Returns the first of these children that is not empty, as HTML."""
    from lxml import etree

    for child in (each for name in names for each in parent.iterfind(f"{{*}}{name}")):
        content = (child.text or "").strip()
        is_html = child.get("type") == "html" or etree.QName(child).localname in ("description", "encoded")
        inner = "".join(etree.tostring(each, encoding="unicode") for each in child)
        if content or inner:
            return (content if is_html else html.escape(content)) + inner
    return ""
