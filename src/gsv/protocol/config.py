"""Config syscalls."""

from typing import Annotated

from msgspec import Meta

from gsv.protocol.calls import Call, Record, Result

MASK = "********"


class ConfigEntry(Record):
    key: str
    value: str | None  # None when the key has no value at all
    source: str  # the key that supplies the value, or "default"


class ConfigResult(Result):
    entries: list[ConfigEntry]


class GetConfig(Call[ConfigResult]):
    """The values in force for one key, or for every key under a prefix."""

    syscall = "sys.config.get"
    key: str = ""


class SetConfig(Call[ConfigResult]):
    """Set a key. It applies from the next run. A move to another address also forgets its API key."""

    syscall = "sys.config.set"
    key: str
    value: Annotated[str, Meta(max_length=256 * 1024)]


class UnsetConfig(Call[ConfigResult]):
    """Remove a key's value, so that the wider scope's applies."""

    syscall = "sys.config.unset"
    key: str
