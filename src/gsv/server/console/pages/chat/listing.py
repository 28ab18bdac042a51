"""The list of chats beside every chat, the page of all of them, and their search."""

import asyncio
import re
from datetime import date
from itertools import groupby
from typing import Any

from aiohttp import web
from markupsafe import Markup

from gsv.base.clock import moment
from gsv.protocol import chats, proc
from gsv.server.console.page_request import PAGE_SIZE, PageRequest
from gsv.server.console.pages.settings.model import has_model
from gsv.server.console.routing import MenuEntry, Pages, chat_link, link

_ICON = "M6 4h12a3 3 0 0 1 3 3v7a3 3 0 0 1-3 3h-7l-5 4v-4a3 3 0 0 1-3-3V7a3 3 0 0 1 3-3z"
pages = Pages(MenuEntry(10, "chat", _ICON))

_BESIDE = 40
_TITLES_FOUND = 20
_HITS = 30
_MARKUP = re.compile(r"\|[-:| ]*|`+|<br>|(?<!\S)(?:#+|- \[[ x]\]) ")


async def sidebar(request: PageRequest) -> dict[str, Any]:
    """Returns the values that chat_frame.html needs."""
    found, zone, is_set_up = await asyncio.gather(
        request.call(chats.List(limit=_BESIDE)), request.zone(), has_model(request)
    )
    personal = (proc.personal_pid(request.caller.owner.uid), proc.DEFAULT_CONVERSATION)
    today = moment(request.kernel.clock.now_ms(), zone).date()
    others = [it for it in found.chats if (it.pid, it.conversation_id) != personal]
    groups = groupby(others, lambda it: "Pinned" if it.shelf == "pinned" else _period(moment(it.used_at, zone), today))
    return {
        "personal": personal,
        "personal_chat": next((it for it in found.chats if (it.pid, it.conversation_id) == personal), None),
        "groups": [(name, list(members)) for name, members in groups],
        "has_model": is_set_up,
    }


def _period(day: date, today: date) -> str:
    days_ago = today.toordinal() - day.toordinal()
    if days_ago <= 1:
        return "Yesterday" if days_ago == 1 else "Today"
    return "Last 7 days" if days_ago <= 7 else f"{day:%B}" if day.year == today.year else f"{day:%B %Y}"


@pages.get("/chat/all")
@pages.get("/chat/archived")
async def every(request: PageRequest) -> web.Response:
    offset, archived = request.number("offset"), request.http.path.endswith("archived")
    found = await request.call(chats.List(archived, limit=PAGE_SIZE, offset=offset))
    return await request.page(
        "chats.html",
        chats=found.chats,
        archived=archived,
        paging=(offset, PAGE_SIZE, found.more),
        personal=(proc.personal_pid(request.caller.owner.uid), proc.DEFAULT_CONVERSATION),
    )


@pages.get("/chat/search")
async def search(request: PageRequest) -> web.Response:
    query = request.trimmed("q")
    titled = (await request.call(chats.List(query=query, limit=_TITLES_FOUND))).chats if query else []
    words = re.findall(r"[^\W_]+", query)
    hits = (await request.call(proc.Search(query, limit=_HITS))).hits if words else []
    places = (await request.call(chats.Locate([chats.MessageRef(hit.pid, hit.message_id) for hit in hits]))).places
    found = [
        (hit, place, _address(hit, place), _marked(hit.snippet, words))
        for hit, place in zip(hits, places, strict=True)
        if place and hit.role != "system"
    ]
    return await request.page("history_search.html", query=query, titled=titled, found=found, more=len(hits) == _HITS)


def _address(hit: proc.Hit, place: chats.Place) -> str:
    if place.archive_id:
        page = link("/processes/archives", place.archive_id, offset=place.offset - place.offset % PAGE_SIZE)
    else:
        page = chat_link(hit.pid, place.conversation_id, at=hit.message_id)
    return f"{page}#message-{hit.message_id}"


def _marked(snippet: str, words: list[str]) -> Markup:
    snippet = " ".join(_MARKUP.sub(" ", snippet.replace("**", "")).split())
    longest_first = "|".join(sorted(words, key=len, reverse=True))
    parts = re.split(rf"((?<![a-z])(?:{longest_first}))", snippet, flags=re.IGNORECASE)
    return Markup().join(Markup("<mark>%s</mark>") % part if at % 2 else part for at, part in enumerate(parts))
