"""Notes the links that a page or a search has shown to an agent."""

import asyncio
import html
import re
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import urljoin

from yarl import URL

from gsv.kernel.approval import links
from gsv.kernel.caller import Caller
from gsv.kernel.context import Context
from gsv.kernel.table import Finish
from gsv.protocol.calls import Result
from gsv.protocol.net import Response, SearchResult

_SCANNED_CHARS = 2**20
_HREF = re.compile(r"""\bhref=(?:"([^"]{1,4000})"|'([^']{1,4000})')""", re.IGNORECASE)


async def of_page(caller: Caller, page: Response) -> Finish:
    return await _noting(caller, "page", lambda: _on_same_site(page), page)


async def of_search(caller: Caller, found: SearchResult) -> Finish:
    urls = links.urls_of(hit.url for hit in found.results)
    return await _noting(caller, "search", lambda: links.digests_by_site(urls), found)


async def _noting(
    caller: Caller, seen_in: links.SeenIn, find: Callable[[], dict[str, bytes]], result: Result
) -> Finish:
    if (acting := caller.process) is None:
        return lambda ctx: result
    by_site = await asyncio.to_thread(find)

    def finish(ctx: Context) -> Result:
        links.note(ctx.tx, acting.pid, acting.conversation_id, seen_in, by_site)
        return result

    return finish


def _on_same_site(page: Response) -> dict[str, bytes]:
    """A link to another site is a new question for the person."""
    text, site = (page.text or "")[:_SCANNED_CHARS], links.site_of(URL(page.url))
    found = links.whole_links(text)
    for quoted in _HREF.findall(text)[: links.MOST_LINKS]:
        with suppress(ValueError):  # it is no address
            found.append(urljoin(page.url, html.unescape("".join(quoted))))
    nearby = list(dict.fromkeys(link for link in found if site in link.lower()))[: links.MOST_LINKS]
    return links.digests_by_site(url for url in links.urls_of(nearby) if links.site_of(url) == site)
