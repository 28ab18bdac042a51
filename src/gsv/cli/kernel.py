import os
from argparse import Namespace
from pathlib import Path

from gsv.base.commands.declare import Option, action, flag, subcommands
from gsv.base.commands.values import count
from gsv.base.home import Address, Home
from gsv.cli.host import Host
from gsv.cli.service import NO_ENABLE, Program, install_service
from gsv.client import Client
from gsv.client.launcher import DAEMON_COMMAND, ensure_kernel, stop_kernel
from gsv.protocol import shell
from gsv.protocol.errors import NotFound, SyscallError

_SAVED_VARIABLES = ("GSV_DATABASE_URL", "GSV_TEMPORAL_", "TEMPORAL_", "OTEL_")


def _described(address: Address | None, absence: str = "is not running") -> tuple[dict[str, object], str]:
    if address is None:
        return {"running": False, "pid": None, "url": None}, f"The kernel {absence}."
    text = f"The kernel is running at {address.url}, with pid {address.pid}."
    return {"running": True, "pid": address.pid, "url": address.url}, text


@action()
def start(host: Host, args: Namespace) -> None:
    """Start the kernel in the background, as any other command would."""
    host.report(*_described(ensure_kernel(Home())))


@action()
def stop(host: Host, args: Namespace) -> None:
    """Stop the kernel. Unfinished runs go on at its next start."""
    stop_kernel(Home())
    host.report(*_described(None, "is stopped"))


@action()
def restart(host: Host, args: Namespace) -> None:
    """Stop the kernel and start it again."""
    stop_kernel(Home())
    host.report(*_described(ensure_kernel(Home())))


@action()
def status(host: Host, args: Namespace) -> None:
    """Say whether the kernel is running, where, and with which shell. This never starts it."""
    home = Home()
    address = home.running_kernel()
    result, text = _described(address)
    engine = None
    if address:
        try:
            with Client.connect(address.url, home.token.read_text().strip()) as client:
                found = client.call(shell.Status())
            engine = found.engine
            text += f"\nIts shell is the {engine} one. {found.obstacle or ''}".rstrip()
        except (SyscallError, OSError) as error:
            host.note(f"The kernel did not say which shell it has: {error}")
    host.report(result | {"shell": engine}, text)


@action()
def run(host: Host, args: Namespace) -> None:
    """Run the kernel in the foreground."""
    os.execv(DAEMON_COMMAND[0], DAEMON_COMMAND)


def kernel_program(home: Home) -> Program:
    return Program("gsv.service", "gsv.kernel", DAEMON_COMMAND, 0o077, "gsv kernel stop", home.service)


@action(NO_ENABLE)
def install(host: Host, args: Namespace) -> None:
    """Make the kernel a user service, which starts by itself, also after a crash."""
    home = Home()
    home.save_variables(_SAVED_VARIABLES)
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
