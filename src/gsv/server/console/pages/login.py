import re
from functools import partial

from aiohttp import web

from gsv.protocol.accounts import Credentials
from gsv.protocol.errors import Invalid
from gsv.protocol.web import LINK_PATH
from gsv.runtime.accounts import login
from gsv.server.console import rendering, sessions
from gsv.server.console.page_request import PageRequest, done
from gsv.server.console.routing import Pages

pages = Pages()

_OWN_PATH = re.compile(r"/[a-z][!-~]*")


@pages.get("/login", public=True)
@pages.get("/login/{way:link|invitation}", public=True)
async def form(request: PageRequest) -> web.Response:
    return await rendering.response("login.html", {"way": request["way"], "next": request["next"]})


@pages.post("/login", public=True)
async def by_password(request: PageRequest) -> web.Response:
    given = Credentials(username=request["username"], password=request["password"])
    if not given.username or not given.password:
        raise Invalid("Give your name and your password.")
    request.caller, _ = await login.log_in(request.kernel, given)
    return await sessions.begin(request, request["next"] if _OWN_PATH.fullmatch(request["next"]) else "/")


@pages.post("/login/invitation", public=True)
async def by_invitation(request: PageRequest) -> web.Response:
    if not request["code"]:
        raise Invalid("Give the code from your invitation.")
    given = Credentials(invite=request["code"], password=request["password"])
    request.caller, _ = await login.log_in(request.kernel, given)
    return await sessions.begin(
        request, "/", say=f"Welcome. Your name for signing in is {request.caller.account.username}."
    )


@pages.post("/login/invitation/name", public=True)
async def invited_name(request: PageRequest) -> web.Response:
    return done(name=(await request.kernel.db.read(partial(login.invited, code=request["code"]))).username)


@pages.post(LINK_PATH, public=True)
async def by_link(request: PageRequest) -> web.Response:
    request.caller, made_by = await request.kernel.db.write(partial(login.by_link, code=request["code"]))
    return await sessions.begin(request, "/", made_by)
