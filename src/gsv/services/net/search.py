"""Web search, through the service that an administrator configured, or else DuckDuckGo."""

import asyncio
import html
import re
from functools import partial

import msgspec
from msgspec import Struct
from yarl import URL

from gsv.base.scrubbing import Scrubber
from gsv.kernel.addresses import web_url
from gsv.kernel.config import keys
from gsv.kernel.config.settings import Settings
from gsv.kernel.context import Context
from gsv.kernel.table import Admit
from gsv.protocol.errors import Unavailable
from gsv.protocol.net import Hit, Search, SearchResult, Send
from gsv.protocol.phrases import quoted
from gsv.protocol.remedies import Remedy
from gsv.runtime.process.state import inbox, journal
from gsv.services.net import admission, duckduckgo
from gsv.services.net.deadline import within
from gsv.services.net.exchange import Outgoing, exchange

_BRAVE_URL = "https://api.search.brave.com/res/v1/web/search"
_WORD = re.compile(r"\w+|[^\w\s.,?!:\"'-]")  # a symbol counts as a word, since symbols can spell a secret too
_PLAIN_WORD = re.compile(r"[^\W\d_]{1,15}|20\d\d")
_BANG = re.compile(r"(?<!\S)!{2,}")  # SearXNG answers `!!` with a redirect, and no results
_BRAVE_WINDOW_SECONDS = 1.1  # its smallest plans allow one request a second
_ADDED_WORDS = 3
_READ_CHARS = 20_000
_CHECK_IT = "An administrator should check config/net/search."
_CHECK_IT_PLAINLY = "Check the search service and its key."
_REMEDIES = {
    ("searxng", 403): "Add `json` to search.formats in SearXNG's settings.yml.",
    ("searxng", 429): "Try again later, or exempt the kernel from SearXNG's limiter.",
    ("brave", 402): "The plan's credit is used up.",
    ("brave", 422): "Brave refused the key, or a query of more than 50 words.",
    ("brave", 429): "The plan's rate or quota is used up. Try again later.",
}


class _Found(Struct):
    url: str | None = None  # some of SearXNG's results have none
    title: str | None = None
    content: str | None = None
    description: str | None = None


class _Infobox(Struct):
    infobox: str | None = None
    content: str | None = None
    urls: list[_Found] | None = None


class _SearxngAnswer(Struct):
    results: list[_Found]
    infoboxes: list[_Infobox] = []  # by default, Wikipedia's article comes only here
    unresponsive_engines: list[list[str]] = []


class _BraveWeb(Struct):
    results: list[_Found]


class _BraveAnswer(Struct):
    type: str
    web: _BraveWeb | None = None


def _request(settings: Settings, args: Search) -> Outgoing | None:
    """None if nothing is configured. Whoever began to set up a service does not expect queries to go elsewhere."""
    provider, endpoint, key = map(settings.optional, (keys.SEARCH_PROVIDER, keys.SEARCH_ENDPOINT, keys.SEARCH_API_KEY))
    if not (provider or endpoint or key):
        return None
    headers = {"Accept": "application/json"}
    if provider == "brave" and key:
        url = web_url(endpoint or _BRAVE_URL).update_query(q=args.query, count=args.limit)
        return Outgoing("GET", url, headers | {"X-Subscription-Token": key})
    if provider == "searxng" and endpoint:
        url = web_url(endpoint)
        url = url.with_path(url.path.rstrip("/").removesuffix("/search") + "/search", keep_query=True)
        return Outgoing("GET", url.update_query(q=_BANG.sub("", args.query), format="json"), headers)
    raise Unavailable(
        "Search is only partly set up.",
        remedy=Remedy(
            "An administrator can set config/net/search/provider: to `searxng`, with"
            " config/net/search/endpoint, or to `brave`, with config/net/search/api_key. With all three"
            " unset, DuckDuckGo is used.",
            "Finish setting it up.",
            "search",
            admin_only=True,
        ),
    )


