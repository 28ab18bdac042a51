"""Signing in by password, invitation or one-time link."""

import re
from functools import partial

from aiohttp import web

from gsv.protocol.accounts import Credentials
from gsv.protocol.errors import Invalid
from gsv.protocol.web import LINK_PATH
from gsv.runtime.accounts import login
from gsv.server.console import rendering, sessions
from gsv.server.console.page_request import Visit
from gsv.server.console.routing import Pages

pages = Pages()

_OWN_PATH = re.compile(r"/[a-z][!-~]*")


@pages.get("/login", public=True)
@pages.get("/login/{way:link|invitation}", public=True)
async def form(visit: Visit) -> web.Response:
    return await rendering.response("login.html", {"way": visit["way"], "next": visit["next"]})


@pages.post("/login", public=True)
async def by_password(visit: Visit) -> web.Response:
    given = Credentials(username=visit["username"], password=visit["password"])
    if not given.username or not given.password:
        raise Invalid("Give your name and your password.")
    visit.caller, _ = await login.log_in(visit.kernel, given)
    return await sessions.begin(visit, visit["next"] if _OWN_PATH.fullmatch(visit["next"]) else "/")


@pages.post("/login/invitation", public=True)
async def by_invitation(visit: Visit) -> web.Response:
    if not visit["code"]:
        raise Invalid("Give the code from your invitation.")
    visit.caller, _ = await login.log_in(visit.kernel, Credentials(invite=visit["code"], password=visit["password"]))
    return await sessions.begin(visit, "/")


@pages.post(LINK_PATH, public=True)
async def by_link(visit: Visit) -> web.Response:
    visit.caller, made_by = await visit.kernel.db.write(partial(login.by_link, code=visit["code"]))
    return await sessions.begin(visit, "/", made_by)
