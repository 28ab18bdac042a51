import os
import subprocess
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from gsv.base.commands.declare import EXIT_FAILED, action
from gsv.base.commands.text import one_line
from gsv.base.home import Home
from gsv.base.privacy import privacy
from gsv.cli.host import Host
from gsv.client.target import Target
from gsv.device.pairing import Slot
from gsv.device.shell.confinement import available
from gsv.protocol.doctor import CONFINE_ANOTHER_WAY, Check, Examine
from gsv.protocol.errors import SyscallError

_NEEDED_TO_START = ("database", "settings", "network")


@action()
def doctor(host: Host, args: Namespace) -> int:
    """Check the model, disk, database, network, shell, devices and confinement, and say how to fix each.

    It sends your model one short request, and downloads nothing. If the
    kernel cannot start, it says why. The exit status is 1 if there is a
    problem, and 0 if there are only warnings.
    """
    checks = list(_checks(host, args))
    is_well = all(check.status != "problem" for check in checks)
    host.report({"ok": is_well, "checks": checks}, "\n".join(map(described, checks)))
    return 0 if is_well else EXIT_FAILED


def described(check: Check) -> str:
    line = f"{check.status:<8} {check.name:<12} {one_line(check.finding)}"
    return f"{line}\n{'':<21} {one_line(check.remedy)}" if check.remedy else line


def _checks(host: Host, args: Namespace) -> Iterator[Check]:
    home = Home()
    own_home = privacy(home)  # before a start of the kernel mends it
    if own_home.status != "ok" and not os.access(f"{home.directory}/.", os.R_OK | os.X_OK):
        yield own_home
        return
    found = _from_the_kernel(host, with_host=True) if _is_remote(args, home) else _local(host, home)
    if own_home not in found and (own_home.status != "ok" or all(check.name != "home" for check in found)):
        yield own_home
    yield from found
    yield from _this_machine(home, any(check.name == "confinement" for check in found))


def _is_remote(args: Namespace, home: Home) -> bool:
    try:
        return Target(args.url, home).url is not None
    except (SyscallError, OSError):  # the checks that follow meet it again, and report it
        return bool(args.url or os.environ.get("GSV_URL"))


def _local(host: Host, home: Home) -> list[Check]:
    with suppress(OSError):  # the checks of the host say why
        if home.running_kernel():
            found = _from_the_kernel(host, with_host=True)
            return found if found[0].status == "ok" else [*_without_a_kernel(), *found]
    found = _without_a_kernel()
    if any(check.status == "problem" and check.name in _NEEDED_TO_START for check in found):
        remedy = "Mend the above, and run `gsv doctor` again to check the model and the devices."
        return [*found, Check("kernel", "warning", "It was not started.", remedy)]
    return [*found, *_from_the_kernel(host, with_host=False)]


def _without_a_kernel() -> list[Check]:
    """Runs the checks in another process, since the user's side never imports the store."""
    done = subprocess.run([sys.executable, "-P", "-m", "gsv.daemon.doctor.host"], capture_output=True, check=False)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        return [Check("host", "problem", f"It could not be checked: {cause}", "Mend that, or install gsv again.")]
    return msgspec.json.decode(done.stdout, type=list[Check])


def _from_the_kernel(host: Host, *, with_host: bool) -> list[Check]:
    try:
        client = host.client
        reached = Check("kernel", "ok", f"It runs at {client.target.locate().partition('#')[0]}.")
        return [reached, *client.call(Examine(host=with_host)).checks]
    except (SyscallError, OSError) as error:
        return [Check.of_error("kernel", str(error))]


def _this_machine(home: Home, is_confinement_checked: bool) -> Iterator[Check]:
    for slot in Slot.all(home):
        try:
            slot.read()
        except SyscallError as error:
            yield Check.of_error("devices", error.message)
    if is_confinement_checked:
        return
    if available() == "landlock":
        yield Check("confinement", "ok", "Landlock can confine commands on this machine.")
    else:
        finding = "This machine cannot confine the commands of `agent` or of a device."
        yield Check("confinement", "warning", finding, CONFINE_ANOTHER_WAY)
