"""Reading and changing config as a caller. The syscalls and /sys both come through here."""

import re
from typing import Any, NoReturn
from zoneinfo import ZoneInfo

from gsv.base.scrubbing import remember
from gsv.kernel import accounts
from gsv.kernel.accounts import Account
from gsv.kernel.approval import rule_paths
from gsv.kernel.caller import Caller
from gsv.kernel.config import keys
from gsv.kernel.config.keys import Key
from gsv.kernel.config.settings import SYSTEM, Settings, full_name
from gsv.kernel.store.transaction import Tx
from gsv.models.providers import PROVIDERS
from gsv.protocol.catalog import nearest
from gsv.protocol.config import MASK, ConfigEntry
from gsv.protocol.errors import Forbidden, Invalid, NotFound
from gsv.protocol.remedies import Remedy

_SECRET_IN_URL = re.compile(r"(?<=://)[^/?]+(?=@)|(?<=\?).+")  # the userinfo and the query


def read(tx: Tx, caller: Caller, typed: str) -> list[ConfigEntry]:
    typed = typed.strip().strip("/")
    if typed in ("", "users"):
        people = accounts.everyone(tx) if caller.is_root else accounts.household(tx, caller.owner.uid)
        system = [] if typed else _entries(caller, Settings(tx), "")
        stored = (entry for account in people for entry in _entries(caller, Settings(tx, account), ""))
        return system + [entry for entry in stored if entry.source == entry.key]
    account, name = _split(tx, typed)
    key = keys.lookup(name)
    if (
        account
        and account.owner_uid != caller.owner.uid
        and not (caller.is_root or (caller.admin and key and key.limit))
    ):
        raise Forbidden(
            f"{typed} belongs to another person.",
            remedy=Remedy("Only root can read it; an administrator can add --root."),
        )
    settings = Settings(tx, account)
    if key and (key.per_account or not account):
        if entry := _entry(caller, settings, key, reveal=caller.is_root and not caller.in_shell):
            return [entry]
        raise Forbidden(f"{typed} is a secret, and is hidden from you.")
    return _entries(caller, settings, name) or _refuse_unknown(typed, account)


def write(tx: Tx, caller: Caller, typed: str, value: str | None, *, keeps_early_key: bool = True) -> list[ConfigEntry]:
    """Sets a key, or with None removes its value. Further entries are API keys, forgotten as a result.

    An early key is one that was set ahead of its provider, and so has no address yet.
    """
    typed = typed.strip().strip("/")
    account, name = _split(tx, typed)
    key = keys.lookup(name)
    if key is None:
        _refuse_unknown(typed, account)
    _require_writer(caller, account, key)
    scope = account.uid if account else SYSTEM
    settings = Settings(tx, account)
    stored = settings.own(key)
    ceiling = stored.ceiling if stored and not caller.admin else None
    value = ceiling if value is None else _checked(typed, key, value)
    if value is None:
        tx.run("DELETE FROM config WHERE scope = ? AND name = ?", scope, key.name)
    else:
        if key is keys.APPROVAL:
            rule_paths.check(tx, caller.owner, keys.APPROVAL.parse(value))
        if key.limit and caller.admin:
            ceiling = value
        elif key.limit and key.parse(value) > settings.parse(key, most := settings.ceiling(key)):
            raise Forbidden(f"You can lower {typed}, but only an administrator can raise it above {most}.")
        tx.run(
            "INSERT INTO config VALUES (?, ?, ?, ?, ?) ON CONFLICT (scope, name) DO UPDATE"
            " SET value = excluded.value, by_admin = excluded.by_admin, ceiling = excluded.ceiling",
            *(scope, key.name, value, caller.admin, ceiling),
        )
    changed = [key]
    for secret in keys.secrets_sent_by(key):
        if _key_would_move(caller, secret, settings, Settings(tx, account), keeps_early_key):
            tx.run("DELETE FROM config WHERE scope = ? AND name = ?", scope, secret.name)
            changed.append(secret)
    entries = (_entry(caller, Settings(tx, account), each) for each in changed)
    return [entry for entry in entries if entry and (value or not account or account.owner_uid == caller.owner.uid)]


