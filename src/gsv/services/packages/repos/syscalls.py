import posixpath
import re
from functools import partial

from gsv.base.tools.diff import MAX_DIFFED_BYTES
from gsv.base.tools.errors import file_errors
from gsv.kernel import accounts
from gsv.kernel.caller import Caller
from gsv.kernel.context import Context
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.transaction import Tx
from gsv.kernel.table import Finish, Table
from gsv.protocol import repos
from gsv.protocol.errors import Conflict, Forbidden, Invalid, LimitReached, TooLarge
from gsv.runtime.fs.commit import commit as store_files
from gsv.runtime.fs.live import tree as live
from gsv.runtime.fs.overlay import MAX_STAGED_BYTES
from gsv.runtime.fs.permissions import WRITE
from gsv.runtime.fs.workspace import Workspace
from gsv.services.packages.git import worker
from gsv.services.packages.git.shapes import Content, Entry, Made, Signature
from gsv.services.packages.repos import history, records
from gsv.services.packages.repos.worktree import Worktree, changes_between, content_of, git_mode

table = Table()

_NAME = re.compile(r"[a-z0-9_][a-z0-9_.-]{0,63}(?<!\.git)")
_MAX_REPOS = 1000
_DIFFED_BYTES_IN_ALL = 16 * MAX_DIFFED_BYTES
_Versions = dict[str, tuple[Content | None, Content | None]]


def _named(args: repos.Remove | repos.Status | repos.Commit | repos.Discard | repos.Log | repos.Clone) -> str:
    return args.repo


def _open(ctx: Context, typed: str) -> Worktree:
    return Worktree(ctx, records.find(ctx, typed))


@table.write()
def create(ctx: Context, args: repos.Create) -> repos.RepoInfo:
    tx, owner, files = ctx.tx, ctx.caller.owner, Workspace(ctx)
    with file_errors():
        files.mkdir(files.absolute(args.path), parents=True)
        place = files.directory(files.absolute(args.path))
        store_files(files)
    holder = place.node and accounts.find(tx, place.node.uid)
    is_own = holder and holder.owner_uid == owner.uid and place.path.count("/") > 1 and not live.is_live(place.path)
    if not is_own or not files.permissions.allows(place, WRITE):
        raise Forbidden(f"{place.path} is not a folder of yours that you can write in. Choose one that is.")
    name = args.name.strip().lower() or re.sub(r"[^a-z0-9_.]+", "-", posixpath.basename(place.path).lower()).strip("-.")
    if not _NAME.fullmatch(name):
        raise Invalid(
            f"{name!r} cannot be a repository's name. Give --name, of up to 64 letters, digits, -, _ and dots."
        )
    others = records.select(tx, "repos.owner_uid = ?", owner.uid)
    if same := next((repo for repo in others if repo.folder == place.path), None):
        raise Conflict(f"{place.path} is the repository {same.name} already.")
    if any(repo.name == name for repo in others):
        raise Conflict(f"There is a repository {name} already. Choose another --name.")
    if len(others) >= _MAX_REPOS:
        raise LimitReached(f"A person may have {_MAX_REPOS} repositories. Remove some first.")
    return records.insert(tx, owner.uid, name, place.path).info()


@table.read()
def list_repos(ctx: Context, args: repos.List) -> repos.ListResult:
    return repos.ListResult([repo.info() for repo in records.visible(ctx, records.select(ctx.tx, "TRUE"))])


@table.write(who="people", subject=_named, tags=frozenset({"destructive"}))
def remove(ctx: Context, args: repos.Remove) -> repos.RepoInfo:
    repo = records.find(ctx, args.repo)
    if not records.is_owner(ctx, repo):
        raise Forbidden(f"Only {repo.owner} can remove {repo.name}.")
    if repo.name.startswith(repos.PACKAGE_PREFIX):
        raise Invalid(f"{repo.name} is a package's source. Use `gsv pkg remove`.")
    records.delete(ctx.tx, repo)
    return repo.info()


@table.write(who="people", subject=lambda args: f"{args.repo} {'with' if args.shared else 'not with'} {args.account}")
def share(ctx: Context, args: repos.Share) -> repos.SharesResult:
    repo, person = records.find(ctx, args.repo), accounts.find(ctx.tx, args.account)
    if not records.is_owner(ctx, repo):
        raise Forbidden(f"Only {repo.owner} can share {repo.name}.")
    if person is None or person.kind != "human" or person.uid == repo.owner_uid:
        raise Invalid(f"{args.account[:100]!r} is not another person. A share covers that person's agents too.")
    return repos.SharesResult(records.set_shared(ctx.tx, repo, person.uid, args.shared))


