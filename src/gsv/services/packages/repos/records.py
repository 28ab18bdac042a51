"""The stored repository, and who may find it."""

from msgspec import Struct

from gsv.kernel.context import Context
from gsv.kernel.limits import storage
from gsv.kernel.store.columns import dump, load, new_id
from gsv.kernel.store.transaction import Tx, marks
from gsv.protocol.errors import Conflict, Forbidden, NotFound
from gsv.protocol.fs import is_within
from gsv.protocol.remedies import Remedy
from gsv.protocol.repos import RepoInfo
from gsv.runtime.fs.nodes import Node
from gsv.runtime.fs.permissions import READ, Place
from gsv.runtime.fs.view import View
from gsv.services.packages.git.shapes import Made


class Tracked(Struct, array_like=True):
    node: Node  # as it was when last committed
    sha: str = ""  # empty for a folder, and for what the newest commit no longer has


Index = dict[str, Tracked]
"""By path within the folder: all that was ever committed, since whoever reads the history must be allowed all of it."""


class Repo(Struct, frozen=True):
    id: str
    owner_uid: int
    owner: str
    name: str
    folder: str
    head: str | None

    def info(self) -> RepoInfo:
        return RepoInfo(self.name, self.owner, self.folder, self.head, f"/git/{self.owner}/{self.name}.git")


def select(tx: Tx, condition: str, *parameters: object) -> list[Repo]:
    rows = tx.all(
        "SELECT id, repos.owner_uid, username, name, folder, head FROM repos JOIN accounts ON uid = repos.owner_uid"
        f" WHERE {condition} ORDER BY username, name",
        *parameters,
    )
    return [Repo(*row) for row in rows]


def insert(tx: Tx, owner_uid: int, name: str, folder: str) -> Repo:
    tx.run("INSERT INTO repos VALUES (?, ?, ?, ?, NULL, '{}')", repo_id := new_id("repo"), owner_uid, name, folder)
    return select(tx, "id = ?", repo_id)[0]


def delete(tx: Tx, repo: Repo) -> None:
    size = tx.value("SELECT COALESCE(SUM(LENGTH(data)), 0) FROM git_objects WHERE repo_id = ?", repo.id)
    storage.count(tx, repo.owner_uid, "repos", -size)
    tx.run("DELETE FROM repos WHERE id = ?", repo.id)


def index_of(tx: Tx, repo: Repo) -> Index:
    return load(tx.value("SELECT tracked FROM repos WHERE id = ?", repo.id), Index)


def require_unmoved(tx: Tx, repo: Repo) -> None:
    if [each.head for each in select(tx, "id = ?", repo.id)] != [repo.head]:
        raise Conflict(f"{repo.name} got another commit meanwhile, so nothing was changed. Try again.")


def advance(tx: Tx, repo: Repo, made: Made, committed: dict[str, Node]) -> None:
    """`committed` has the node of each of the commit's files and folders."""
    require_unmoved(tx, repo)
    index = {path: Tracked(tracked.node) for path, tracked in index_of(tx, repo).items()}
    for path, node in committed.items():
        index[path] = Tracked(node, made.entries[path].sha if path in made.entries else "")
    _store_objects(tx, repo, made.objects)
    tx.run("UPDATE repos SET head = ?, tracked = ? WHERE id = ?", made.commit, dump(index), repo.id)


def _store_objects(tx: Tx, repo: Repo, objects: dict[str, bytes]) -> None:
    new, shas = dict(objects), list(objects)
    for start in range(0, len(shas), 500):
        some = shas[start : start + 500]
        for sha in tx.column(
            f"SELECT sha FROM git_objects WHERE repo_id = ? AND sha IN ({marks(some)})", repo.id, *some
        ):
            del new[sha]
    storage.require_room(tx, repo.owner_uid, size := sum(map(len, new.values())))
    storage.count(tx, repo.owner_uid, "repos", size)
    tx.run_many("INSERT INTO git_objects VALUES (?, ?, ?)", ((repo.id, sha, data) for sha, data in new.items()))


def folder_of(files: View, repo: Repo) -> Place | None:
    """Returns None if the folder is gone or closed to the caller. Another person's counts only while they own it."""
    try:
        place = files.directory(repo.folder)
    except OSError:
        return None
    mounts = files.ctx.caller.mounts
    if mounts is not None and not any(is_within(place.path, mount.path) for mount in mounts):
        return None
    assert place.node is not None
    holder = files.ctx.tx.value("SELECT owner_uid FROM accounts WHERE uid = ?", place.node.uid)
    return place if holder == repo.owner_uid and files.permissions.allows(place, READ) else None


def is_owner(ctx: Context, repo: Repo) -> bool:
    return ctx.caller.is_root or (ctx.caller.is_person and ctx.caller.owner.uid == repo.owner_uid)


def require_shared(ctx: Context, repo: Repo) -> None:
    """Whoever shares a folder means what is in it, and not what they have taken out."""
    person = ctx.caller.owner
    sql = "SELECT 1 FROM repo_shares WHERE repo_id = ? AND uid = ?"
    if person.uid != repo.owner_uid and not ctx.tx.value(sql, repo.id, person.uid):
        raise Forbidden(
            f"The folder of {repo.name} is shared with you, but not its history."
            f" {repo.owner} can run `gsv repo share {repo.name} --with {person.username}`."
        )


def set_shared(tx: Tx, repo: Repo, uid: int, shared: bool) -> list[str]:
    """Returns the names of all who now have the history."""
    if shared:
        tx.run("INSERT INTO repo_shares VALUES (?, ?) ON CONFLICT DO NOTHING", repo.id, uid)
    else:
        tx.run("DELETE FROM repo_shares WHERE repo_id = ? AND uid = ?", repo.id, uid)
    sql = "SELECT username FROM repo_shares JOIN accounts USING (uid) WHERE repo_id = ? ORDER BY username"
    return tx.column(sql, repo.id)


def visible(ctx: Context, repos: list[Repo]) -> list[Repo]:
    files = View(ctx)
    return [repo for repo in repos if is_owner(ctx, repo) or folder_of(files, repo)]


def find(ctx: Context, typed: str) -> Repo:
    """Finds a repository by name, by OWNER/NAME, or by a path in its folder."""
    tx, text = ctx.tx, typed.strip()
    if text.startswith(("/", "~")):
        found = _holding(ctx, text)
    else:
        owner, _, name = text.lower().partition("/")
        found = select(tx, "repos.owner_uid = ? AND name = ?", ctx.caller.owner.uid, text.lower())
        found = found or select(tx, "username = ? AND name = ?", owner, name)
    if found := visible(ctx, found):
        return found[0]
    raise NotFound(
        f"There is no repository {typed[:200]!r}.",
        remedy=Remedy("See `repo list`, or make one with `repo create FOLDER`."),
    )


def _holding(ctx: Context, typed: str) -> list[Repo]:
    """Returns the repositories that hold the path, innermost first."""
    files = View(ctx)
    try:
        path = files.locate(files.absolute(typed)).path
    except OSError:
        return []
    found = select(ctx.tx, "substr(?, 1, length(folder) + 1) = folder || '/'", f"{path}/")
    return sorted(found, key=lambda repo: -len(repo.folder))
