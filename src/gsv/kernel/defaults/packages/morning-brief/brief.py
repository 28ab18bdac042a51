# mypy: ignore-errors
"""The morning brief. It runs in the native shell's `python`, in ~/morning-brief. That Python has no XML parser."""

import base64
import hashlib
import json
import re
import sys
from pathlib import Path

import gsv

FEEDS, SEEN, LATEST = Path("feeds.txt"), Path("seen.json"), Path("latest.md")
SHOWN_AT_FIRST, SHOWN_LATER, REMEMBERED = 5, 15, 500  # items of one feed
SUMMARY_CHARS = 240
WAITING_MAIL, SHOWN_MAIL = "is:unanswered since:3d", 10
ROBOT = re.compile(r"(?i)(no.?reply|do.?not.?reply|notifications?|newsletters?|mailer-daemon)[^@ ]*@")
ENTITY = re.compile(r"#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[a-zA-Z]+")
ENTITIES = {"amp": "&", "lt": "<", "gt": ">", "quot": '"', "apos": "'", "nbsp": " ", "hellip": "...", "mdash": "-"}
ENTITIES.update({"ndash": "-", "lsquo": "'", "rsquo": "'", "ldquo": '"', "rdquo": '"'})
WINDOWS_1252 = (
    "\u20ac \u201a\u0192\u201e\u2026\u2020\u2021\u02c6\u2030\u0160\u2039\u0152 \u017d  \u2018\u2019\u201c\u201d"
)
WINDOWS_1252 += "\u2022\u2013\u2014\u02dc\u2122\u0161\u203a\u0153 \u017e\u0178"  # the bytes 128 to 159


def character(name):
    if not name.startswith("#"):
        return ENTITIES.get(name, f"&{name};")
    code = int(name[2:], 16) if name[1] in "xX" else int(name[1:])
    return chr(code) if 0 < code < 0xD800 or 0xE000 <= code <= 0x10FFFF else " "


def unescape(text):
    first, *rest = text.split("&")
    pieces = [first]
    for piece in rest:
        name, semicolon, after = piece.partition(";")
        is_entity = semicolon and ENTITY.fullmatch(name)
        pieces.append(character(name) + after if is_entity else f"&{piece}")
    return "".join(pieces)


