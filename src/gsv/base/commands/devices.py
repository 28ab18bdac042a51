"""`device` and `targets`: the devices that the kernel knows."""

from argparse import Namespace

from gsv.base.commands.declare import Option, action, subcommands
from gsv.base.commands.invocation import Invocation
from gsv.base.commands.text import cell, moment
from gsv.protocol.devices import (
    DeviceInfo,
    DeviceResult,
    DevicesResult,
    GetDevice,
    ListDevices,
    RemoveDevice,
    ShareDevice,
    UpdateDevice,
)

_ID = Option("id", metavar="ID", help="from `device list`")
_WITH = Option("--with", dest="account", required=True, metavar="NAME", help="a person, with their agents")


def _state(device: DeviceInfo) -> str:
    return "online" if device.online else "offline"


def _report_all(invocation: Invocation, result: DevicesResult) -> None:
    rows = ((d.device_id, _state(d), d.owner, d.platform, d.workspace, d.description) for d in result.devices)
    invocation.report_table(result, "ID STATE OWNER PLATFORM WORKSPACE NOTE", rows)


def _report(invocation: Invocation, result: DeviceResult) -> None:
    device = result.device
    facts = {
        "id": device.device_id,
        "state": _state(device) + ("" if device.online else f", last seen {moment(device.last_seen_at)}"),
        "owner": device.owner,
        "shared with": ", ".join(device.shared_with),
        "platform": device.platform,
        "workspace": device.workspace,
        "confinement": device.confinement,
        "label": device.label,
        "note": device.description,
    }
    invocation.report(result, "\n".join(f"{name}: {cell(value)}" for name, value in facts.items() if value))


@action()
def list_devices(invocation: Invocation, args: Namespace) -> None:
    """List the devices that you can use."""
    _report_all(invocation, invocation.call(ListDevices()))


@action(Option("text", metavar="TEXT", help="part of an id, label, platform or note"))
def search(invocation: Invocation, args: Namespace) -> None:
    """List the devices that mention some text."""
    devices, wanted = invocation.call(ListDevices()).devices, args.text.casefold()
    found = [d for d in devices if wanted in f"{d.device_id}\n{d.label}\n{d.platform}\n{d.description}".casefold()]
    _report_all(invocation, DevicesResult(found))


@action(_ID)
def show(invocation: Invocation, args: Namespace) -> None:
    """Describe a device."""
    _report(invocation, invocation.call(GetDevice(args.id)))


@action(_ID, Option("text", metavar="TEXT", help="up to 500 characters; `-` reads standard input"))
def note(invocation: Invocation, args: Namespace) -> None:
    """Tell agents what a device is for."""
    _report(invocation, invocation.call(UpdateDevice(args.id, description=invocation.text_or_stdin(args.text))))


@action(_ID, _WITH)
def share(invocation: Invocation, args: Namespace) -> None:
    """Let another person use a device.

    They, and not you, then approve what their agents do on it, with all the
    rights of the OS user that runs it.
    """
    _report(invocation, invocation.call(ShareDevice(args.id, args.account)))


@action(_ID, _WITH)
def unshare(invocation: Invocation, args: Namespace) -> None:
    """Stop sharing a device, and kill that person's commands on it."""
    _report(invocation, invocation.call(ShareDevice(args.id, args.account, shared=False)))


@action(_ID)
def remove(invocation: Invocation, args: Namespace) -> None:
    """Disconnect and forget a device, with its tokens, grants and undo records."""
    invocation.report_fields(invocation.call(RemoveDevice(args.id)), removed=args.id)


_LOOKING = {"list": list_devices, "search": search, "show": show}
TARGETS = subcommands(_LOOKING, default="list")
DEVICE = subcommands({**_LOOKING, "note": note, "share": share, "unshare": unshare, "remove": remove}, default="list")
