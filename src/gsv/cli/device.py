"""`gsv device`: this machine as a device, besides the commands about all of them."""

import os
import signal
import sys
import time
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from gsv.base.commands import devices
from gsv.base.commands.declare import Option, UsageError, action, flag, subcommands
from gsv.base.home import Home
from gsv.cli.host import Host
from gsv.cli.kernel import LOG_OPTIONS, print_log
from gsv.cli.pairing import mint, pair
from gsv.cli.service import NO_ENABLE, Program, install_service
from gsv.client.launcher import ensure_kernel, start_detached
from gsv.client.target import Target
from gsv.device.pairing import Pairing, Slot, default_id
from gsv.device.workspace import Workspace
from gsv.protocol.errors import NotFound, SyscallError, TimedOut, Unauthenticated

_COMMAND = (sys.executable, "-P", "-m", "gsv.device")
_STOP_PATIENCE_S = 60
_ID = Option("--id", metavar="ID", help="its name (default: the one paired here, or else the host's name)")
_SETUP = (
    _ID,
    Option("--workspace", metavar="DIR", help="where agents work (default: as last time, or else this folder)"),
    flag("--unconfined", help="let commands do all that your OS user can, sudo included"),
)
_CONFINEMENT = {
    "landlock": "Landlock confines its commands to writing in the workspace and in temporary and cache folders.",
    "unconfined": "Its commands are not confined, as --unconfined asked.",
    "unavailable": "This system cannot confine its commands. Without --unconfined, no grant spares them a question.",
}


def _slot(args: Namespace) -> Slot:
    paired = Slot.all(home := Home())
    if args.id is None and len(paired) > 1:
        raise UsageError(f"Say which device with --id: {', '.join(slot.device_id for slot in paired)}.")
    return paired[0] if args.id is None and paired else Slot(home, default_id() if args.id is None else args.id)


def _new_token(host: Host, slot: Slot) -> str:
    with host.client:  # or signals would pile up in it for as long as the device runs
        token = mint(host, slot.device_id).token
    del host.client
    return token


def _pairing(host: Host, args: Namespace, slot: Slot) -> Pairing:
    """Reads the options, and takes what they leave open from the last pairing."""
    saved, given = slot.read(), args.token or os.environ.get("GSV_TOKEN")
    is_redirected = args.url or os.environ.get("GSV_URL")
    url = args.url = saved.url if saved and not is_redirected else Target(args.url).url
    folder = Path(args.workspace or (saved.workspace if saved else ".")).expanduser()
    workspace = Workspace(folder, [slot.home.directory]).root
    if given and given.strip().startswith("gsv_node_"):
        token = given.strip()
    elif saved and saved.url == url and not (given or args.user):
        token = saved.token
    else:
        token = _new_token(host, slot)
    if url is None:
        ensure_kernel(slot.home)
    return Pairing(url, token, workspace, args.unconfined)


@action(*_SETUP)
def run(host: Host, args: Namespace) -> None:
    """Serve this machine to your agents, in the foreground.

    It uses GSV_TOKEN if that is a device's, and otherwise makes a token for
    itself. What worked is saved, for `start`, `install` and the next `run`.
    """
    from gsv.base.logs.capture import logging_to
    from gsv.device import runner

    slot, was_online = _slot(args), False
    slot.claim()
    pairing = _pairing(host, args, slot)

    def save() -> None:
        nonlocal was_online
        if not was_online:
            slot.write(pairing)
        was_online = True

    def serve() -> SyscallError | None:
        with logging_to(slot.log):
            return runner.serve(slot, pairing, save)

    refusal = serve()
    is_stale = isinstance(refusal, Unauthenticated) and not was_online
    if is_stale and not (args.token or os.environ.get("GSV_TOKEN")):  # the saved token has been revoked
        pairing.token = _new_token(host, slot)
        refusal = serve()
    if refusal:
        raise refusal


@action(*_SETUP, NO_ENABLE)
def install(host: Host, args: Namespace) -> None:
    """Make this machine's device a user service, which starts by itself, also after a crash."""
    slot = _slot(args)
    slot.write(_pairing(host, args, slot))
    name, stop_hint = slot.device_id, f"gsv device stop --id {slot.device_id}"
    os.umask(umask := os.umask(0))  # commands should make files as they do in this shell
    program = Program(f"gsv-device-{name}.service", f"gsv.device.{name}", [*_COMMAND, name], umask, stop_hint)
    install_service(host, program, lambda: _stop(slot), enable=not args.no_enable)


@action(_ID)
def start(host: Host, args: Namespace) -> None:
    """Start a paired device in the background."""
    if (pairing := (slot := _slot(args)).read()) is None:
        raise NotFound(f"{slot.device_id} is not paired here. Begin with `gsv device run` or `gsv device install`.")
    Workspace(Path(pairing.workspace), [])
    if pairing.url is None:
        ensure_kernel(slot.home)
    if slot.running_pid() is None:
        start_detached([*_COMMAND, slot.device_id], slot.home, slot.log)
    _report(host, slot)


def _stop(slot: Slot) -> None:
    deadline = time.monotonic() + _STOP_PATIENCE_S
    if pid := slot.running_pid():
        with suppress(ProcessLookupError):  # it ended by itself just now
            os.kill(pid, signal.SIGTERM)
    while pid and slot.running_pid() == pid:
        if time.monotonic() > deadline:
            raise TimedOut(f"The device, pid {pid}, did not stop in {_STOP_PATIENCE_S} s. See `gsv device logs`.")
        time.sleep(0.01)


@action(_ID)
def stop(host: Host, args: Namespace) -> None:
    """Stop this machine's device, and the commands that it runs."""
    _stop(slot := _slot(args))
    _report(host, slot)


@action(_ID)
def status(host: Host, args: Namespace) -> None:
    """Say whether this machine's device runs, and how its commands are confined."""
    _report(host, _slot(args))


def _report(host: Host, slot: Slot) -> None:
    from gsv.device.shell.confinement import available

    pairing, pid = slot.read(), slot.running_pid()
    confinement = "unconfined" if pairing and pairing.unconfined else available()
    state = f"is running, with pid {pid}" if pid else "is not running" if pairing else "is not paired here"
    lines = [f"{slot.device_id} {state}."]
    result = {"deviceId": slot.device_id, "running": bool(pid), "pid": pid, "confinement": confinement}
    if pairing:
        lines.append(f"It serves {pairing.workspace} to {pairing.url or 'the local kernel'}.")
        result |= {"workspace": pairing.workspace, "url": pairing.url}
    host.report(result, "\n".join([*lines, _CONFINEMENT[confinement]]))


@action(_ID, *LOG_OPTIONS)
def logs(host: Host, args: Namespace) -> None:
    """Print the end of the log of this machine's device."""
    print_log(host, args, _slot(args).log, "gsv device run")


_HERE = {"pair": pair, "run": run, "install": install, "start": start, "stop": stop, "status": status, "logs": logs}
DEVICE = subcommands({**_HERE, **devices.DEVICE.commands}, default="list")
