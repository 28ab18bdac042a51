"""The stored package, and who may see it."""

from msgspec import Struct

from gsv.kernel import accounts
from gsv.kernel.accounts import Account
from gsv.kernel.context import Context
from gsv.kernel.store.columns import dump, load
from gsv.kernel.store.transaction import Tx
from gsv.protocol.catalog import nearest
from gsv.protocol.errors import Invalid, NotFound
from gsv.protocol.packages import MANIFEST, Manifest, PackageInfo
from gsv.protocol.remedies import see
from gsv.protocol.repos import PACKAGE_PREFIX
from gsv.protocol.sched import Expression
from gsv.runtime.fs.homes import approved_packages
from gsv.runtime.fs.permissions import PACKAGES
from gsv.services.packages import manifest as manifests
from gsv.services.packages.repos import history
from gsv.services.packages.repos import records as repos
from gsv.services.packages.repos.records import Index, Repo


class Approval(Struct, frozen=True):
    commit: str
    manifest: Manifest


class Timing(Struct, frozen=True):
    """What the person made of one of its schedules. It outlasts disabling and updating."""

    expression: Expression | None
    enabled: bool


class State(Struct, frozen=True):
    origin: str
    added: str | None  # the commit that came from there, unless the source has commits that were made here
    shown: str | None = None  # the commit whose terms the person last got from `pkg add` or `pkg review`
    approval: Approval | None = None
    enabled: bool = False
    schedule_ids: dict[str, str] = {}
    grant_ids: list[str] = []
    timings: dict[str, Timing] = {}


class Package(Struct, frozen=True):
    repo: Repo
    state: State

    @property
    def name(self) -> str:
        return self.repo.name.removeprefix(PACKAGE_PREFIX)

    @property
    def approved_folder(self) -> str:
        return f"{approved_packages(self.repo.owner_uid)}/{self.name}"

    @property
    def running(self) -> Manifest | None:
        return self.state.approval.manifest if self.state.approval and self.state.enabled else None


def _with_state(tx: Tx, repo: Repo) -> Package:
    return Package(repo, load(tx.value("SELECT package FROM packages WHERE repo_id = ?", repo.id), State))


def _repos_of(tx: Tx, owner_uid: int) -> list[Repo]:
    return repos.select(tx, "repos.owner_uid = ? AND id IN (SELECT repo_id FROM packages)", owner_uid)


def of_owner(tx: Tx, owner_uid: int) -> list[Package]:
    return [_with_state(tx, repo) for repo in _repos_of(tx, owner_uid)]


def named(tx: Tx, owner_uid: int, name: str) -> Package | None:
    found = repos.select(tx, "repos.owner_uid = ? AND name = ?", owner_uid, PACKAGE_PREFIX + name)
    return _with_state(tx, found[0]) if found else None


def of_account(tx: Tx, uid: int) -> Package | None:
    found = repos.select(tx, "id = (SELECT repo_id FROM package_accounts WHERE package_accounts.uid = ?)", uid)
    return _with_state(tx, found[0]) if found else None


def visible(ctx: Context) -> list[Package]:
    """A process that is limited by mounts sees those whose source it has."""
    return [_with_state(ctx.tx, repo) for repo in repos.visible(ctx, _repos_of(ctx.tx, ctx.caller.owner.uid))]


def find(ctx: Context, name: str) -> Package:
    package = named(ctx.tx, ctx.caller.owner.uid, name.strip().lower())
    if package and repos.visible(ctx, [package.repo]):
        return package
    raise NotFound(
        f"There is no package {name!r}.{nearest(name, [it.name for it in visible(ctx)])}",
        remedy=see("pkg list", "packages"),
    )


def save(tx: Tx, repo: Repo, state: State) -> Package:
    sql = "INSERT INTO packages VALUES (?, ?) ON CONFLICT (repo_id) DO UPDATE SET package = excluded.package"
    tx.run(sql, repo.id, dump(state))
    return Package(repos.select(tx, "id = ?", repo.id)[0], state)


def accounts_of(tx: Tx, package: Package) -> dict[str, Account]:
    """Maps each agent's name to its account. The package's own account has the empty name."""
    rows = tx.all("SELECT agent, uid FROM package_accounts WHERE repo_id = ?", package.repo.id)
    return {agent: accounts.get(tx, uid) for agent, uid in rows}


def newest_manifest(tx: Tx, package: Package, index: Index) -> Manifest:
    sha = index[MANIFEST].sha if MANIFEST in index else ""
    manifest = manifests.parse(history.content(tx, package.repo, sha) if sha else None)
    if manifest.name != package.name:
        raise Invalid(f"{MANIFEST} now names {manifest.name}. Change it back, or add it as a new package.")
    return manifest


def describe(tx: Tx, package: Package) -> PackageInfo:
    state, index = package.state, repos.index_of(tx, package.repo)
    try:
        manifest, fault = newest_manifest(tx, package, index), None
    except Invalid as error:
        manifest, fault = None, error.message
    skills = {path.split("/")[1] for path, it in index.items() if it.sha and path.startswith("skills.d/")}
    needing = tx.all(
        "SELECT id, name FROM schedules WHERE owner_uid = ? AND author_pid IS NULL AND finished_at IS NULL"
        " AND uid IN (SELECT uid FROM package_accounts WHERE repo_id = ?) ORDER BY name",
        package.repo.owner_uid,
        package.repo.id,
    )
    return PackageInfo(
        name=package.name,
        state="enabled" if state.enabled else "disabled" if state.approval else "unapproved",
        origin=state.origin,
        source=f"{PACKAGES}/{package.name}",
        commit=str(package.repo.head),
        approved_commit=state.approval.commit if state.approval else None,
        manifest=manifest,
        fault=fault,
        skills=sorted(name.removesuffix(".md") for name in skills),
        approved_manifest=state.approval.manifest if state.approval else None,
        needed_by=[name for schedule_id, name in needing if schedule_id not in state.schedule_ids.values()],
    )
