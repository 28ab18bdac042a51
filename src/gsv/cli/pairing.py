"""`gsv device pair`: the one command that makes another machine a device."""

import socket
from argparse import Namespace
from urllib.parse import urlsplit

from gsv.base.commands.declare import Option, action
from gsv.cli.host import Host
from gsv.client.target import is_this_machine
from gsv.protocol.accounts import CreateToken, TokenResult
from gsv.protocol.devices import checked_id, pairing_command

_OPEN_UP = "gsv config --local set listen 0.0.0.0:{port} && gsv config --local set tls on && gsv kernel restart"


def mint(host: Host, device_id: str) -> TokenResult:
    return host.call(CreateToken("node", label=f"device {device_id}", allowed_device_id=checked_id(device_id)))


def _own_address() -> str:
    import psutil

    states = psutil.net_if_stats()
    addresses = (
        str(each.address)
        for name, assigned in psutil.net_if_addrs().items()
        for each in assigned
        if each.family == socket.AF_INET and states[name].isup and not is_this_machine(each.address)
    )
    return next(addresses, socket.gethostname())


def _public_url(host: Host, name: str | None) -> tuple[str, list[str]]:
    target = host.client.target
    url = urlsplit(target.locate())
    running = target.home.running_kernel() if target.login_name == "local" else None
    is_open = bool(running and running.is_wildcard) or not is_this_machine(url.hostname or "")
    open_up = _OPEN_UP.format(port=url.port or 8787)
    if not is_open:
        warning = "The kernel is reached only on loopback, so this command works on no other machine."
        return url.geturl(), [f"{warning} To change that, run this where the kernel is, and pair again:\n  {open_up}"]
    if name := name or (_own_address() if is_this_machine(url.hostname or "") else None):
        url = url._replace(netloc=(f"[{name}]" if ":" in name else name) + (f":{url.port}" if url.port else ""))
    unencrypted = (
        "The link is not encrypted, so the network can read the token and the files. To change that, run this where"
        " the kernel is, and pair again:\n  gsv config --local set tls on && gsv kernel restart"
    )
    return url.geturl(), [unencrypted] if url.scheme == "ws" else []


def pairing_for(host: Host, device_id: str, name: str | None = None) -> dict[str, object]:
    """Prints the command, unless the caller wants JSON, for which it is returned."""
    url, warnings = _public_url(host, name)
    token = mint(host, device_id)
    command = pairing_command(token.token, url, device_id)
    if not host.json:
        host.note(f"On {device_id}, run this in the folder that agents should work in. It holds a secret.")
        host.say(command)
        for warning in warnings:
            host.note(warning)
    return {"deviceId": device_id, "command": command, "url": url, "tokenId": token.token_id, "warnings": warnings}


@action(
    Option("id", metavar="ID", help="a name for the new device"),
    Option("--host", metavar="NAME", help="how it reaches this machine (default: this machine's first address)"),
)
def pair(host: Host, args: Namespace) -> None:
    """Print the command that makes another machine a device."""
    host.report({"ok": True, **pairing_for(host, args.id, args.host)}, "")
