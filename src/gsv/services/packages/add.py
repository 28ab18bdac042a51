"""pkg.add: a package's files become a commit, and its source folder."""

from functools import partial

from msgspec.structs import replace

from gsv.base.tools.hashing import hash_of
from gsv.kernel.caller import Caller
from gsv.kernel.context import Context
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.transaction import Tx
from gsv.kernel.table import Finish, Table
from gsv.protocol import packages
from gsv.protocol.errors import Conflict, Forbidden, LimitReached
from gsv.protocol.remedies import Remedy, see
from gsv.protocol.repos import PACKAGE_PREFIX
from gsv.runtime.fs import nodes
from gsv.runtime.fs.nodes import Node
from gsv.runtime.fs.resolver import package_sources
from gsv.services.packages import manifest, origins, records
from gsv.services.packages.git import worker
from gsv.services.packages.git.shapes import Made, Signature
from gsv.services.packages.origins import GatheredFiles
from gsv.services.packages.records import Package, State
from gsv.services.packages.repos import records as repos
from gsv.services.packages.repos.worktree import Worktree, folders_above, git_mode, nodes_in

table = Table()

_MAX_PACKAGES = 200


def clean_source(ctx: Context, package: Package) -> Worktree:
    """What a person or a review reads in the source must be what the commit holds."""
    tree = Worktree(ctx, package.repo)
    if tree.changes:
        raise Conflict(
            f"The source of {package.name} has changes that are not committed, as in {tree.changes[0].path}.",
            remedy=Remedy(
                f"See `pkg source diff {package.name}`, and then use `pkg source commit` or `pkg source discard`.",
                place="packages",
            ),
        )
    return tree


@table.task(subject=origins.label)
async def add(kernel: Kernel, caller: Caller, args: packages.Add) -> Finish:
    if caller.mounts is not None:
        raise Forbidden("A process that is limited by mounts cannot add a package.")
    gathered = await origins.gather(kernel, caller, args)
    declared = gathered.files.get(packages.MANIFEST)
    name = await kernel.db.read(lambda tx: manifest.parse(declared.data if declared else None).name)
    old, is_same = await kernel.db.read(partial(_replaced, caller=caller, name=name, args=args, gathered=gathered))
    head, made = old.repo.head if old else None, gathered.upstream
    if old and is_same:
        return lambda ctx: _noted(ctx, records.find(ctx, name), gathered, head)
    if made is None or (head and head not in made.objects):
        signed = Signature(caller.account.username, kernel.clock.now_ms(), f"Add {name} from {gathered.origin}")
        made = await worker.run("commits:commit", {}, gathered.files, head, signed)
    assert made is not None
    return partial(_store, name=name, old=old, gathered=gathered, made=made)


def _replaced(
    tx: Tx, caller: Caller, name: str, args: packages.Add, gathered: GatheredFiles
) -> tuple[Package | None, bool]:
    """Returns the package of that name, and whether it has these very files."""
    if (old := records.named(tx, caller.owner.uid, name)) is None:
        return None, False
    if not args.update:
        raise Conflict(
            f"You have a package {name} already.",
            remedy=Remedy("Add --update to make this its next commit.", "Update it", option="update"),
        )
    has = {path: (git_mode(it), it.ref) for path, it in clean_source(Context(tx, caller), old).current.items()}
    return old, has == {path: (it.mode, hash_of(it.data)) for path, it in gathered.files.items()}


def _store(ctx: Context, name: str, old: Package | None, gathered: GatheredFiles, made: Made) -> packages.PackageInfo:
    package = records.find(ctx, name) if old else _create(ctx, name, gathered.origin)
    repo = old.repo if old else package.repo
    tree = clean_source(ctx, package)
    tree.check_out(dict.fromkeys(tree.committed) | gathered.files)
    present = nodes_in(ctx.tx, repo.folder)
    repos.advance(ctx.tx, repo, made, {path: present[path] for path in (*made.entries, *folders_above(made.entries))})
    return _noted(ctx, package, gathered, made.commit)


def _noted(ctx: Context, package: Package, gathered: GatheredFiles, commit: str | None) -> packages.PackageInfo:
    state = package.state
    state = replace(
        state,
        origin=gathered.origin,
        added=commit if state.added == package.repo.head else None,
        shown=commit if ctx.caller.is_person else state.shown,
    )
    return records.describe(ctx.tx, records.save(ctx.tx, package.repo, state))


def _create(ctx: Context, name: str, origin: str) -> Package:
    tx, uid = ctx.tx, ctx.caller.owner.uid
    folder = f"{package_sources(uid)}/{name}"
    if records.named(tx, uid, name):
        raise Conflict(f"A package {name} was added meanwhile.", remedy=see("pkg list", "packages"))
    if len(nodes.children(tx, package_sources(uid))) >= _MAX_PACKAGES:
        raise LimitReached(f"A person may have {_MAX_PACKAGES} packages. Remove some first.")
    nodes.put(tx, {folder: Node("dir", 0, 0o770, uid, uid, tx.now)})
    return records.save(tx, repos.insert(tx, uid, PACKAGE_PREFIX + name, folder), State(origin, None))
