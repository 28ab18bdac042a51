"""The folders that the kernel itself lays out, and reads without acting for anyone."""

import posixpath

from gsv.kernel.accounts import ROOT_UID, Account
from gsv.kernel.store.columns import new_id
from gsv.kernel.store.transaction import Tx
from gsv.protocol.errors import Conflict
from gsv.runtime.fs import blobs, nodes, versions
from gsv.runtime.fs.nodes import NOBODY_UID, Node
from gsv.runtime.fs.permissions import APPROVED, PACKAGES, SOURCES
from gsv.runtime.fs.resolver import package_sources, private_tmp
from gsv.runtime.fs.workspace import KNOWLEDGE, inherited_mode

_TOP_FOLDERS = ("/", "/dev", "/etc", "/home", "/proc", "/sys", "/tmp", "/var", "/var/tmp")
_PACKAGE_FOLDERS = ("/src", PACKAGES, SOURCES, "/var/lib", APPROVED)
_REMOVED = "removed-accounts"


def _folder(tx: Tx, uid: int, mode: int) -> Node:
    return Node("dir", 0, mode, uid, uid, tx.now)


def approved_packages(owner_uid: int) -> str:
    return f"{APPROVED}/{owner_uid}"


def create_top_folders(tx: Tx) -> None:
    nodes.put(tx, dict.fromkeys(_TOP_FOLDERS + _PACKAGE_FOLDERS, _folder(tx, ROOT_UID, 0o755)))


def create_home(tx: Tx, account: Account, context: dict[str, str]) -> None:
    """A person's group is their agents: they read the home, and write in `knowledge` and /tmp."""
    _vacate(tx, account.home)
    home = _folder(tx, account.uid, 0o750 if account.kind == "human" else 0o700)
    made = {account.home: home, f"{account.home}/context.d": home}
    if account.kind == "human":
        made |= dict.fromkeys(
            (f"{account.home}/{KNOWLEDGE}", private_tmp(account.uid)), _folder(tx, account.uid, 0o770)
        )
        kept = Node("dir", 0, 0o750, NOBODY_UID, account.uid, tx.now)
        made |= dict.fromkeys((package_sources(account.uid), approved_packages(account.uid)), kept)
    for name, text in context.items():
        blobs.store(tx, [data := blobs.Content.of(text.encode())])
        ref = data.ref()
        mode = inherited_mode(home, "file")
        made[f"{account.home}/context.d/{name}"] = Node("file", len(data), mode, account.uid, account.uid, tx.now, ref)
    nodes.put(tx, made)


def move_home(tx: Tx, old: str, new: str) -> None:
    """A link stays behind, since histories and notes mention the old path."""
    _vacate(tx, new)
    nodes.move_tree(tx, old, new)
    versions.move_under(tx, old, new)
    nodes.put(tx, {old: Node("link", len(new), 0o777, ROOT_UID, ROOT_UID, tx.now, new)})


def retire_home(tx: Tx, account: Account, heir: Account | None) -> str | None:
    """Moves the home into the heir's and returns the folder that now holds it, or with no heir deletes it."""
    sources = package_sources(account.uid)
    if nodes.children(tx, sources, 1):  # they may hold the person's own work
        nodes.move_tree(tx, sources, f"{account.home}/{new_id('packages')}")
    for kept in (private_tmp(account.uid), sources, approved_packages(account.uid)):
        nodes.delete_tree(tx, kept)
    if heir is None:
        nodes.delete_tree(tx, account.home)
        return None
    folder = f"{heir.home}/{_REMOVED}"
    destination = f"{folder}/{account.username}-{account.uid}"
    found = nodes.fetch(tx, [folder, destination])
    if destination in found or (folder in found and found[folder].kind != "dir"):
        raise Conflict(f"The files of {account.username} would go to {destination}, which is in the way. Move it.")
    if folder not in found:
        nodes.put(tx, {folder: _folder(tx, heir.uid, 0o700)})
    tx.run("DELETE FROM shares WHERE substr(path || '/', 1, ?) = ?", len(account.home) + 1, account.home + "/")
    nodes.move_tree(tx, account.home, destination)
    nodes.give_tree(tx, destination, heir.uid)
    return folder


def markdown_in(tx: Tx, folder: str) -> dict[str, Node]:
    found = {posixpath.basename(path): node for path, node in nodes.children(tx, folder).items()}
    return {name: node for name, node in found.items() if is_markdown(name, node)}


def is_markdown(name: str, node: Node) -> bool:
    """Hidden files are not, since macOS and editors leave their own beside each file, such as `._me.md`."""
    return name.lower().endswith(".md") and not name.startswith(".") and node.kind != "dir"


def _vacate(tx: Tx, path: str) -> None:
    node = nodes.fetch(tx, [path]).get(path)
    if node and node.kind != "link":
        raise Conflict(f"{path} exists already. Choose another name.")
    nodes.delete(tx, [path])
