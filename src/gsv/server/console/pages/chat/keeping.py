"""Renaming, pinning, archiving and deleting a chat, and choosing its model."""

from typing import cast

from aiohttp import web

from gsv.protocol import chats, oversight
from gsv.protocol.models import ListModels
from gsv.server.console import model_suggestions
from gsv.server.console.page_request import PageRequest, done
from gsv.server.console.pages.chat.thread import address
from gsv.server.console.routing import Pages

pages = Pages()

_MODELS_OF_DAYS = 90
_SHELVED = {"pinned": "Pinned", "archived": "Archived. It is under All chats.", "recent": "Back among the recent chats"}


@pages.post("/chat/{pid}/rename")
async def rename(request: PageRequest) -> web.Response:
    await request.call(chats.Update(*address(request), title=request["title"]))
    return done("Renamed")


@pages.post("/chat/{pid}/shelf")
async def shelve(request: PageRequest) -> web.Response:
    changed = await request.call(chats.Update(*address(request), shelf=cast(chats.Shelf, request["shelf"])))
    return done(_SHELVED[changed.chat.shelf])


@pages.post("/chat/{pid}/model")
async def choose_model(request: PageRequest) -> web.Response:
    changed = await request.call(chats.Update(*address(request), model="" if request["usual"] else request["model"]))
    return done(f"This chat now uses {changed.model or 'the usual model'}")


@pages.get("/chat/models")
async def models(request: PageRequest) -> web.Response:
    """Suggests what the endpoint offers, or else those that the person has used."""
    if offered := await model_suggestions.offered(request, ListModels()):
        return done(models=offered)
    used = (await request.call(oversight.GetUsage(days=_MODELS_OF_DAYS))).models
    return done(models=[{"name": row.key, "label": row.key} for row in used])


@pages.post("/chat/{pid}/erase")
async def erase(request: PageRequest) -> web.Response:
    await request.call(chats.Erase(request["pid"], address(request)[1]))
    return done("Deleted", go="" if request["stay"] else "/chat")
