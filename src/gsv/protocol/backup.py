"""What `gsv backup`, `restore` and `migrate` ask of their child process, and its answer. These are not syscalls."""

from msgspec import Struct

from gsv.protocol.calls import Result


class Save(Struct, tag=True):
    path: str
    replace: bool


class Check(Struct, tag=True):
    path: str


class Restore(Struct, tag=True):
    path: str


class Move(Struct, tag=True):
    url: str


Job = Save | Check | Restore | Move


class Copied(Result):
    place: str  # the backup's path, or the database's address without its password
    created_at: int
    format: int
    rows: int
    files: int  # of GSV_HOME, beside the database
