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


class SetPassword(Call[Result]):
    """Set a password. Changing one's own takes the current one, unless the caller is an administrator."""

    syscall = "account.passwd"
    password: Password
    username: str | None = None
    current_password: Password | None = None


class RemoveResult(Result):
    removed: list[str]
    kept_at: str | None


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
    """Give a person, created if new, a one-time code with which to set their password."""

    syscall = "account.invite"
    username: str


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


class TokensResult(Result):
    tokens: list[TokenInfo]


class ListTokens(Call[TokensResult]):
    """List the tokens of the caller and their agents, or as an administrator those of `uid`."""

    syscall = "sys.token.list"
    uid: Count | None = None


class RevokeToken(Call[Result]):
    """Revoke a token and close the connections that use it."""

    syscall = "sys.token.revoke"
    token_id: str
    reason: Label = ""
