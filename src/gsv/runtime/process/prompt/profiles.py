"""A profile is a kind of process: some context, and perhaps a policy that tightens the account's."""

import posixpath
import re

from msgspec import Struct

from gsv.base.tools import text
from gsv.kernel.accounts import Account
from gsv.kernel.approval.policy import Policy
from gsv.kernel.config.keys import DEFAULTS
from gsv.kernel.store.transaction import Tx
from gsv.protocol.catalog import nearest
from gsv.protocol.errors import Invalid, NotFound
from gsv.runtime.fs import blobs, homes, nodes
from gsv.runtime.fs.nodes import Node

SHIPPED = {
    folder.name: {file.name: file.read_text("utf-8") for file in sorted(folder.glob("context.d/*.md"))}
    for folder in (DEFAULTS / "profiles").iterdir()
}


class Profile(Struct, frozen=True):
    name: str
    folder: str | None  # the person's own, whose context, if it has any, replaces the shipped one
    context: dict[str, Node]
    policy: Policy | None


def load(tx: Tx, name: str, account: Account, owner: Account) -> Profile:
    both_homes = (account.home, owner.home)
    roots = list(dict.fromkeys(f"{each.home}/profiles.d" for each in (owner, account)))
    candidates = [f"{root}/{name}" for root in roots] if re.fullmatch(r"\w[\w.-]*", name) else []
    found = nodes.fetch(tx, roots + candidates)
    if link := next((path for path, node in found.items() if node.kind == "link"), None):
        raise Invalid(f"{link} is a link, and a profile's policy is never read through one. Copy the folder there.")
    folder = next((path for path in candidates if path in found and found[path].kind == "dir"), None)
    if folder:
        return Profile(name, folder, homes.markdown_in(tx, f"{folder}/context.d"), _policy(tx, folder, both_homes))
    if name in SHIPPED:
        return Profile(name, None, {}, None)
    known = sorted({*SHIPPED, *(posixpath.basename(path) for root in roots for path in nodes.children(tx, root))})
    raise NotFound(
        f"There is no profile {name[:100]!r}.{nearest(name, known)} Use one of {', '.join(known)},"
        f" or create {roots[0]}/NAME/context.d/00-role.md."
    )


def _policy(tx: Tx, folder: str, both_homes: tuple[str, str]) -> Policy | None:
    tools = nodes.fetch(tx, [f"{folder}/tools"])
    if any(node.kind == "link" for node in tools.values()):
        return Policy(f"{folder}/tools", "a link", both_homes)  # unreadable, so it refuses
    for path, node in nodes.children(tx, f"{folder}/tools").items():
        if posixpath.basename(path).lower() in ("approval", "approval.json"):
            data = blobs.read(tx, node.ref) if node.kind == "file" else None
            return Policy(path, text.readable(data or b""), both_homes)
    return None
