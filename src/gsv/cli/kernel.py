import os
from argparse import Namespace
from pathlib import Path

import msgspec

from gsv.base.commands.declare import Option, action, flag, subcommands
from gsv.base.commands.values import count
from gsv.base.home import Address, Home, write_private
from gsv.cli.host import Host
from gsv.cli.service import NO_ENABLE, Program, install_service
from gsv.client.launcher import DAEMON_COMMAND, ensure_kernel, stop_kernel
from gsv.protocol.errors import NotFound

_SAVED_VARIABLES = ("GSV_DATABASE_URL", "GSV_TEMPORAL_", "TEMPORAL_", "OTEL_")


def _report(host: Host, address: Address | None, absence: str = "is not running") -> None:
    if address is None:
        host.report({"running": False, "pid": None, "url": None}, f"The kernel {absence}.")
    else:
        result = {"running": True, "pid": address.pid, "url": address.url}
        host.report(result, f"The kernel is running at {address.url}, with pid {address.pid}.")


@action()
def start(host: Host, args: Namespace) -> None:
    """Start the kernel in the background, as any other command would."""
    _report(host, ensure_kernel(Home()))


@action()
def stop(host: Host, args: Namespace) -> None:
    """Stop the kernel. Unfinished runs go on at its next start."""
    stop_kernel(Home())
    _report(host, None, "is stopped")


@action()
def restart(host: Host, args: Namespace) -> None:
    """Stop the kernel and start it again."""
    stop_kernel(Home())
    _report(host, ensure_kernel(Home()))


@action()
def status(host: Host, args: Namespace) -> None:
    """Say whether the kernel is running, and where. This never starts it."""
    _report(host, Home().running_kernel())


@action()
def run(host: Host, args: Namespace) -> None:
    """Run the kernel in the foreground."""
    os.execv(DAEMON_COMMAND[0], DAEMON_COMMAND)


def kernel_program(home: Home) -> Program:
    return Program("gsv.service", "gsv.kernel", DAEMON_COMMAND, 0o077, "gsv kernel stop", home.service)


def _save_variables(home: Home) -> None:
    """Keeps the variables out of the service file, which a device's confined commands can read."""
    if given := {name: value for name, value in os.environ.items() if name.startswith(_SAVED_VARIABLES)}:
        home.create()
        write_private(home.variables, msgspec.json.format(msgspec.json.encode(home.saved_variables() | given)))


@action(NO_ENABLE)
def install(host: Host, args: Namespace) -> None:
    """Make the kernel a user service, which starts at login and after a crash."""
    home = Home()
    _save_variables(home)
    install_service(host, kernel_program(home), lambda: stop_kernel(home), enable=not args.no_enable)


LOG_OPTIONS = (
    Option(
        "-n", "-l", "--lines", type=count, default=100, metavar="N", help="how many of the last lines (default: 100)"
    ),
    flag("-f", "--follow", help="keep printing new lines"),
)


@action(*LOG_OPTIONS)
def logs(host: Host, args: Namespace) -> None:
    """Print the end of the kernel's log."""
    print_log(host, args, Home().log, "gsv kernel start")


def print_log(host: Host, args: Namespace, path: Path, begun_by: str) -> None:
    from gsv.base.logs import files, reading  # late: the other commands need no logging

    if not any(part.exists() for part in files.parts(path)):
        raise NotFound(f"There is no log at {path} yet. `{begun_by}` begins it.")
    for text in reading.read(path, args.lines, follow=args.follow and not host.json):
        if host.json:
            host.write_json({"path": str(path), "lines": text.decode(errors="replace").splitlines()})
        else:
            host.write(text)


KERNEL = subcommands(
    {"status": status, "start": start, "stop": stop, "restart": restart, "run": run, "logs": logs, "install": install}
)
