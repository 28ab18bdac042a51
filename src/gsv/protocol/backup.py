"""What `gsv backup`, `restore` and `migrate` ask of their child process, its answer, and the syscall for a backup."""

from msgspec import Struct

from gsv.protocol.accounts import Credential, Password
from gsv.protocol.calls import Call, Result


class Lock(Struct):
    """One or the other."""

    passphrase: bytes | None = None
    recipients: list[str] = []


class Key(Struct):
    passphrase: bytes | None = None
    identity: str | None = None  # the path of a secret key


class Save(Struct, tag=True):
    path: str
    replace: bool
    lock: Lock | None


class Check(Struct, tag=True):
    path: str
    key: Key | None


class Restore(Struct, tag=True):
    path: str
    key: Key | None


class Revoke(Struct, tag=True):
    """End every credential that a restore has just brought back."""


class Move(Struct, tag=True):
    url: str


Job = Save | Check | Restore | Revoke | Move


class Copied(Result):
    place: str  # the backup's path, or the database's address without its password
    created_at: int
    format: int
    rows: int
    files: int  # of GSV_HOME, beside the database
    credentials: list[Credential] = []  # those that work after a restore


class BackUp(Call[Copied]):
    """Save the whole installation in a new file in `folder`, on the kernel's machine. A passphrase encrypts it."""

    syscall = "sys.backup"
    folder: str
    passphrase: Password | None = None
