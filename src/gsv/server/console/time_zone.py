"""A person's time zone, which at first comes from their browser."""

from contextlib import suppress

from gsv.kernel.accounts import default_agent
from gsv.kernel.config import keys
from gsv.kernel.config.settings import Settings, full_name
from gsv.protocol.config import SetConfig
from gsv.protocol.errors import Forbidden, Invalid
from gsv.server.console.page_request import PageRequest

_WITHHELD = ("", "UTC", "Etc/UTC", "Atlantic/Reykjavik")  # what browsers say when they hide their zone


async def choose(request: PageRequest, name: str) -> None:
    await request.call(SetConfig(full_name(request.caller.owner.uid, keys.TIMEZONE.name), name))


async def adopt_browsers(request: PageRequest) -> None:
    """A server's clock often says UTC, which is nobody's morning. A zone that someone has chosen stays."""
    if request["zone"] in _WITHHELD:
        return
    settings = await request.kernel.db.read(lambda tx: Settings(tx, default_agent(tx, request.caller.owner)))
    is_chosen = settings.setting(keys.TIMEZONE) or settings.setting(keys.SERVER_TIMEZONE)
    if not is_chosen and settings.zone().key != request["zone"]:
        with suppress(Invalid, Forbidden):  # a zone that cannot be set is no reason to refuse the sign-in
            await choose(request, request["zone"])
