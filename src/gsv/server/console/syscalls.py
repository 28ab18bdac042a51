"""web.link.create: a link that signs a person in to the console."""

from gsv.kernel.config import keys
from gsv.kernel.config.settings import Settings
from gsv.kernel.context import Context
from gsv.kernel.table import Table
from gsv.protocol import web
from gsv.protocol.errors import Invalid
from gsv.runtime.accounts import tokens

table = Table()


@table.write(who="people")
def create_link(ctx: Context, args: web.CreateLink) -> web.LinkResult:
    caller = ctx.caller
    if caller.sudo_by:  # the audit log would lose the administrator's name
        raise Invalid("The console acts as you, not as root. Leave out --root.")
    code, expires_at = tokens.create_link(ctx.tx, caller.account.uid, caller.admin, caller.token_id)
    return web.LinkResult(code, expires_at, Settings(ctx.tx).optional(keys.PUBLIC_URL))
