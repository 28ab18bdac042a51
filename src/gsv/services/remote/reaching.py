"""Where an account's server may be. An administrator's can be anywhere, and a member's only where agents may go."""

from yarl import URL

from gsv.kernel.addresses import reachable_addresses
from gsv.kernel.config import keys
from gsv.kernel.config.settings import Settings
from gsv.kernel.kernel import Kernel
from gsv.services.remote.accounts import RemoteAccount

_ANYWHERE = frozenset({"0.0.0.0/0", "::/0"})


async def allowed_private(kernel: Kernel, account: RemoteAccount) -> frozenset[str]:
    """Returns what `kernel.addresses` takes, for a child that follows redirects and must check each."""
    return _ANYWHERE if account.by_admin else (await kernel.db.read(Settings))[keys.ALLOW_PRIVATE]


async def addresses_of(kernel: Kernel, account: RemoteAccount, url: URL) -> list[str]:
    """Ask before every job, and connect to one of these: the name may point elsewhere by a second look-up."""
    return await reachable_addresses(url, await allowed_private(kernel, account))
