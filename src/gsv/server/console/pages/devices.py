import asyncio

from aiohttp import web
from yarl import URL

from gsv.kernel.config import values
from gsv.models.routes import is_loopback
from gsv.protocol import accounts, devices
from gsv.protocol.devices import pairing_command
from gsv.protocol.errors import Invalid
from gsv.server.console.page_request import PageRequest, done, revealed
from gsv.server.console.routing import MenuEntry, Pages

pages = Pages(MenuEntry(70, "devices", icon="M5 5h14v11H5zM2 19h20", is_advanced=True))


@pages.get("/devices")
async def list_devices(request: PageRequest) -> web.Response:
    found = (await request.call(devices.ListDevices())).devices
    return await request.page(
        "devices.html", devices=found, others=await request.others(), site=await request.site_for_others()
    )


async def _kernel_url(request: PageRequest, site: URL) -> str:
    url = site.with_scheme("wss" if site.scheme == "https" else "ws").with_path("/ws")
    # On another port it is a proxy that answers, with a certificate of its own.
    if not request.http.secure or site.scheme != "https" or site.port != request.http.get_extra_info("sockname")[1]:
        return str(url)
    from gsv.server.tls import context_and_pin  # late: cryptography is slow to import

    _, pin = await asyncio.to_thread(context_and_pin, request.kernel.home.certificate)
    return f"{url}#sha256={pin}"


@pages.post("/devices")
async def pair(request: PageRequest) -> web.Response:
    device_id = devices.checked_id(request.trimmed("id"))
    if (site := values.site(request.trimmed("address"))) is None:
        raise Invalid("Write the kernel's address as http://HOST:PORT or https://HOST.")
    url = await _kernel_url(request, site)
    made = await request.call(accounts.CreateToken("node", label=f"device {device_id}", allowed_device_id=device_id))
    command = pairing_command(made.token, url, device_id)
    return await revealed(
        "outputs/pairing.html", command=command, is_loopback=is_loopback(site), is_plain=site.scheme == "http"
    )


@pages.post("/devices/{id}/note")
async def note(request: PageRequest) -> web.Response:
    await request.call(devices.UpdateDevice(request["id"], description=request.trimmed("note")))
    return done("Saved. Agents see it from their next run.")


@pages.post("/devices/{id}/share")
async def share(request: PageRequest) -> web.Response:
    await request.call(devices.ShareDevice(request["id"], request["account"], bool(request["on"])))
    return done("Shared" if request["on"] else "No longer shared")


@pages.post("/devices/{id}/remove")
async def remove(request: PageRequest) -> web.Response:
    await request.call(devices.RemoveDevice(request["id"]))
    return done("Removed")
