"""Reading accounts. Creating and removing them involves other subsystems, and lives in `gsv.runtime.accounts`."""

from msgspec import Struct

from gsv.kernel.store.columns import load
from gsv.kernel.store.transaction import Tx
from gsv.protocol.accounts import AccountKind
from gsv.protocol.errors import Forbidden, NotFound
from gsv.protocol.remedies import Remedy, see

ROOT_UID = 0
FIRST_PERSON_UID = 1000
USERS_GID = 100

_COLUMNS = "uid, username, kind, owner_uid, home, gecos, admin, personal_agent_uid, capabilities, disabled"


class Account(Struct, frozen=True):
    uid: int  # also the id of its private group
    username: str
    kind: AccountKind
    owner_uid: int
    home: str
    gecos: str
    admin: bool
    personal_agent_uid: int | None
    capabilities: tuple[str, ...]
    disabled: bool = False  # only a person is, and it stops their agents too

    @property
    def gids(self) -> list[int]:
        """An agent is in its owner's private group. An owner counts as the owner of its agents' files."""
        return list(dict.fromkeys([self.uid, self.owner_uid, USERS_GID]))


def _select(tx: Tx, condition: str, *parameters: object) -> list[Account]:
    rows = tx.all(f"SELECT {_COLUMNS} FROM accounts WHERE {condition} ORDER BY uid", *parameters)
    return [
        Account(
            uid, name, kind, owner, home, gecos, bool(admin), agent, load(can or '["*"]', tuple[str, ...]), bool(off)
        )
        for uid, name, kind, owner, home, gecos, admin, agent, can, off in rows
    ]


def find(tx: Tx, name_or_uid: str | int) -> Account | None:
    text = str(name_or_uid).strip().lower()
    numeric = text.isdecimal() and len(text) < 16
    found = _select(tx, "uid = ?", int(text)) if numeric else _select(tx, "username = ?", text)
    return found[0] if found else None


def get(tx: Tx, name_or_uid: str | int) -> Account:
    if account := find(tx, name_or_uid):
        return account
    raise no_such_account(name_or_uid)


def no_such_account(name_or_uid: str | int) -> NotFound:
    return NotFound(f"There is no account {name_or_uid!r} that you can use.", remedy=see("gsv account list"))


def is_disabled(tx: Tx, owner_uid: int) -> bool:
    return bool(tx.value("SELECT disabled FROM accounts WHERE uid = ?", owner_uid))


def disabled_error(person: Account) -> Forbidden:
    name = person.username
    return Forbidden(
        f"The account {name} is disabled.",
        remedy=Remedy(f"An administrator can run `gsv account enable {name}`.", place="people", admin_only=True),
    )


def household(tx: Tx, owner_uid: int) -> list[Account]:
    """Returns a person and their agents."""
    return _select(tx, "owner_uid = ?", owner_uid)


def known_to(tx: Tx, owner_uid: int) -> list[Account]:
    """People know of each other, but not of each other's agents."""
    return _select(tx, "owner_uid = ? OR kind = 'human'", owner_uid)


def everyone(tx: Tx) -> list[Account]:
    return _select(tx, "TRUE")


def default_agent(tx: Tx, owner: Account) -> Account:
    return get(tx, owner.personal_agent_uid) if owner.personal_agent_uid else owner
