"""What other subsystems add to the system prompt. None of it may change unless a person changes something."""

from collections.abc import Callable

from msgspec import Struct

from gsv.kernel.accounts import Account
from gsv.kernel.store.transaction import Tx
from gsv.runtime.process.prompt import shell
from gsv.runtime.process.prompt.targets import Targets
from gsv.runtime.process.state.processes import Process


class Reader(Struct, frozen=True):
    """Whom a prompt is for."""

    account: Account
    owner: Account
    cwd: str
    process: Process | None  # None for a task that has not been spawned
    is_confined: bool = False  # limited by mounts


Text = Callable[[Tx, Reader], str]

_VARIABLES: dict[str, Text] = {
    "identity.uid": lambda tx, reader: str(reader.account.uid),
    "identity.gid": lambda tx, reader: str(reader.account.uid),
    "identity.username": lambda tx, reader: reader.account.username,
    "identity.home": lambda tx, reader: reader.account.home,
    "identity.cwd": lambda tx, reader: reader.cwd,
    "owner.username": lambda tx, reader: reader.owner.username,
    "owner.home": lambda tx, reader: reader.owner.home,
    "shell": lambda tx, reader: shell.description(tx),
    "devices": lambda tx, reader: Targets(tx, reader.owner.uid, reader.process).for_context(),
}


class PromptVariable(Struct):
    """An extension that context files use as `{{NAME}}`."""

    name: str
    text: Text


class PromptIndex(Struct):
    """An extension that, unless it is empty, becomes the section `[available.NAME]` after the owner's context."""

    name: str
    text: Text


def variable(tx: Tx, reader: Reader, name: str) -> str:
    known = _VARIABLES | {each.name: each.text for each in tx.extensions.of(PromptVariable)}
    return known[name](tx, reader) if name in known else ""
