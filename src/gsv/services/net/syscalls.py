from msgspec.structs import asdict

from gsv.kernel.caller import Caller
from gsv.kernel.config.settings import Settings
from gsv.kernel.kernel import Kernel
from gsv.kernel.table import Admit, Finish, Table
from gsv.protocol import net
from gsv.protocol.errors import Invalid
from gsv.services.net import requests, search, shown_links

table = Table()


@table.staged(by_effects=True, changes=False, outside=True)
async def fetch(kernel: Kernel, caller: Caller, args: net.Fetch, admit: Admit) -> Finish:
    request = net.Send(**asdict(args))
    if not net.is_plain_read(request):
        raise Invalid("net.fetch may be repeated, so it takes no credentials or special headers. Use net.send.")
    response = await requests.perform(kernel, caller, admit, args.syscall, request)
    return await shown_links.of_page(caller, response)


@table.staged(by_effects=True)
async def send(kernel: Kernel, caller: Caller, args: net.Send, admit: Admit) -> Finish:
    response = await requests.perform(kernel, caller, admit, args.syscall, args)
    return await shown_links.of_page(caller, response)


@table.staged(by_effects=True, changes=False, outside=True)
async def web_search(kernel: Kernel, caller: Caller, args: net.Search, admit: Admit) -> Finish:
    result = await search.search(await kernel.db.read(Settings), admit, args)
    return await shown_links.of_search(caller, result)
