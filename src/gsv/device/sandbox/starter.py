"""The process that may mount overlays. It starts each command's sandbox on them, and ends with the device."""

import json
import os
import socket
import subprocess
import threading
from contextlib import suppress

from gsv.base.sandbox import overlay


def main() -> None:
    device = socket.socket(fileno=0)
    while descriptors := socket.recv_fds(device, 1, 3)[1]:
        threading.Thread(target=_run, args=descriptors, daemon=True).start()
    os._exit(0)  # which kills the sandboxes


def _run(channel: int, orders: int, output: int) -> None:
    """Answers with a line that has the pid or an error, and then one that has the exit status.

    Nothing is unmounted here: Linux does that when the device removes the folder.
    """
    with suppress(BrokenPipeError), socket.socket(fileno=channel) as device, device.makefile("rb") as requests:
        try:
            request = json.loads(requests.readline())
            for mount in request["mounts"]:
                if not os.path.ismount(mount[0]):
                    overlay.mount(*mount)
            command, env = request["command"], request["env"]
            child = subprocess.Popen(
                command, env=env, stdin=orders, stdout=output, stderr=output, start_new_session=True
            )
        except OSError as error:
            device.sendall(f"{error.strerror}\n".encode())
            return
        finally:
            os.close(orders)
            os.close(output)
        device.sendall(b"%d\n" % child.pid)
        device.sendall(b"%d\n" % child.wait())


if __name__ == "__main__":
    main()
