"""`python -m gsv.device ID [--ready-fd N]`: a paired device, for `gsv device start` and for service managers."""

import argparse
import os
import sys

from gsv.base.home import NETWORK_VARIABLES, Home
from gsv.base.logs.capture import logging_to
from gsv.device import runner
from gsv.device.pairing import Slot
from gsv.device.server import log
from gsv.protocol.errors import NotFound, SyscallError


def _serve(slot: Slot, ready_fd: int | None) -> int:
    try:
        if (pairing := slot.read()) is None:
            raise NotFound(f"{slot.device_id} is not paired here. Run `gsv device run --id {slot.device_id}` first.")
        slot.claim()
    except SyscallError as error:
        log.error("%s", error)
        if ready_fd is not None:
            os.write(ready_fd, str(error).encode())
        return 1
    if ready_fd is not None:
        os.close(ready_fd)
    if refusal := runner.serve(slot, pairing, lambda: None):
        log.error("%s", refusal)  # but no failure, or a service manager would try for ever
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m gsv.device")
    parser.add_argument("id")
    parser.add_argument("--ready-fd", type=int)
    args = parser.parse_args()
    try:
        Home().adopt_variables(NETWORK_VARIABLES)
        slot = Slot(Home(), args.id)
    except SyscallError as error:
        parser.error(error.message)
    with logging_to(slot.log):
        return _serve(slot, args.ready_fd)


if __name__ == "__main__":
    sys.exit(main())
