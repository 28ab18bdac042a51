"""Tokens, invitation codes and sign-in links. Only their hashes are stored."""

import hashlib
import secrets

from gsv.base.clock import DAY_MS
from gsv.kernel.events import CredentialsEnded
from gsv.kernel.retention import days_ago
from gsv.kernel.store.columns import new_id
from gsv.kernel.store.transaction import Tx
from gsv.protocol.accounts import CreateToken, TokenInfo, TokenResult
from gsv.runtime.engine.wakeups import set_timer

EXPIRY_TIMER = "token"
LIVE = "revoked_at IS NULL AND COALESCE(expires_at > ?, TRUE)"
_VALID = f"{LIVE} AND owner_uid NOT IN (SELECT uid FROM accounts WHERE disabled = 1)"
_INVITE_MS = 7 * DAY_MS
_LINK_MS = 5 * 60_000
_CODE_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"  # none that look alike


def hash_of(secret: str) -> str:
    """The secrets are long and random, so a fast hash is enough."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def typable_code(groups: int) -> str:
    return "-".join("".join(secrets.choice(_CODE_LETTERS) for _ in range(5)) for _ in range(groups))


def create(tx: Tx, uid: int, wanted: CreateToken, is_login: bool = False, made_by: str | None = None) -> TokenResult:
    token_id, secret = new_id("token"), f"gsv_{wanted.kind}_{secrets.token_urlsafe(32)}"
    tx.run(
        "INSERT INTO tokens VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL, ?, ?, ?)",
        *(token_id, uid, wanted.kind, wanted.label, wanted.admin, wanted.allowed_device_id),
        *(tx.now, wanted.expires_at, hash_of(secret), is_login, made_by),
    )
    if wanted.expires_at is not None:
        set_timer(tx, EXPIRY_TIMER, token_id, wanted.expires_at)
    return TokenResult(secret, token_id, uid, wanted.expires_at)


def select(tx: Tx, condition: str, *parameters: object) -> list[TokenInfo]:
    rows = tx.all(
        "SELECT token_id, uid, tokens.kind, label, tokens.admin, allowed_device_id, created_at, expires_at, revoked_at"
        f" FROM tokens JOIN accounts USING (uid) WHERE {condition} ORDER BY created_at",
        *parameters,
    )
    return [
        TokenInfo(token_id, uid, kind, label, bool(admin), *rest) for token_id, uid, kind, label, admin, *rest in rows
    ]


def find_valid(tx: Tx, secret: str) -> TokenInfo | None:
    return next(iter(select(tx, f"secret_hash = ? AND {_VALID}", hash_of(secret.strip()), tx.now)), None)


def find_live(tx: Tx, secret: str) -> TokenInfo | None:
    """Also finds a token that waits for its person to be enabled."""
    return next(iter(select(tx, f"secret_hash = ? AND {LIVE}", hash_of(secret.strip()), tx.now)), None)


def is_valid(tx: Tx, token_id: str) -> bool:
    return bool(select(tx, f"token_id = ? AND {_VALID}", token_id, tx.now))


def revoke(tx: Tx, token_id: str) -> None:
    tx.run("UPDATE tokens SET revoked_at = ? WHERE token_id = ? AND revoked_at IS NULL", tx.now, token_id)
    end_connections(tx, token_id)


def set_maker(tx: Tx, token_id: str, made_by: str) -> None:
    tx.run("UPDATE tokens SET made_by = ? WHERE token_id = ?", made_by, token_id)


def revoke_made_by(tx: Tx, token_id: str, except_token_id: str | None) -> list[TokenInfo]:
    """Also revokes what those tokens made in turn. The exception lets a token retire the one that made it."""
    revoked, makers = [], [token_id]
    while makers:
        maker = makers.pop()
        tx.run("DELETE FROM sign_in_links WHERE made_by = ?", maker)
        for made in select(tx, "made_by = ? AND token_id != ?", maker, except_token_id or ""):
            makers.append(made.token_id)
            if select(tx, f"token_id = ? AND {LIVE}", made.token_id, tx.now):
                revoke(tx, made.token_id)
                revoked.append(made)
    return revoked


def end_logins(tx: Tx, uid: int, except_token_id: str | None) -> None:
    """Unused sign-in links go too, since each would become a login."""
    tx.run("DELETE FROM sign_in_links WHERE uid = ?", uid)
    for token in select(tx, f"uid = ? AND is_login = 1 AND {LIVE}", uid, tx.now):
        if token.token_id != except_token_id:
            revoke(tx, token.token_id)


def expire(tx: Tx, token_id: str) -> None:
    """Its hash goes, so that a clock that is set back cannot revive it."""
    tx.run("UPDATE tokens SET secret_hash = token_id WHERE token_id = ?", token_id)
    end_connections(tx, token_id)


def end_connections(tx: Tx, token_id: str) -> None:
    tx.emit(CredentialsEnded(token_id=token_id))


def prune(tx: Tx) -> None:
    """A token that made others stays as long as they do, since revocation follows the chain."""
    tx.run(
        "DELETE FROM tokens WHERE COALESCE(revoked_at, expires_at) < ?"
        " AND token_id NOT IN (SELECT made_by FROM tokens WHERE made_by IS NOT NULL)",
        days_ago(tx, 30),
    )


def create_invite(tx: Tx, uid: int) -> tuple[str, int]:
    """A new code replaces the account's last one."""
    code = typable_code(4)
    tx.run(
        "INSERT INTO invites VALUES (?, ?, ?)"
        " ON CONFLICT (uid) DO UPDATE SET code_hash = excluded.code_hash, expires_at = excluded.expires_at",
        *(uid, hash_of(code), tx.now + _INVITE_MS),
    )
    return code, tx.now + _INVITE_MS


def invited_uid(tx: Tx, code: str) -> int | None:
    sql = "SELECT uid FROM invites WHERE code_hash = ? AND expires_at > ?"
    uid: int | None = tx.value(sql, hash_of(code.strip().lower()), tx.now)
    return uid


def create_link(tx: Tx, uid: int, admin: bool, made_by: str | None) -> tuple[str, int]:
    code = secrets.token_urlsafe(24)
    tx.run("DELETE FROM sign_in_links WHERE expires_at <= ?", tx.now)
    tx.run("INSERT INTO sign_in_links VALUES (?, ?, ?, ?, ?)", hash_of(code), uid, admin, tx.now + _LINK_MS, made_by)
    return code, tx.now + _LINK_MS


def use_link(tx: Tx, code: str) -> tuple[int, bool, str | None] | None:
    """Returns whose link it was, whether it carried an administrator's power, and the token that made it."""
    sql = "DELETE FROM sign_in_links WHERE code_hash = ? AND expires_at > ? RETURNING uid, admin, made_by"
    row = tx.one(sql, hash_of(code.strip()), tx.now)
    return (row[0], bool(row[1]), row[2]) if row else None