def _key_would_move(caller: Caller, secret: Key[str], before: Settings, after: Settings, keeps_early_key: bool) -> bool:
    """A key must go only to the address that it was given for. Another scheme, port or path may be another party."""
    if (api_key := before.own(secret)) is None:
        return False
    if api_key.by_admin and not caller.admin:
        return True
    old, new = _own_address(before, secret), _own_address(after, secret)
    return old != new and not (old is None and keeps_early_key)


def _own_address(settings: Settings, secret: Key[str]) -> str | None:
    for name in keys.CHOOSERS[secret.name]:
        if chosen := settings.own(keys.KEYS[name]):
            named = "workers-ai" if name.endswith("account_id") else chosen.value
            return (named in PROVIDERS and PROVIDERS[named].url) or named
    return None


def _require_writer(caller: Caller, account: Account | None, key: Key[Any]) -> None:
    if not caller.is_person:
        raise Forbidden("Only a person can change config, not an agent or a process.")
    if account and not key.per_account:
        raise Invalid(f"{key.name} is a setting of the whole system. Set config/{key.name} instead.")
    if key.admin_only and not caller.admin:
        raise Forbidden(f"Only an administrator can change {key.name}, because budgets rely on it.")
    if not caller.admin and (account is None or account.owner_uid != caller.owner.uid):
        remedy = Remedy(f"You can set {full_name(caller.owner.uid, key.name)}.") if key.per_account else None
        raise Forbidden("Only an administrator can change the system's or another person's config.", remedy=remedy)


def _checked(typed: str, key: Key[Any], value: str) -> str:
    value = value.removeprefix("\ufeff").strip()
    if key.secret:
        remember(value)
    if (key.secret and re.fullmatch(r"[*•]+", value)) or (key.name.endswith("endpoint") and MASK in value):
        raise Invalid(f"That is the mask shown in place of a secret, not the secret. {typed} is unchanged.")
    try:
        parsed = key.parse(value)
    except ValueError as error:
        raise Invalid(f"{typed} is unchanged: {error}") from error
    return str(parsed) if isinstance(parsed, str | ZoneInfo) else value


def _split(tx: Tx, typed: str) -> tuple[Account | None, str]:
    top, _, rest = typed.partition("/")
    if top == "config":
        return None, rest
    if top != "users":
        _refuse_unknown(typed, None)
    who, _, name = rest.partition("/")
    return accounts.get(tx, who), name


def _refuse_unknown(typed: str, account: Account | None) -> NoReturn:
    known = [full_name(account.uid if account else SYSTEM, name) for name in keys.KEYS]
    system_only = f"config/{typed.split('/', 2)[-1]}"
    hint = f" Did you mean {system_only}?" if account and keys.lookup(system_only[7:]) else nearest(typed, known)
    raise NotFound(f"There is no config key {typed[:200]!r}.{hint}", remedy=Remedy("`gsv config get` lists the keys."))


def _entries(caller: Caller, settings: Settings, prefix: str) -> list[ConfigEntry]:
    found = (keys.lookup(name) for name in settings.names() if not prefix or name.startswith(f"{prefix}/"))
    entries = (_entry(caller, settings, key) for key in found if key and (key.per_account or not settings.account))
    return [entry for entry in entries if entry]


def _entry(caller: Caller, settings: Settings, key: Key[Any], reveal: bool = False) -> ConfigEntry | None:
    """Returns None for a secret that the caller may not even know to be set."""
    value, stored = settings.text(key), settings.setting(key)
    if key.secret:
        is_systems = stored.scope == SYSTEM if stored else settings.account is None
        if not caller.is_person or (is_systems and not caller.admin):
            return None
    if value and not reveal:
        value = MASK if key.secret else _SECRET_IN_URL.sub(MASK, value) if key.name.endswith("endpoint") else value
    return ConfigEntry(
        full_name(settings.account.uid if settings.account else SYSTEM, key.name), value, settings.source(key)
    )
