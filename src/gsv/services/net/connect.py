"""net.connect. The kernel cannot see inside a program's connection, so it judges that as sending to the site."""

from functools import partial

from yarl import URL

from gsv.kernel.addresses import is_local_name, reachable_addresses, web_url
from gsv.kernel.approval import links
from gsv.kernel.approval.actions import Action
from gsv.kernel.caller import Caller
from gsv.kernel.config import keys
from gsv.kernel.config.settings import Settings
from gsv.kernel.kernel import Kernel
from gsv.kernel.table import Admit, Finish, Table
from gsv.protocol.net import Connect, ConnectResult, Fetch
from gsv.services.net import admission

table = Table()

# A registry serves its files from a second host. To a person, both are one place.
_PARTS_OF = {"files.pythonhosted.org": "pypi.org"}
_REGISTRIES = {"pypi.org": "Python packages", "registry.npmjs.org": "JavaScript packages"}


@table.staged(by_effects=True, subject=lambda args: f"{args.host}:{args.port}")
async def connect(kernel: Kernel, caller: Caller, args: Connect, admit: Admit) -> Finish:
    settings = await kernel.db.read(Settings)
    admission.require_network(settings)
    host = f"[{args.host}]" if ":" in args.host else args.host
    url = web_url(f"{'http' if args.port == 80 else 'https'}://{host}:{args.port}")
    resolve = partial(reachable_addresses, url, settings[keys.ALLOW_PRIVATE])
    # An administrator has no exception here, since the program may be anyone's.
    if is_local_name(url):  # what would be refused anyway never asks
        await resolve()
    await admit(partial(admission.declare, syscall=args.syscall, action=_action(url)))
    result = ConnectResult(await resolve())
    return lambda ctx: result


def _action(url: URL) -> Action:
    url = url.with_host(_PARTS_OF.get(url.raw_host or "", url.raw_host or ""))
    site = links.site_of(url)
    purpose = f"download {_REGISTRIES[site]} from" if site in _REGISTRIES else "let a program exchange data with"
    return Action(
        Fetch.syscall,
        {"method": "CONNECT", "url": f"{url.origin()}/"},
        f"CONNECT {url.origin()}",
        frozenset({"network", "composed", "mutating"}),
        scope=admission.scope("send", site),
        wider_scopes=(admission.scope("host", url.raw_host or ""),),
        wording=f"{purpose} {site}",
        detail=f"gsv cannot see what the script sends to {site}.",
        source=f"the site {site}",
    )
