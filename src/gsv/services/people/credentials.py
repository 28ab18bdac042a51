"""All that can act as a person or their agents without their password: tokens, hooks and linked chats."""

from gsv.kernel.accounts import Account
from gsv.kernel.store.transaction import Tx
from gsv.protocol.accounts import Credential
from gsv.runtime.accounts import tokens
from gsv.services.deliveries import channels, queue
from gsv.services.deliveries.interface import Channel


def _chats(tx: Tx, person: Account) -> list[Channel]:
    return [channel for channel in channels.of_owner(tx, person.uid) if channel.is_chat]


def live(tx: Tx, person: Account, except_token_id: str | None = None) -> list[Credential]:
    name, uid = person.username, person.uid
    own = tokens.select(tx, f"owner_uid = ? AND token_id != ? AND {tokens.LIVE}", uid, except_token_id or "", tx.now)
    hooks = tx.all("SELECT id, name FROM hooks WHERE owner_uid = ? ORDER BY name", uid)
    found = []
    for it in own:
        label = it.label or it.allowed_device_id or ""
        found.append(Credential(name, "device" if it.kind == "node" else "token", it.token_id, label))
    found += [Credential(name, "hook", *row) for row in hooks]
    return found + [Credential(name, "chat", chat.id, chat.name) for chat in _chats(tx, person)]


def end_all(tx: Tx, person: Account, except_token_id: str | None = None) -> list[Credential]:
    """Unused codes go too, since each would become a credential."""
    ended = live(tx, person, except_token_id)
    for credential in ended:
        if credential.kind in ("token", "device"):
            tokens.revoke(tx, credential.id)
    for chat in _chats(tx, person):
        queue.remove_channel(tx, chat)
    tx.run("DELETE FROM hooks WHERE owner_uid = ?", person.uid)
    tx.run("DELETE FROM invites WHERE uid = ?", person.uid)
    void_short_codes(tx, person)
    return ended


def void_short_codes(tx: Tx, person: Account) -> None:
    tx.run("DELETE FROM sign_in_links WHERE uid = ?", person.uid)
    tx.run("DELETE FROM link_codes WHERE owner_uid = ?", person.uid)