def escape_cdata(xml):
    first, *rest = xml.split("<![CDATA[")
    pieces = [first]
    for piece in rest:
        text, _, after = piece.partition("]]>")
        pieces.append(text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;") + after)
    return "".join(pieces)


def one_line(text):
    return " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text).split())


def elements(xml, name):
    """(attributes, content) of each."""
    return re.findall(rf"(?s)<{name}(\s[^<>]*?)?(?:/>|>(.*?)</{name}\s*>)", xml)


def attribute(attributes, name):
    found = re.search(rf"""(?i)\s{name}\s*=\s*(?:"([^"]*)"|'([^']*)')""", attributes)
    return one_line(unescape(found.group(1) or found.group(2) or "")) if found else ""


def without_tags(html):
    html = re.sub(r"(?is)<script.*?</script>|<style.*?</style>|</?(?:p|br|div|li|tr|td|h[1-6])\b[^<>]*>", " ", html)
    return re.sub(r"</?[a-zA-Z][^<>]*>", "", html)


def text_of(xml, *names):
    """Returns the text of the first of these elements that has any."""
    for name in names:
        for attributes, content in elements(xml, name)[:1]:
            text, kind = unescape(without_tags(content)), attribute(attributes, "type")
            if kind == "html" or (not kind and name != "title"):
                text = without_tags(text)
            if text := one_line(unescape(text) if kind in ("", "html") else text):
                return text
    return ""


def absolute(link, base):
    if not link or re.match(r"[a-zA-Z][a-zA-Z0-9+.-]*:", link):
        return link
    scheme, host, *path = base.split("?")[0].replace("://", "/", 1).split("/")
    if link.startswith("//"):
        return f"{scheme}:{link}"
    return f"{scheme}://{host}" + (link if link.startswith("/") else "/".join(["", *path[:-1], link]))


def link_of(item, base):
    for attributes, content in elements(item, "link"):
        if attribute(attributes, "rel") in ("", "alternate"):
            return absolute(attribute(attributes, "href") or one_line(unescape(content)), base)
    guid = text_of(item, "guid")
    return guid if guid.startswith("http") else ""


def download(url):
    """The text, and the address after redirects."""
    response = gsv.call("net.fetch", url=url, timeoutMs=20_000)
    if response["status"] != 200:
        raise ValueError(f"the server answered {response['status']} {response['reason']}")
    if response["text"] is not None:
        return response["text"], response["url"]
    data = base64.b64decode(response["data"])
    declared = re.search(r"""encoding=["']([\w-]+)""", "".join(chr(byte) for byte in data[:200]))
    if not declared or declared.group(1).lower() not in ("iso-8859-1", "latin1", "windows-1252"):
        raise ValueError("its encoding is neither UTF-8 nor Latin-1")
    return "".join(WINDOWS_1252[byte - 128] if 128 <= byte < 160 else chr(byte) for byte in data), response["url"]


def is_feed(text):
    root = re.search(r"<([a-zA-Z][\w:]*)", re.sub(r"(?s)<!--.*?-->", "", text[:10_000]))
    return root is not None and root.group(1) in ("rss", "feed", "rdf:RDF")


def read_feed(url):
    """Its title, the XML of its items, and the address that its links start from."""
    xml, base = download(url)
    if not is_feed(xml):
        raise ValueError("it is not an RSS or Atom feed")
    xml = re.sub(r"(?s)<!--.*?-->", "", escape_cdata(xml))
    items = [content for _, content in elements(xml, "item") or elements(xml, "entry")]
    head = re.split(r"<(?:item|entry)[\s>]", xml, maxsplit=1)[0]
    return text_of(head, "title"), [re.sub(r"(?s)<source[\s>].*?</source>", "", item) for item in items], base


def identity(item, base):
    key = text_of(item, "guid", "id") or link_of(item, base) or text_of(item, "title", "description")
    return hashlib.sha256(key.encode()).hexdigest()[:16]


def describe(item, base):
    summary = text_of(item, "description", "summary", "content:encoded", "content", "media:description")
    if len(summary) > SUMMARY_CHARS:
        summary = summary[:SUMMARY_CHARS].rsplit(" ", 1)[0] + "..."
    title = text_of(item, "title")[:300]
    lines = [title, summary if summary != title else "", link_of(item, base)]
    return "- " + "\n  ".join(line for line in lines if line)


def listed_feeds():
    """Each address, with the name that the person gave it."""
    text = FEEDS.read_text().removeprefix("\ufeff") if FEEDS.exists() else ""
    lines = [line.split() for line in text.splitlines()]
    return {with_scheme(words[0]): " ".join(words[1:]) for words in lines if words and not words[0].startswith("#")}


def with_scheme(url):
    return url if "://" in url else f"https://{url}"


def event_line(event, day):
    start = event["start"][11:16] if event["start"][:10] == day else "..."
    end = event["end"][11:16] if event["end"][:10] == day else "..."
    when = "All day:" if event["allDay"] else f"{start}-{end}"
    place = f" ({event['location']})" if event["location"] else ""
    return one_line(f"- {when} {event['title']}{place}")[:300]


def todays_events():
    """Like `waiting_mail`: words for the headline, a section and problems, or None if it is not set up."""
    if not gsv.call("calendar.source.list")["sources"]:
        return None
    found = gsv.call("calendar.list", days=1)
    lines = [event_line(event, found["start"][:10]) for event in found["events"]]
    words = f"{len(lines)} event{'' if len(lines) == 1 else 's'}" if lines else ""
    return words, ["## Today", *(lines or ["No events."])], found.get("problems", [])


def waiting_mail():
    if not gsv.call("mail.account.list")["accounts"]:
        return None
    found = gsv.call("mail.list", query=WAITING_MAIL, limit=200)
    waiting = [it for it in found["messages"] if not ROBOT.search(it["from"])]
    lines = [one_line(f"- {it['from']}: {it['subject']}")[:300] for it in waiting[:SHOWN_MAIL]]
    more = [f"- and {len(waiting) - len(lines)} more"] if len(waiting) > len(lines) else []
    words = f"{len(waiting)} mail{'' if len(waiting) == 1 else 's'} to answer" if waiting else ""
    return words, ["## Mail to answer", *(lines or ["None."]), *more], found.get("problems", [])


def own_news():
    """The headline's words, the sections and the failures of the calendars and the mail."""
    headlines, sections, failures = [], [], []
    for name, read in (("Calendars", todays_events), ("Mail", waiting_mail)):
        try:
            found = read()
        except Exception as error:  # noqa: BLE001 - the brief reports it, and goes on with the rest
            failures.append(f"- {name}: {error}")
            continue
        if found:
            headlines += [found[0]] if found[0] else []
            sections.append("\n".join(found[1]))
            failures += [f"- {name}: {problem['cause']}" for problem in found[2]]
    return headlines, sections, failures


def brief(remember):
    feeds = listed_feeds()
    headlines, own, own_failures = own_news()
    if not (feeds or own or own_failures):
        print("There is nothing to read yet. Add a calendar or mail, or list feeds in ~/morning-brief/feeds.txt.")
        return 0
    seen = json.loads(SEEN.read_text()) if SEEN.exists() else {}
    sections, failures, count = [], [], 0
    for url, name in feeds.items():
        try:
            title, items, base = read_feed(url)
        except Exception as error:  # noqa: BLE001 - the brief reports it, and goes on with the other feeds
            failures.append(f"- {name or url}: {error}")
            continue
        by_id, known = {identity(item, base): item for item in items}, set(seen.get(url, []))
        new = [item for key, item in by_id.items() if key not in known]
        shown = new[: SHOWN_LATER if url in seen else SHOWN_AT_FIRST]
        more = [f"- and {len(new) - len(shown)} more"] if len(new) > len(shown) else []
        if new:
            sections.append("\n".join([f"## {name or title or url}", *[describe(item, base) for item in shown], *more]))
        count += len(new)
        seen[url] = [*by_id, *[key for key in seen.get(url, []) if key not in by_id][:REMEMBERED]]
    headlines += [f"{count} new in {len(sections)} of {len(feeds)} feeds"] if count else []
    trouble = ["\n".join(["## Could not be read", *own_failures, *failures])] if own_failures or failures else []
    text = "\n\n".join([f"# Morning brief: {', '.join(headlines) or 'Nothing new'}", *own, *sections, *trouble])
    print(text)
    if remember and (headlines or own):  # or an empty day would still show the last events as today's
        SEEN.write_text(json.dumps({url: ids for url, ids in seen.items() if url in feeds}))
        LATEST.write_text(text + "\n")
    return 1 if len(failures) == len(feeds) and not own else 0


def follow(url):
    page, base = download(url := with_scheme(url))
    if not is_feed(page):
        tags = [tag for tag in re.findall(r"(?i)<link(\s[^<>]*)>", page) if re.search(r"(rss|atom)\+xml", tag)]
        if not tags:
            raise ValueError("it is neither a feed nor a page that links to one")
        url = absolute(attribute(tags[0], "href"), base)
    title, items, _ = read_feed(url)
    if url not in listed_feeds():
        before = FEEDS.read_text().rstrip() + "\n" if FEEDS.exists() else ""
        FEEDS.write_text(f"{before}{url}\n")
    print(f"Following {title or url}, which has {len(items)} items.")


def main(command, urls):
    if command != "follow":
        return brief(remember=command == "brief")
    if len(urls) != 1:
        print("Give one address: pkg run morning-brief follow URL", file=sys.stderr)
        return 2
    try:
        follow(urls[0])
    except Exception as error:  # noqa: BLE001 - shown without a traceback
        print(f"Cannot follow {urls[0]}: {error}", file=sys.stderr)
        return 1
    return 0


sys.exit(main(sys.argv[1], sys.argv[2:]))
