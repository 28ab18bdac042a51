"""What a person and their agents have stored."""

from typing import Literal

from gsv.protocol.calls import Call, Count, Result


class StorageResult(Result):
    files_bytes: int
    versions_bytes: int
    history_bytes: int
    repos_bytes: int
    used_bytes: int
    limit_bytes: int | None
    installed_bytes: int = 0  # what pip and npm have put on the disk


class GetStorage(Call[StorageResult]):
    """What you and your agents have stored, and the limit. An administrator may ask about anyone."""

    syscall = "sys.storage"
    uid: Count | None = None


class DropStorage(Call[StorageResult]):
    """Delete for good your old versions of files, your killed processes' history, or what pip and npm installed."""

    syscall = "sys.storage.drop"
    what: Literal["versions", "archives", "installed"]
