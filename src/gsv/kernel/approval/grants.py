"""Standing grants: narrow things that an account may do without asking."""

import posixpath

import msgspec

from gsv.kernel.approval.actions import Action
from gsv.kernel.caller import Caller
from gsv.kernel.store.columns import dump, load, new_id
from gsv.kernel.store.transaction import Tx
from gsv.protocol.catalog import covers
from gsv.protocol.fs import NATIVE_TARGET, is_within
from gsv.protocol.oversight import Grant, GrantScope

GRANTED_ALONE = frozenset({"hidden-path", "likely-secret"})
"""On a device, remembering such a file does not cover its neighbours, nor does remembering a neighbour cover it."""


def narrowest_scope(action: Action) -> GrantScope | None:
    """Returns what remembering an approval of this action grants."""
    if action.scope or action.must_ask or not action.remembered:
        return action.scope
    folder = posixpath.join(posixpath.dirname(action.path), "*") if action.path else ""
    if action.script is not None:
        return GrantScope("command", action.syscall, action.script, folder)
    if folder:
        return GrantScope("folder", _as_write(action.syscall), folder, target=action.target)
    return GrantScope("command", action.syscall, msgspec.json.encode(action.args, order="sorted").decode())


def allows(scope: GrantScope, action: Action) -> bool:
    if action.target != scope.target or not covers(scope.syscall, _as_write(action.syscall)):
        return False
    if scope == narrowest_scope(action) or scope in action.wider_scopes:
        return True
    if action.must_ask:
        return False
    if scope.kind == "folder":
        if "likely-secret" in action.tags:
            return scope.value == action.path
        stands_alone = action.target != NATIVE_TARGET and not GRANTED_ALONE.isdisjoint(action.tags)
        return _holds(scope.value, action.path) and not (stands_alone and scope.value.endswith("/*"))
    usual = narrowest_scope(action)
    return (
        scope.kind == "command"
        and not scope.folder
        and usual is not None
        and usual.kind == "command"
        and scope.value == usual.value
    )


def include(given: list[GrantScope], wanted: GrantScope) -> bool:
    """Says whether the given grants allow all that the wanted one would."""
    return any(scope == wanted or (scope.target == wanted.target and _is_wider(scope, wanted)) for scope in given)


def _is_wider(scope: GrantScope, wanted: GrantScope) -> bool:
    site = wanted.value.partition("/")[0]
    match scope.kind, wanted.kind:
        case "web", "read":
            return True
        case "send", "read":
            return scope.value == site
        case "host", "read" | "send":
            return scope.value.removeprefix("www.") == site.rpartition(":")[0] or scope.value == site
        case "mcp", "mcp":
            return scope.value == f"{site}/*"
        case "mail", "mail":
            return scope.value.startswith("@") and wanted.value.endswith(scope.value)
        case "folder", "folder":
            return scope.syscall == wanted.syscall and is_within(wanted.value, scope.value)
    return False


def as_typed(scope: GrantScope) -> str:
    """Returns the value of `sched --allow` that gives it."""
    kind = scope.syscall if scope.kind == "folder" else scope.kind
    kind += "" if scope.target == NATIVE_TARGET else f"@{scope.target}"
    return f"{kind}:{scope.value}" if scope.value else kind


def _as_write(syscall: str) -> str:
    return "fs.write" if syscall == "fs.edit" else syscall


def _holds(folder: str, path: str | None) -> bool:
    """`/a/*` is what lies directly in /a, and `/a` is everything under it."""
    if path is None:
        return False
    above, name = posixpath.split(folder)
    return posixpath.dirname(path) == above if name == "*" else is_within(path, folder)


def _select(tx: Tx, condition: str, *parameters: object) -> list[Grant]:
    rows = tx.all(
        "SELECT grant_id, username, scope, pid, conversation_id, created_at, expires_at"
        f" FROM grants JOIN accounts USING (uid) WHERE {condition} AND COALESCE(expires_at > ?, TRUE)"
        " ORDER BY created_at",
        *parameters,
        tx.now,
    )
    return [Grant(grant_id, name, load(scope, GrantScope), *rest) for grant_id, name, scope, *rest in rows]


def in_force(tx: Tx, caller: Caller) -> list[Grant]:
    """What a person allowed in a conversation does not serve a hook or a schedule that speaks there."""
    acting = caller.process
    is_attended = acting and acting.interactive and not acting.schedule_id
    here = (acting.pid, acting.conversation_id) if acting and is_attended else (None, None)
    condition = "uid = ? AND (pid IS NULL OR (pid = ? AND conversation_id = ?) OR pid = ?)"
    return _select(tx, condition, caller.account.uid, *here, acting and acting.schedule_id)


def of_schedule(tx: Tx, schedule_id: str) -> list[Grant]:
    return _select(tx, "pid = ?", schedule_id)


def of_owner(tx: Tx, owner_uid: int) -> list[Grant]:
    return _select(tx, "owner_uid = ?", owner_uid)


def add(tx: Tx, uid: int, scope: GrantScope, place: tuple[str, str | None] | None, for_ms: int | None) -> Grant:
    """`place` limits it to a pid and a conversation, or to a schedule's id."""
    grant_id = new_id("grant")
    row = (grant_id, uid, dump(scope), *(place or (None, None)), tx.now, for_ms and tx.now + for_ms)
    tx.run("INSERT INTO grants VALUES (?, ?, ?, ?, ?, ?, ?)", *row)
    return _select(tx, "grant_id = ?", grant_id)[0]


def revoke(tx: Tx, grant_id: str) -> None:
    tx.run("DELETE FROM grants WHERE grant_id = ?", grant_id)


def end_with_conversation(tx: Tx, pid: str, conversation_id: str) -> None:
    tx.run("DELETE FROM grants WHERE pid = ? AND conversation_id = ?", pid, conversation_id)


def end_with_schedule(tx: Tx, schedule_id: str) -> None:
    tx.run("DELETE FROM grants WHERE pid = ?", schedule_id)


def forget_target(tx: Tx, target: str) -> None:
    for grant in _select(tx, "TRUE"):
        if grant.scope.target == target:
            revoke(tx, grant.grant_id)


def prune(tx: Tx) -> None:
    tx.run("DELETE FROM grants WHERE expires_at <= ?", tx.now)