@table.read(subject=_named)
def status(ctx: Context, args: repos.Status) -> repos.StatusResult:
    tree = _open(ctx, args.repo)
    return repos.StatusResult(tree.repo.head, tree.changes)


@table.task(subject=_named)
async def commit(kernel: Kernel, caller: Caller, args: repos.Commit) -> Finish:
    if not args.message.strip() or "\0" in args.message:
        raise Invalid("A commit needs a message, in plain text. Say what changed.")

    def read(tx: Tx) -> tuple[Worktree, dict[str, Content]]:
        tree = _open(Context(tx, caller), args.repo)
        tree.require_writable()
        changed = {change.path: tree.current[change.path] for change in tree.changes if change.kind != "deleted"}
        _check_size(sum(node.size for node in changed.values()))
        return tree, {path: content_of(tx, path, node) for path, node in changed.items()}

    tree, changed = await kernel.db.read(read)
    if not tree.changes:
        return lambda ctx: repos.StatusResult(tree.repo.head, [])
    kept = {
        path: Entry(git_mode(node), tree.committed[path].sha)
        for path, node in tree.current.items()
        if path not in changed
    }
    signed = Signature(caller.account.username, kernel.clock.now_ms(), args.message.strip())
    made: Made = await worker.run("commits:commit", kept, changed, tree.repo.head, signed)

    def finish(ctx: Context) -> repos.StatusResult:
        records.advance(ctx.tx, tree.repo, made, tree.current_with_folders())
        return repos.StatusResult(made.commit, tree.changes)

    return finish


def _check_size(size: int) -> None:
    if size > MAX_STAGED_BYTES:
        raise TooLarge(
            f"The changed files hold over {MAX_STAGED_BYTES // 2**20} MiB, the limit for one step."
            " Name some in .gitignore, and take them in later."
        )


@table.write(subject=_named, tags=frozenset({"destructive"}))
def discard(ctx: Context, args: repos.Discard) -> repos.StatusResult:
    tree = _open(ctx, args.repo)
    if tree.repo.head is None:
        raise Conflict(f"{tree.repo.name} has no commit to go back to. Make one with `repo commit`.")
    restored = {change.path: tree.committed.get(change.path) for change in tree.changes}
    _check_size(sum(it.node.size for it in restored.values() if it))
    tree.check_out(
        {
            path: Content(git_mode(it.node), history.content(ctx.tx, tree.repo, it.sha)) if it else None
            for path, it in restored.items()
        }
    )
    return repos.StatusResult(tree.repo.head, tree.changes)


@table.read(subject=_named)
def log(ctx: Context, args: repos.Log) -> repos.LogResult:
    return repos.LogResult(history.log(ctx.tx, _open(ctx, args.repo).repo, args.limit))


@table.read(subject=_named)
def clone(ctx: Context, args: repos.Clone) -> repos.RepoInfo:
    return _open(ctx, args.repo).repo.info()


@table.task(changes=False, subject=lambda args: args.repo)
async def diff(kernel: Kernel, caller: Caller, args: repos.Diff) -> Finish:
    changes, versions = await kernel.db.read(partial(_compare, caller=caller, args=args))
    patch = await worker.run("commits:patch", versions) if versions else ""
    unshown = [change.path for change in changes if change.path not in versions]
    notes = "".join(f"Not shown, being binary or too much: {path} differs\n" for path in unshown)
    return lambda ctx: repos.DiffResult(changes, patch + notes)


def _compare(tx: Tx, caller: Caller, args: repos.Diff) -> tuple[list[repos.Change], _Versions]:
    tree = _open(Context(tx, caller), args.repo)
    repo = tree.repo
    old = history.entries(tx, repo, history.resolve(tx, repo, args.old))
    if args.new is None:
        edited = {change.path for change in tree.changes}
        new = {
            path: Entry(git_mode(node), "" if path in edited else tree.committed[path].sha)
            for path, node in tree.current.items()
        }
    else:
        new = history.entries(tx, repo, history.resolve(tx, repo, args.new))

    def read(side: dict[str, Entry], path: str) -> Content | None:
        if not (entry := side.get(path)):
            return None
        if not entry.sha:
            return content_of(tx, path, tree.current[path])
        return Content(entry.mode, history.content(tx, repo, entry.sha))

    changes, versions, room = [], {}, _DIFFED_BYTES_IN_ALL
    for change in changes_between(old, new):
        before, after = read(old, change.path), read(new, change.path)
        if before == after:
            continue
        changes.append(change)
        sides = [side.data for side in (before, after) if side]
        if room > 0 and not any(len(data) > MAX_DIFFED_BYTES or b"\0" in data for data in sides):
            versions[change.path] = before, after
            room -= sum(map(len, sides))
    return changes, versions
