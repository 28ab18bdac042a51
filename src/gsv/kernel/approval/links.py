"""Links that an agent has seen. It did not compose them, so reading one carries none of the person's data out.

The choice among links can still spell something out, so only so many reads of one site go without a question.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Literal

from yarl import URL

from gsv.kernel.addresses import web_url
from gsv.kernel.caller import Acting
from gsv.kernel.retention import days_ago
from gsv.kernel.store.transaction import Tx
from gsv.protocol.errors import Invalid

SeenIn = Literal["message", "search", "page"]

FREE_READS = 20
MOST_LINKS = 3000
_MOST_TYPED_CHARS = 200_000
_DIGEST_BYTES = 8
_KEPT_DAYS = 7
_WORD = re.compile(r"[\w.-]+")
_VARIABLE = re.compile(r"\$\w+|\$\{\w+\}")
_MOST_TEMPLATES = 50
_REST = r"(?:(?!\]\(|\)[\[\]]|[,;]https?://)[^\s<>\"`“”]){0,4000}"  # it stops where Markdown or a list does
_WHOLE_LINK = re.compile(rf"https?://{_REST}", re.IGNORECASE)
_TYPED_LINK = re.compile(
    rf"https?://{_REST}|(?<![\w@./-])(?:[\w-]{{1,63}}\.){{1,9}}\w{{1,63}}(?::\d+)?(?:[/?]{_REST})?", re.IGNORECASE
)
_TRACKER = re.compile(r"(?<=\?)(?:utm_\w+=[^&#]*&?)+|&utm_\w+=[^&#]*")
_CLOSING = ".,;:!?)]}'*_»’。，）"  # noqa: RUF001
_LINEAGE = (
    "WITH RECURSIVE lineage (member) AS (SELECT CAST(? AS TEXT)"
    " UNION ALL SELECT parent_pid FROM processes JOIN lineage ON pid = member) SELECT member FROM lineage"
)


def site_of(url: URL) -> str:
    return (url.host_port_subcomponent or "").removeprefix("www.")


def whole_links(text: str) -> list[str]:
    return _WHOLE_LINK.findall(text)


def typed_links(text: str) -> list[URL]:
    """People leave the scheme out, so anything that looks like an address counts. Models leave trackers out."""
    found = _TYPED_LINK.findall(text[:_MOST_TYPED_CHARS])[:MOST_LINKS] if "." in text else []
    return list(urls_of(dict.fromkeys(each for link in found for each in (link, _TRACKER.sub("", link)))))


def urls_of(found: Iterable[str]) -> Iterator[URL]:
    """Yields each link as it stands, and without the punctuation that may belong to its sentence."""
    for link in found:
        link = link if _WHOLE_LINK.match(link) else f"http://{link}"
        for end in range(len(link.rstrip(_CLOSING)), len(link) + 1)[:5]:
            with suppress(Invalid):  # it only looked like a link
                yield web_url(link[:end])


def digests_by_site(urls: Iterable[URL]) -> dict[str, bytes]:
    """A link given as http may be read as https, but not the other way round."""
    found: dict[str, dict[bytes, None]] = defaultdict(dict)
    for url in urls:
        found[site_of(url)] |= dict.fromkeys(_digest(scheme, url) for scheme in (url.scheme, "https"))
    return {site: b"".join(digests) for site, digests in found.items()}


def _digest(scheme: str, url: URL) -> bytes:
    spelt = f"{scheme} {site_of(url)} {url.raw_path.rstrip('/')}?{url.raw_query_string}"
    return hashlib.sha256(spelt.encode()).digest()[:_DIGEST_BYTES]


def note(tx: Tx, pid: str, conversation_id: str, seen_in: SeenIn, by_site: dict[str, bytes]) -> None:
    if not by_site or not tx.value("SELECT 1 FROM processes WHERE pid = ?", pid):
        return
    rows = [(pid, conversation_id, site, seen_in, digests) for site, digests in by_site.items()]
    same = "pid = ? AND conversation_id = ? AND site = ? AND seen_in = ? AND digests = ?"
    tx.run_many(f"DELETE FROM links WHERE {same}", rows)
    tx.run_many("INSERT INTO links VALUES (?, ?, ?, ?, ?, ?)", [(*row, tx.now) for row in rows])


def note_typed(tx: Tx, pid: str, conversation_id: str, text: str) -> None:
    note(tx, pid, conversation_id, "message", digests_by_site(typed_links(text)))


def _known(tx: Tx, acting: Acting, site: str) -> list[tuple[SeenIn, bytes]]:
    """A child knows the links of those who delegated to it."""
    sql = f"SELECT seen_in, digests FROM links WHERE site = ? AND pid IN ({_LINEAGE})"
    return tx.all(f"{sql} AND (pid != ? OR conversation_id = ?)", site, acting.pid, acting.pid, acting.conversation_id)


def where_seen(tx: Tx, acting: Acting, url: URL) -> set[SeenIn]:
    """An address that is spelt out in a script that the person has just approved counts like a page's link."""
    digest = _digest(url.scheme, url)
    seen = {seen_in for seen_in, digests in _known(tx, acting, site_of(url)) if digest in digests}
    if acting.shown and _is_spelt_out(url, acting.shown):
        seen.add("page")
    return seen