def _declare(ctx: Context, url: URL, query: str) -> None:
    action = admission.action_for(url, Send(str(url), "GET"))
    action.scope, action.wider_scopes = admission.scope("search"), (admission.scope("host", url.raw_host or ""),)
    action.wording, action.detail = f"search the web for {quoted(query)}", f"Sent to {url.host}: {query}"
    action.source = "web search results"
    if _is_in_persons_words(ctx, query):
        action.tags -= {"composed"}
    admission.declare(ctx, Search.syscall, action)


def _is_in_persons_words(ctx: Context, query: str) -> bool:
    """Until it has read outside content, an agent may also add a few plain words, as anyone does who searches."""
    acting = ctx.caller.process
    run = acting and inbox.leading(ctx.tx, acting.pid)
    request = acting and run and journal.read_one(ctx.tx, acting.pid, run.first_message_id or 0)
    if not request or request.source != "person":
        return False
    typed = set(_WORD.findall(request.message.text[:_READ_CHARS].casefold()))
    added = [word for word in _WORD.findall(query.casefold()) if word not in typed]
    return not added or (not ctx.mark() and len(added) <= _ADDED_WORDS and all(map(_PLAIN_WORD.fullmatch, added)))


async def search(settings: Settings, admit: Admit, args: Search) -> SearchResult:
    admission.require_network(settings)
    request = _request(settings, args)
    url = request.url if request else duckduckgo.ADDRESS
    shown = url.with_user(None).with_query(q=args.query)  # the endpoint's own query may hold a key
    await admit(partial(_declare, url=shown, query=args.query))
    provider = str(settings.optional(keys.SEARCH_PROVIDER))
    async with within(settings[keys.NET_TIMEOUT], "The search", "Try again later."):
        if not request:
            return SearchResult(await duckduckgo.search(args, settings[keys.NET_TIMEOUT]))
        # Like a model's endpoint, it may be private: an administrator chose it, and no redirect is followed.
        answer = await exchange(request, None, settings[keys.NET_MAX_BYTES])
        if (provider, answer.status) == ("brave", 429):
            await asyncio.sleep(_BRAVE_WINDOW_SECONDS)
            answer = await exchange(request, None, settings[keys.NET_MAX_BYTES])
    if answer.status != 200:
        remedy = Remedy(_REMEDIES.get((provider, answer.status), _CHECK_IT), _CHECK_IT_PLAINLY, admin_only=True)
        raise Unavailable(f"{provider} answered {answer.status}.", remedy=remedy)
    body = Scrubber([settings.optional(keys.SEARCH_API_KEY) or "", request.url.password or ""]).data(answer.body)
    try:
        hits = _brave_hits(body) if provider == "brave" else _searxng_hits(body)
    except (msgspec.DecodeError, UnicodeError):
        remedy = Remedy(_CHECK_IT, _CHECK_IT_PLAINLY, admin_only=True)
        raise Unavailable(f"The search service did not answer as {provider} does.", remedy=remedy) from None
    return SearchResult(hits[: args.limit])


def _searxng_hits(body: bytes) -> list[Hit]:
    answer = msgspec.json.decode(body, type=_SearxngAnswer)
    boxes = [_Found(box.urls[0].url, box.infobox, box.content) for box in answer.infoboxes if box.urls]
    hits = [Hit(each.title or "", each.url, each.content or "") for each in (*boxes, *answer.results) if each.url]
    if not hits and answer.unresponsive_engines:
        failed = "; ".join(": ".join(engine) for engine in answer.unresponsive_engines)
        raise Unavailable(f"Nothing was found, but some of SearXNG's engines failed ({failed[:300]}). Try again later.")
    return hits


def _brave_hits(body: bytes) -> list[Hit]:
    web = msgspec.json.decode(body, type=_BraveAnswer).web
    found = web.results if web else []
    return [Hit(_plain(each.title), each.url, _plain(each.description)) for each in found if each.url]


def _plain(marked: str | None) -> str:
    return html.unescape(re.sub(r"</?strong>", "", marked or ""))
