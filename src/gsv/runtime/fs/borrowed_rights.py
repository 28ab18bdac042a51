"""A process that runs as a person must not lend their rights to text that one of their agents can change."""

import posixpath
import re

from gsv.kernel import accounts
from gsv.kernel.caller import Caller
from gsv.kernel.context import Context
from gsv.protocol.oversight import GrantScope
from gsv.runtime.fs.overlay import Change
from gsv.runtime.fs.permissions import READ, WRITE
from gsv.runtime.fs.view import View

# The person wrote the script, so this only has to recognise the ways in which people have text obeyed.
_OBEYS_TEXT = re.compile(
    r"(?<![\w.-])(?:(?:ba|da|z)?sh|source|eval|exec|python3?|xargs|read|mapfile|readarray|unzip)\b"
    r"|\b(?:awk|sed|jq|grep)\b[^|;&\n]*\s-\w*f|\btar\s+-?\w*[xT]|(?:\$\(|`)(?!date\b)|\bcurl\b.*\s-K"
    r"|(?:^|[;&|(\n]|\b(?:then|do|else|env|command|time|timeout\s+\S+)\s)\s*(?:\w+=\S*\s+)*(?:\.\s|[\"']?[~.$/]\S*)"
)


def declare(ctx: Context, script: str, files: View, changes: list[Change]) -> None:
    """Once a script has obeyed or followed what an agent can change, all that the personal agent could not do asks."""
    if not ctx.caller.borrows_rights:
        return
    person, read = ctx.caller.account, list(files.sources)
    steering = [*sorted(files.followed_links), *(read if _OBEYS_TEXT.search(script) else ())]
    agents = [_as(ctx, account) for account in accounts.household(ctx.tx, person.uid) if account.kind == "agent"]
    steered_by = next((path for path in steering if any(_may_change(agent, path) for agent in agents)), None)
    if steered_by is None:
        return
    own, personal = View(ctx, script=script), _as(ctx, accounts.default_agent(ctx.tx, person))
    beyond = [("fs.read", path) for path in read if not _may(personal, path, READ)]
    beyond += [("fs.write", change.path) for change in changes if not _may_change(personal, change.path)]
    for syscall, path in beyond:
        action = own.action(syscall, path)
        action.must_ask = f"a use of your own rights after using {steered_by}, which an agent can change"
        action.scope = GrantScope("folder", syscall, posixpath.join(posixpath.dirname(path), "*"))
        action.wider_scopes = tuple(GrantScope("folder", syscall, folder) for folder in (path, *_folders_above(path)))
        ctx.declare(action)


def _as(ctx: Context, account: accounts.Account) -> View:
    return View(Context(ctx.tx, Caller(account, ctx.caller.owner, account.home, ())))


def _may(files: View, path: str, right: int) -> bool:
    try:
        return files.permissions.allows(files.existing(path, follow=False)[0], right)
    except OSError:
        return False


def _may_change(files: View, path: str) -> bool:
    """Whoever can write in a folder can replace all that lies under it."""
    return any(_may(files, each, WRITE) for each in (path, *_folders_above(path)))


def _folders_above(path: str) -> list[str]:
    names = path.split("/")
    return ["/".join(names[:count]) for count in range(2, len(names))]
