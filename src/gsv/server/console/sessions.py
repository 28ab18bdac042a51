"""A browser's session is an ordinary expiring token, kept in a cookie."""

from contextlib import suppress

from aiohttp import web

from gsv.base.clock import DAY_MS
from gsv.kernel.caller import Caller
from gsv.kernel.kernel import Kernel
from gsv.kernel.limits.sockets import ClientSocket
from gsv.protocol.accounts import CreateToken, Credentials, RevokeToken
from gsv.protocol.errors import Forbidden, Unauthenticated
from gsv.runtime.accounts import login, tokens
from gsv.server.console import time_zone
from gsv.server.console.page_request import PageRequest, done

# A browser claims to be several others, so the first match holds.
_BROWSERS = {
    "Edg": "Edge",
    "OPR/": "Opera",
    "Firefox/": "Firefox",
    "FxiOS": "Firefox",
    "Chrom": "Chrome",
    "CriOS": "Chrome",
    "Safari/": "Safari",
}
_SYSTEMS = {
    "iPhone": "iPhone",
    "iPad": "iPad",
    "Android": "Android",
    "Windows": "Windows",
    "Macintosh": "Mac",
    "CrOS": "ChromeOS",
    "Linux": "Linux",
}
_LIFETIME_MS = 30 * DAY_MS


def _cookie_name(kernel: Kernel, request: web.Request) -> str:
    """Browsers share cookies between ports, and two kernels on one host must not sign each other out.

    The nodes of a cluster must share theirs, whatever their ports.
    """
    return "gsv" if kernel.is_node else f"gsv-{request.get_extra_info('sockname', ('', 0))[1]}"


async def caller_of(kernel: Kernel, request: web.Request) -> Caller:
    try:
        caller, token = await login.log_in(kernel, Credentials(request.cookies.get(_cookie_name(kernel, request))))
    except (Unauthenticated, UnicodeError) as error:
        raise Unauthenticated("You are signed out. Sign in again in another tab, and then try again here.") from error
    if not caller.is_person or (token and token.kind != "user"):
        raise Forbidden("The console is for people, not for agents or devices.")
    ClientSocket.of(request).admit(caller)
    return caller


def _label(request: web.Request) -> str:
    said = request.headers.get("User-Agent", "")
    browser, system = (
        next((name for mark, name in marks.items() if mark in said), "") for marks in (_BROWSERS, _SYSTEMS)
    )
    return f"{browser} on {system}" if browser and system else "web console"


async def begin(request: PageRequest, destination: str, made_by: str | None = None, say: str = "") -> web.Response:
    """`made_by` is the token behind a sign-in link, whose revocation ends the session too."""
    expires_at = request.kernel.clock.now_ms() + _LIFETIME_MS
    made = await request.call(
        CreateToken(label=_label(request.http), admin=request.caller.admin, expires_at=expires_at)
    )
    if made_by:
        await request.kernel.db.write(lambda tx: tokens.set_maker(tx, made.token_id, made_by))
    await time_zone.adopt_browsers(request)
    response = done(say, go=destination)
    response.set_cookie(
        _cookie_name(request.kernel, request.http),
        made.token,
        max_age=_LIFETIME_MS // 1000,
        httponly=True,
        samesite="Lax",
        secure=request.site.scheme == "https",
    )
    return response


async def end(request: PageRequest) -> web.Response:
    with suppress(Unauthenticated, Forbidden):  # it has ended already, and the browser must still be let go
        request.caller = await caller_of(request.kernel, request.http)
        await request.call(RevokeToken(str(request.caller.token_id), "signed out", keep_made=True))
    response = done(go="/login#signed-out")
    response.del_cookie(_cookie_name(request.kernel, request.http))
    return response
