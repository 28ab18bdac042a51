"""Syscalls for connections, accounts and credentials."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from gsv.protocol.calls import Arguments, Call, Count, Label, Record, Result

AccountKind = Literal["human", "agent"]
TokenKind = Literal["user", "node", "metrics"]
Password = Annotated[str, Meta(max_length=1024)]


class ClientInfo(Struct):
    id: Label
    version: Label
    platform: Label
    role: str


class Credentials(Arguments):
    token: str | None = None
    username: Label | None = None
    password: Password | None = None
    invite: Label | None = None  # a one-time code, which makes `password` the account's password
    as_root: bool = False  # for administrators


class ServerInfo(Record):
    version: str
    connection_id: str


class ProcessIdentity(Record):
    uid: int
    gid: int
    gids: list[int]
    username: str
    home: str
    cwd: str


class Identity(Record):
    role: str
    process: ProcessIdentity
    capabilities: list[str]
    admin: bool
    token_id: str | None
    timezone: str = ""  # the person's, in which clients show and read times


class ConnectResult(Result):
    protocol: int
    server: ServerInfo
    identity: Identity
    syscalls: list[str]
    signals: list[str]


class Connect(Call[ConnectResult], forbid_unknown_fields=False):
    """The first call on every connection."""

    syscall = "sys.connect"
    protocol: int
    client: ClientInfo
    auth: Credentials | None = None


class AccountInfo(Result):
    uid: int
    username: str
    home: str
    kind: AccountKind
    owner_uid: int
    gecos: str
    admin: bool
    relation: Literal["self", "personal-agent", "agent", "human"]
    capabilities: list[str]
    disabled: bool = False
    invited: bool = False  # has not accepted yet; shown to administrators


class AccountsResult(Result):
    accounts: list[AccountInfo]


class ListAccounts(Call[AccountsResult]):
    """List the caller's own accounts and the other people. Administrators see every account."""

    syscall = "account.list"


class CreateAccount(Call[AccountInfo]):
    """Create an agent, or as an administrator a person, who gets a personal agent."""

    syscall = "account.create"
    username: str
    kind: AccountKind = "agent"
    password: Password | None = None
    gecos: Label = ""
    persona: str | None = None
    capabilities: list[str] | None = None


class Spending(Record):
    username: str
    today_usd: float
    limit_usd: float | None  # for one day
    month_usd: float  # of the last 30 days
    month_tokens: int


class SpendingResult(Result):
    people: list[Spending]


class GetSpending(Call[SpendingResult]):
    """What each person has spent with their agents, in totals that say nothing of what for."""

    syscall = "account.spending"


class Credential(Record):
    username: str  # of the person
    kind: Literal["token", "device", "hook", "chat", "password", "invitation"]
    id: str
    label: str


class CredentialsResult(Result):
    credentials: list[Credential]


class ListCredentials(Call[CredentialsResult]):
    """List the tokens, devices, hooks and linked chats that can act as a person, but for the caller's own token."""

    syscall = "account.credentials"
    username: str | None = None


class RevokeCredentials(Call[CredentialsResult]):
    """End all that `account.credentials` lists, and unused codes. The password stays."""

    syscall = "account.revoke"
    username: str | None = None


class DisableAccount(Call[AccountInfo]):
    """Stop a person's logins, tokens, connections, runs and schedules, and their agents'. Their data stays."""

    syscall = "account.disable"
    username: str


class EnableAccount(Call[AccountInfo]):
    """Let a disabled person back in. Their schedules go on, without the runs that they missed."""

    syscall = "account.enable"
    username: str


class SetPassword(Call[CredentialsResult]):
    """Set a password, and list the credentials that still work.

    Changing one's own takes the current one, unless the caller is an administrator.
    """

    syscall = "account.passwd"
    password: Password
    username: str | None = None
    current_password: Password | None = None


class RemoveResult(Result):
    removed: list[str]
    kept_at: str | None
    blocked: list[str] = []  # the names of schedules that ran as a removed agent


class RemoveAccount(Call[RemoveResult]):
    """Remove an agent, or a person with their agents. Their files are kept, at `keptAt`, unless `purge` is set."""

    syscall = "account.remove"
    username: str
    purge: bool = False


class InviteResult(Result):
    username: str
    uid: int
    code: str
    expires_at: int


class Invite(Call[InviteResult]):
    """Add a person, and give them a one-time code with which to set their password."""

    syscall = "account.invite"
    username: str


class ResetResult(InviteResult):
    credentials: list[Credential]  # those that still work


class ResetPassword(Call[ResetResult]):
    """Give an existing person a one-time code for a new password. `revoke` ends the old one and all else at once."""

    syscall = "account.reset"
    username: str
    revoke: bool = False


class AiSetup(Arguments):
    provider: str | None = None
    model: str | None = None
    api_key: str | None = None


class Setup(Call[AccountInfo]):
    """Name the first person, and set their password, root's password and the system's model, all or none."""

    syscall = "sys.setup"
    username: str | None = None
    password: Password | None = None
    root_password: Password | None = None
    ai: AiSetup | None = None


class TokenInfo(Record):
    token_id: str
    uid: int
    kind: TokenKind
    label: str
    admin: bool
    allowed_device_id: str | None
    created_at: int
    expires_at: int | None
    revoked_at: int | None


class TokenResult(Result):
    token: str
    token_id: str
    uid: int
    expires_at: int | None


class CreateToken(Call[TokenResult]):
    """Create a token. The secret is shown only here."""

    syscall = "sys.token.create"
    kind: TokenKind = "user"
    uid: Count | None = None
    label: Label = ""
    admin: bool = False
    allowed_device_id: Label | None = None
    expires_at: Count | None = None
    allowed_role: Literal["user", "driver"] | None = None  # the kind decides it, so it can only agree


class TokensResult(Result):
    tokens: list[TokenInfo]


class ListTokens(Call[TokensResult]):
    """List the tokens of the caller and their agents, or as an administrator those of `uid`."""

    syscall = "sys.token.list"
    uid: Count | None = None


class RevokeToken(Call[TokensResult]):
    """Revoke a token and close its connections. Those that it made go too, and are listed, unless `keepMade`."""

    syscall = "sys.token.revoke"
    token_id: str
    reason: Label = ""
    keep_made: bool = False
