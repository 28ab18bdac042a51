"""What binds a package's processes and its reviews, besides their accounts' capabilities."""

from gsv.kernel import accounts
from gsv.kernel.accounts import Account
from gsv.kernel.approval.policy import Policy
from gsv.kernel.store.columns import dump
from gsv.kernel.store.transaction import Tx
from gsv.protocol.errors import Conflict, NotFound
from gsv.protocol.packages import Manifest
from gsv.protocol.proc import Mount
from gsv.protocol.remedies import Remedy
from gsv.runtime.process.run.kinds import ProcessKind
from gsv.runtime.process.state.processes import Process
from gsv.runtime.process.state.supervisors import Supervisor
from gsv.services.packages import records
from gsv.services.packages.manifest import folders_of
from gsv.services.packages.records import Package

_READING = ("fs.read", "fs.search", "fs.list", "fs.get", "shell.exec")
_REVIEW_POLICY = dump(
    {"default": "deny", "rules": [{"match": each, "when": {"target": "gsv"}, "action": "auto"} for each in _READING]}
)


class Review(ProcessKind):
    name = "pkg:review"

    def policies(self, tx: Tx, process: Process, usual: list[Policy]) -> list[Policy]:
        return [*usual, Policy(f"the built-in policy {self.name}", _REVIEW_POLICY, ["/"])]


def require_enabled(package: Package) -> Manifest:
    if package.running is None:
        remedy = "enable" if package.state.approval else "review"
        raise Conflict(
            f"The package {package.name} is not enabled.",
            remedy=Remedy(
                f"Its owner can use `gsv pkg {remedy} {package.name}`.", "Its owner can enable it.", "packages"
            ),
        )
    return package.running


def declared_folders(manifest: Manifest, owner: Account) -> list[Mount]:
    return [Mount("folder", owner.home + path[1:], writable) for path, writable in folders_of(manifest).items()]


def account_of(tx: Tx, package: Package, agent: str) -> Account:
    if agent not in ("", *require_enabled(package).agents):
        raise NotFound(f"The package {package.name} has no agent {agent!r}. See `pkg show {package.name}`.")
    if (account := records.accounts_of(tx, package).get(agent)) is None:
        raise Conflict(
            f"An account of {package.name} was removed.",
            remedy=Remedy(
                f"Make it again with `gsv pkg enable {package.name}`.",
                "Enable the package to make it again.",
                "packages",
            ),
        )
    return account


class PackageAccounts(Supervisor):
    def account_named(self, tx: Tx, owner: Account, name: str) -> Account | None:
        """Resolves PACKAGE#AGENT, or PACKAGE for its own account. No package can take another account's name."""
        package_name, _, agent = name.partition("#")
        package = records.named(tx, owner.uid, package_name)
        if package is None or any(it.username == name for it in accounts.known_to(tx, owner.uid)):
            return None
        return account_of(tx, package, agent)

    def mounts_of(self, tx: Tx, account: Account) -> list[Mount] | None:
        if (package := records.of_account(tx, account.uid)) is None:
            return None
        folders = declared_folders(require_enabled(package), accounts.get(tx, account.owner_uid))
        own = [Mount("folder", account.home, writable=True), Mount("folder", package.approved_folder)]
        return [*folders, *own]

    def has_terms(self, tx: Tx, account: Account) -> bool:
        return records.of_account(tx, account.uid) is not None


def declared_secrets(tx: Tx, account: Account) -> list[str] | None:
    if (package := records.of_account(tx, account.uid)) is None:
        return None
    return package.running.secrets if package.running else []


def skill_folders(tx: Tx, account: Account, owner: Account) -> list[tuple[str, str]]:
    """A package's agents get its own skills only."""
    own = records.of_account(tx, account.uid)
    found = [own] if own else records.of_owner(tx, owner.uid)
    return [(package.name, f"{package.approved_folder}/skills.d") for package in found if package.running]
