"""What this machine keeps about each device that it runs, under GSV_HOME/devices."""

import os
import re
from pathlib import Path

import msgspec

from gsv.base.home import Home, is_locked, lock_until_exit, write_private
from gsv.protocol.devices import RESERVED_IDS, checked_id
from gsv.protocol.errors import Conflict, Invalid


def default_id() -> str:
    name = re.sub(r"[^a-z0-9_-]", "-", os.uname().nodename.partition(".")[0].lower()).strip("_-")[:50]
    return name if name and name not in RESERVED_IDS else "host"


class Pairing(msgspec.Struct):
    url: str | None  # None for the local kernel
    token: str
    workspace: str
    unconfined: bool


class Slot:
    def __init__(self, home: Home, device_id: str) -> None:
        self.home, self.device_id = home, checked_id(device_id)
        folder = home.directory / "devices"
        self.path, self.log, self._lock = (folder / f"{device_id}.{suffix}" for suffix in ("json", "log", "lock"))

    @classmethod
    def all(cls, home: Home) -> list["Slot"]:
        return [cls(home, path.stem) for path in sorted(Path(home.directory, "devices").glob("*.json"))]

    def read(self) -> Pairing | None:
        try:
            return msgspec.json.decode(self.path.read_bytes(), type=Pairing)
        except FileNotFoundError:
            return None
        except msgspec.DecodeError as error:
            raise Invalid(f"{self.path} is damaged: {error}. Remove it, and pair the device again.") from error

    def prepare(self) -> None:
        self.home.create()
        self.path.parent.mkdir(exist_ok=True)

    def write(self, pairing: Pairing) -> None:
        self.prepare()
        write_private(self.path, msgspec.json.encode(pairing))

    def claim(self) -> None:
        """The claim lasts until this process exits. It must not ask for `running_pid`, which would end the claim."""
        self.prepare()
        if (descriptor := lock_until_exit(self._lock)) is None:
            raise Conflict(f"{self.device_id} is already running here. Stop it with `gsv device stop`.")
        os.write(descriptor, b"%10d" % os.getpid())

    def running_pid(self) -> int | None:
        if not is_locked(self._lock):
            return None
        return int(self._lock.read_bytes() or 0) or None
