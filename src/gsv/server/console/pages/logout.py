from aiohttp import web

from gsv.server.console import sessions
from gsv.server.console.page_request import PageRequest
from gsv.server.console.routing import Pages

pages = Pages()


@pages.post("/logout", public=True)
async def sign_out(request: PageRequest) -> web.Response:
    return await sessions.end(request)
