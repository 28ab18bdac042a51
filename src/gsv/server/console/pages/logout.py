"""Signing out."""

from aiohttp import web

from gsv.server.console import sessions
from gsv.server.console.page_request import Visit
from gsv.server.console.routing import Pages

pages = Pages()


@pages.post("/logout")
async def sign_out(visit: Visit) -> web.Response:
    return await sessions.end(visit)
