"""A page as Markdown. This runs in a subprocess, which alone imports the parsers."""

import html
from email.message import Message
from typing import TYPE_CHECKING
from urllib.parse import quote, urljoin

if TYPE_CHECKING:
    from lxml.html import HtmlElement

_UNREAD = ("script", "style", "template", "svg", "canvas", "iframe", "head", "select", "button", "dialog", "nav")
_ROLES_UNREAD = ("navigation", "banner", "contentinfo", "search")
_LEFT_OUT = "gsv-left-out"
_URL_MARKS = "%/:=&?~#+!$,;'@()*[]"


def media_type(content_type: str) -> tuple[str, str | None]:
    """Returns the media type and its charset."""
    header = Message()
    header["Content-Type"] = content_type
    return header.get_content_type(), header.get_content_charset()


def to_markdown(source: str, url: str) -> str:
    import lxml.html
    from html_to_markdown import ConversionOptions, PreprocessingOptions, convert

    from gsv.base.documents import raised

    source = raised.in_html(source)
    parser = lxml.html.HTMLParser(encoding="utf-8", huge_tree=True, remove_comments=True)
    page = lxml.html.document_fromstring(source.encode() + b"<p>", parser)  # it refuses a page with no element
    title = " ".join((page.findtext("head/title") or "").split())
    options = ConversionOptions(
        bullets="-",
        compact_tables=True,
        sup_symbol="^",
        extract_metadata=False,
        hidden_content="all",  # pages that are streamed, or have tabs, hide text until a script shows it
        preprocessing=PreprocessingOptions(enabled=False),  # it would drop a page that is one form
    )
    converted = convert(lxml.html.tostring(_content(page, url), encoding="unicode", with_tail=False), options)
    # Unclosed tags can nest deeper than either library reads.
    is_whole = not (parser.error_log.filter_from_fatals() or converted.warnings)
    text = raised.without_carets(converted.content or "").strip() if is_whole else _bare_text(source)
    return f"# {title}\n\n{text}\n" if title and text and not text.startswith("# ") else f"{text}\n"


def _content(page: "HtmlElement", url: str) -> "HtmlElement":
    from lxml.etree import strip_elements

    base = page.find(".//base[@href]")
    _mend_links(page, url if base is None else _absolute(url, base.attrib["href"]))
    marked = (element for element in page.iterfind(".//*[@role]") if element.get("role") in _ROLES_UNREAD)
    for element in (*marked, *page.iterfind("body/footer")):
        element.tag = _LEFT_OUT
    strip_elements(page, _LEFT_OUT, *_UNREAD, with_tail=False)
    for table in page.xpath("//table[.//table or .//pre]"):  # a layout, which a Markdown table would put on one line
        for part in table.xpath(". | * | tr/* | */tr | */tr/*"):
            part.tag = "div" if part.tag in ("table", "thead", "tbody", "tfoot", "tr", "th", "td") else part.tag
    for fallback in page.iter("noscript"):  # it is written for readers like this one
        fallback.tag = "div"
    mains: list[HtmlElement] = page.xpath("//*[self::main or @role='main']")
    return mains[0] if len(mains) == 1 and mains[0].text_content().strip() else page


def _mend_links(page: "HtmlElement", base: str) -> None:
    for link in page.iterfind(".//a[@href]"):
        target = link.attrib.pop("href").strip()
        if not target.lower().startswith(("#", "javascript:", "data:")) and (target := _absolute(base, target)):
            link.set("href", target)
    for image in page.iter("img"):
        source = image.get("src", "").strip()
        if image.get("alt") and source and not source.startswith("data:"):
            image.set("src", _absolute(base, source))
        else:
            image.tag, image.text = "span", "".join(filter(str.isprintable, image.get("alt", "")))


def _absolute(base: str, target: str) -> str:
    try:
        return quote(urljoin(base, target), safe=_URL_MARKS)
    except ValueError:
        return ""


def _bare_text(source: str) -> str:
    from w3lib.html import remove_comments, remove_tags_with_content, replace_tags

    text = html.unescape(replace_tags(remove_tags_with_content(remove_comments(source), ("script", "style")), "\n"))
    return "\n".join(filter(None, map(str.strip, text.splitlines())))
