"""A device as the whole work of an OS process."""

import signal
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from gsv.client.target import Target
from gsv.device.pairing import Pairing, Slot
from gsv.device.server import Device, log
from gsv.protocol.accounts import Credentials
from gsv.protocol.errors import SyscallError


def serve(slot: Slot, pairing: Pairing, on_online: Callable[[], None]) -> SyscallError | None:
    """Serves until a signal asks it to stop, or the kernel refuses it for the reason that is returned."""
    target = Target(pairing.url, slot.home)
    target.url = pairing.url  # whatever the environment says, the token goes only to its own kernel
    credentials, workspace = Credentials(pairing.token), Path(pairing.workspace)
    device = Device(target, credentials, slot.device_id, workspace, unconfined=pairing.unconfined)
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, signal.default_int_handler)
    log.info("Serving %s. Confinement of commands: %s", pairing.workspace, device.confinement)
    with device, suppress(KeyboardInterrupt):
        device.start(on_online)
        device.wait()
    log.info("Stopped")
    return device.ended_by
