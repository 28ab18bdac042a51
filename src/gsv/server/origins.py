"""Which names a browser may know the kernel by, and which pages may act on it."""

import socket
from ipaddress import ip_address

from aiohttp import web
from yarl import URL

from gsv.kernel.config import keys, values
from gsv.kernel.config.settings import Settings
from gsv.kernel.kernel import Kernel
from gsv.protocol.errors import Forbidden

# Nobody can register a name under these, so no other site can point one at this kernel (DNS rebinding).
_RESERVED_ENDINGS = (".localhost", ".local", ".home.arpa", ".internal")


def is_own_name(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return host in ("localhost", socket.gethostname().lower()) or host.endswith(_RESERVED_ENDINGS)
    return True


async def public_site(kernel: Kernel) -> URL | None:
    return values.site((await kernel.db.read(Settings)).optional(keys.PUBLIC_URL) or "")


async def require_known_host(kernel: Kernel, request: web.Request) -> URL:
    """Returns the site that the request was sent to."""
    asked = values.site(f"{request.scheme}://{request.host}")
    if asked and is_own_name(str(asked.raw_host).rstrip(".")):
        return asked
    if asked and (public := await public_site(kernel)) and public.raw_host == asked.raw_host:
        return public
    raise Forbidden(
        "This kernel does not know itself by that name. Use its address or its .local name,"
        " or have an administrator run `gsv config set config/server/public_url https://NAME`."
    )


async def require_own_page(kernel: Kernel, request: web.Request) -> URL:
    """Returns the site that the browser shows."""
    asked, origin = await require_known_host(kernel, request), values.site(request.headers.get("Origin", ""))
    if origin and (origin == asked or origin == await public_site(kernel)):
        return origin
    raise Forbidden(
        "A page from another site cannot use this kernel."
        " If this is your own proxy, run `gsv config set config/server/public_url https://NAME`."
    )