def _is_spelt_out(url: URL, script: str) -> bool:
    """The script has the whole address, or has it with one variable that stands for one of the script's own words."""
    address, words = f"{site_of(url)}{url.raw_path_qs}", set(_WORD.findall(script))
    for template in whole_links(script)[:_MOST_TEMPLATES]:
        start, *end = _VARIABLE.split(template.partition("://")[2].removeprefix("www.").rstrip(";'"), maxsplit=1)
        if address == start or (end and any(address == f"{start}{word}{end[0]}" for word in words)):
            return True
    return False


def take_free_read(tx: Tx, acting: Acting, url: URL, seen: set[SeenIn]) -> bool:
    """A page's links are free only once the person has let this run read its site."""
    site = site_of(url)
    visit = tx.one("SELECT approval_id, reads_left FROM site_visits WHERE run_id = ? AND site = ?", acting.run_id, site)
    if visit is None:
        typed = sum(len(digests) for seen_in, digests in _known(tx, acting, site) if seen_in == "message")
        visit = "", FREE_READS + typed // _DIGEST_BYTES
    approval_id, reads_left = visit
    if reads_left <= 0 or not (seen if approval_id else seen - {"page"}):
        return False
    _save_visit(tx, acting, site, approval_id, reads_left - 1)
    return True


def note_approval(tx: Tx, acting: Acting, url: URL) -> None:
    """A script runs again from its start after each answer, so it gets the reads of its earlier answers again."""
    sql = "SELECT approval_id FROM site_visits WHERE run_id = ? AND site = ?"
    if tx.value(sql, acting.run_id, site_of(url)) != acting.approval_id:
        _save_visit(tx, acting, site_of(url), acting.approval_id, FREE_READS * len(acting.approved))


def _save_visit(tx: Tx, acting: Acting, site: str, approval_id: str, reads_left: int) -> None:
    if tx.value("SELECT 1 FROM runs WHERE run_id = ?", acting.run_id):  # a rehearsal has no run
        tx.run(
            "INSERT INTO site_visits VALUES (?, ?, ?, ?) ON CONFLICT (run_id, site)"
            " DO UPDATE SET approval_id = excluded.approval_id, reads_left = excluded.reads_left",
            *(acting.run_id, site, approval_id, reads_left),
        )


def copy_to_fork(tx: Tx, pid: str, conversation_id: str, fork_id: str) -> None:
    rows = tx.all(
        "SELECT site, seen_in, digests, at FROM links WHERE pid = ? AND conversation_id = ?", pid, conversation_id
    )
    tx.run_many("INSERT INTO links VALUES (?, ?, ?, ?, ?, ?)", [(pid, fork_id, *row) for row in rows])


def end_with_conversation(tx: Tx, pid: str, conversation_id: str) -> None:
    tx.run("DELETE FROM links WHERE pid = ? AND conversation_id = ?", pid, conversation_id)


def prune(tx: Tx) -> None:
    tx.run("DELETE FROM links WHERE seen_in != 'message' AND at < ?", days_ago(tx, _KEPT_DAYS))
