"""One-time codes that tie a chat to a person, and the throttle on guessing them."""

import re
from collections import OrderedDict
from itertools import count

from gsv.kernel import accounts, audit, notices
from gsv.kernel.approval.actions import Action
from gsv.kernel.approval.judge import Judged
from gsv.kernel.caller import Caller, as_person
from gsv.kernel.store.columns import new_id
from gsv.kernel.store.transaction import Tx
from gsv.protocol.calls import Result
from gsv.protocol.channels import Messenger
from gsv.protocol.messengers import PLATFORMS
from gsv.runtime.accounts.tokens import hash_of, typable_code
from gsv.server.channels.adapters.interface import User
from gsv.services.deliveries import channels
from gsv.services.deliveries.interface import Channel

_LIFETIME_MS = 600_000
_CODE = re.compile(r"(?:/start\s+)?(\w{5}-\w{5}-\w{5})")
_TRIES_AN_HOUR = 5
_MOST_TRACKED = 10_000


def help_text(kind: str) -> str:
    slash = "/gsv " if kind == "slack" else "/"  # a Slack command is shared with every app of the workspace
    return (
        "Text, files and voice notes go to your personal agent, and your notices arrive here."
        f" {slash}stop ends the current run, and {slash}new archives the conversation and starts another."
    )


def issue_code(tx: Tx, kind: Messenger, owner_uid: int) -> tuple[str, int]:
    """The new code replaces the person's last one."""
    code = typable_code(3)
    tx.run("DELETE FROM link_codes WHERE owner_uid = ?", owner_uid)
    tx.run("INSERT INTO link_codes VALUES (?, ?, ?, ?)", owner_uid, hash_of(code), tx.now + _LIFETIME_MS, kind)
    return code, tx.now + _LIFETIME_MS


def void_codes(tx: Tx, kind: Messenger) -> None:
    tx.run("DELETE FROM link_codes WHERE kind = ?", kind)


def code_in(text: str) -> str | None:
    found = _CODE.fullmatch(text.strip().strip("`").lower())
    return found[1] if found else None


def is_issued(tx: Tx, code: str) -> bool:
    return bool(tx.value("SELECT 1 FROM link_codes WHERE code_hash = ?", hash_of(code)))


def channel_of(tx: Tx, kind: Messenger, user: User) -> Channel | None:
    return next(iter(channels.select(tx, "kind = ? AND address = ? AND kind != 'webhook'", kind, user.id)), None)


def caller_of(tx: Tx, channel: Channel) -> Caller:
    """The person acts without an administrator's power."""
    return as_person(accounts.get(tx, channel.owner_uid))


def redeem(tx: Tx, kind: Messenger, code: str, user: User) -> Channel | None:
    """A wrong code does nothing at all."""
    sql = "DELETE FROM link_codes WHERE code_hash = ? AND kind = ? AND expires_at > ? RETURNING owner_uid"
    if (uid := tx.value(sql, hash_of(code), kind, tx.now)) is None:
        return None
    taken = {channel.name for channel in channels.of_owner(tx, uid)}
    name = next(name for n in count(1) if (name := f"{kind}-{n}".removesuffix("-1")) not in taken)
    plain_name = " ".join(re.findall(r"\w+", user.name))  # whoever holds the code chose it
    shown = f"@{user.username}" if user.username else f"{plain_name} ({user.id})" if plain_name else user.id
    channel = Channel(new_id("channel"), uid, kind, name, shown, user.id)
    channels.add(tx, channel)
    caller = caller_of(tx, channel)
    action = Action(PLATFORMS[kind].link.syscall, {}, f"{shown} sent the code")
    audit.record(tx, caller, [Judged(action, "auto", "")], Result())
    text = f"The chat of `{shown}` now acts as {caller.account.username}. `gsv channel remove {name}` ends that."
    notices.post(tx, uid, "message", f"{kind.title()} is linked", f"{text}\n{help_text(kind)}", caller.account.username)
    return channel


class Guesses:
    """A chat's sixth code in an hour is not even looked at."""

    def __init__(self) -> None:
        self._by_user: OrderedDict[str, tuple[int, int]] = OrderedDict()  # tries, and the time of the first

    def may_try(self, user: User, now: int, uncounted: int) -> bool:
        return self._of(user, now)[0] + uncounted < _TRIES_AN_HOUR

    def count(self, user: User, now: int) -> None:
        tries, since = self._of(user, now)
        self._by_user[user.id] = tries + 1, since
        self._by_user.move_to_end(user.id)
        if len(self._by_user) > _MOST_TRACKED:
            self._by_user.popitem(last=False)

    def _of(self, user: User, now: int) -> tuple[int, int]:
        tries, since = self._by_user.get(user.id, (0, now))
        return (tries, since) if now - since < 3_600_000 else (0, now)
