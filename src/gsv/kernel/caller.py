"""Who is making a syscall."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec import Struct

from gsv.kernel import accounts
from gsv.kernel.accounts import ROOT_UID, Account
from gsv.kernel.approval.policy import Policy
from gsv.kernel.store.transaction import Tx
from gsv.protocol.catalog import covers
from gsv.protocol.errors import Forbidden
from gsv.protocol.proc import Mount
from gsv.protocol.remedies import Remedy

if TYPE_CHECKING:
    from gsv.kernel.approval.judge import Judged

_PRIVATE = ("mail.", "calendar.")  # like notes and memory, these lie outside any mounts


class Acting(Struct, frozen=True):
    """The process behind a call."""

    pid: str
    run_id: str
    conversation_id: str
    interactive: bool
    mounts: list[Mount] | None
    record_intent: Callable[[Tx, str], None]  # stores that the tool call can no longer be repeated, and what it did
    schedule_id: str | None = None  # of the schedule that began the chain
    can_poll: bool = False  # a model makes its calls, so a long script may go on in the background
    approved: frozenset[str] = frozenset()  # fingerprints of the actions that a person allowed in this tool call
    approval_id: str = ""
    shown: str = ""  # the arguments of the tool call, which that approval showed
    held: bytes | None = None  # see `ApprovalNeeded.held`
    has_terms: bool = False  # a person approved each of its account's capabilities, as for a package
    is_resumed: bool = False  # a restart came between this call's intent and its result


class Caller(Struct, frozen=True):
    account: Account  # whose rights apply
    owner: Account  # the person behind it
    cwd: str
    capabilities: tuple[tuple[str, ...], ...]  # each list must allow a syscall
    policies: tuple[Policy, ...] = ()  # the strictest verdict holds; a person has none
    process: Acting | None = None
    admin: bool = False
    sudo_by: Account | None = None  # the administrator who asked to be root
    in_shell: bool = False
    connection_id: str = ""
    token_id: str | None = None
    requests_per_second: int = 0  # the owner's limit, read at the login
    rehearsal: "list[Judged] | None" = None  # given, every call is rolled back, and its verdicts are added here

    @property
    def chat(self) -> tuple[str, str] | None:
        """Returns the pid and the conversation from which a process calls."""
        return (self.process.pid, self.process.conversation_id) if self.process else None

    @property
    def is_person(self) -> bool:
        return self.process is None and self.account.kind == "human"

    @property
    def borrows_rights(self) -> bool:
        """It is a process that runs as a person, such as a command that they scheduled."""
        return self.process is not None and self.account.kind == "human"

    @property
    def is_root(self) -> bool:
        return self.process is None and self.account.uid == ROOT_UID

    @property
    def mounts(self) -> list[Mount] | None:
        return self.process.mounts if self.process else None

    def is_walled_off(self, syscall: str) -> bool:
        """Mounts keep a process from its owner's mail and calendars, unless approved terms decide that."""
        return (
            self.mounts is not None and syscall.startswith(_PRIVATE) and not (self.process and self.process.has_terms)
        )

    def can(self, syscall: str) -> bool:
        if self.is_walled_off(syscall):
            return False
        return all("*" in granted or any(covers(name, syscall) for name in granted) for granted in self.capabilities)

    def refusal(self, syscall: str) -> Forbidden | None:
        if self.can(syscall):
            return None
        if self.is_walled_off(syscall):
            return Forbidden(
                f"A process that is limited by mounts cannot use {syscall}. Give it what it needs as files."
            )
        return Forbidden(f"The account {self.account.username} lacks the capability {syscall}.")

    def require(self, syscall: str) -> None:
        """For a handler that does the work of another syscall too."""
        if refusal := self.refusal(syscall):
            raise refusal

    def require_admin(self, to: str) -> None:
        if not self.admin:
            raise Forbidden(
                f"Only an administrator can {to}.",
                remedy=Remedy("Ask one, or use a token made with --admin.", admin_only=True),
            )

    def subject_uid(self, uid: int | None, what: str) -> int:
        """Returns the person whose data a listing is about."""
        if uid is None or uid == self.owner.uid:
            return self.owner.uid
        if not self.is_root:
            raise Forbidden(
                f"Only root can see another person's {what}.", remedy=Remedy("An administrator can add --root.")
            )
        return uid

    def own_account(self, tx: Tx, name: str | None) -> Account:
        """Returns one of the owner's accounts, by default the personal agent."""
        if name is None:
            return accounts.default_agent(tx, self.owner)
        account = accounts.get(tx, name)
        if account.owner_uid != self.owner.uid and not self.is_root:
            raise accounts.no_such_account(name)
        return account


def as_person(person: Account) -> Caller:
    """For what the kernel does on a person's behalf, with their rights and none of an administrator's."""
    return Caller(person, person, person.home, (person.capabilities,))
