from gsv.kernel import accounts
from gsv.kernel.accounts import Account
from gsv.kernel.caller import Caller
from gsv.kernel.context import Context
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.transaction import Tx
from gsv.kernel.table import Finish, Table
from gsv.protocol import accounts as calls
from gsv.protocol.errors import Conflict, Forbidden, Invalid, Unauthenticated
from gsv.protocol.remedies import Remedy
from gsv.runtime.accounts import creation, passwords, tokens
from gsv.runtime.accounts.passwords import Passwords
from gsv.services.people import credentials, disabling, people

table = Table()

PRIVILEGED = frozenset({"privileged"})


def info_of(tx: Tx, caller: Caller, uid: int) -> calls.AccountInfo:
    it = accounts.get(tx, uid)
    info = calls.AccountInfo(
        it.uid, it.username, it.home, it.kind, it.owner_uid, it.gecos, it.admin, it.kind, list(it.capabilities)
    )
    info.disabled = accounts.is_disabled(tx, it.owner_uid)
    if caller.admin and it.kind == "human" and not passwords.stored_hash(tx, uid):
        info.invited = bool(tx.value("SELECT 1 FROM invites WHERE uid = ?", uid))
    if it.uid == caller.account.uid:
        info.relation = "self"
    elif it.uid == caller.owner.personal_agent_uid:
        info.relation = "personal-agent"
    return info


@table.read()
def list_accounts(ctx: Context, args: calls.ListAccounts) -> calls.AccountsResult:
    found = accounts.everyone(ctx.tx) if ctx.caller.admin else accounts.known_to(ctx.tx, ctx.caller.owner.uid)
    return calls.AccountsResult([info_of(ctx.tx, ctx.caller, account.uid) for account in found])


async def hashed(kernel: Kernel, password: str | None) -> str | None:
    return None if password is None else await kernel.service(Passwords).hash(password)


@table.task(who="people", tags=PRIVILEGED, subject=lambda args: f"{args.kind} {args.username}")
async def create_account(kernel: Kernel, caller: Caller, args: calls.CreateAccount) -> Finish:
    if args.kind == "human":
        caller.require_admin("add a person")
    if args.password is not None if args.kind == "agent" else args.persona or args.capabilities is not None:
        raise Invalid("Only a person has a password, and only an agent has a persona or its own capabilities.")
    password_hash = await hashed(kernel, args.password)

    def finish(ctx: Context) -> calls.AccountInfo:
        if args.kind == "human":
            account = people.add_person(ctx.tx, args.username, args.gecos)
        else:
            persona = {"05-persona.md": args.persona} if args.persona else None
            account = creation.create_agent(ctx.tx, caller.owner, args.username, args.gecos, persona, args.capabilities)
        if password_hash:
            passwords.store_hash(ctx.tx, account.uid, password_hash)
        return info_of(ctx.tx, caller, account.uid)

    return finish


def _person(tx: Tx, name: str | int) -> Account:
    account = accounts.get(tx, name)
    if account.kind != "human":
        raise Invalid(f"{account.username} is an agent, and agents do not log in. Name a person.")
    return account


@table.task(who="people", tags=PRIVILEGED, subject=lambda args: args.username or "")
async def set_password(kernel: Kernel, caller: Caller, args: calls.SetPassword) -> Finish:
    def read(tx: Tx) -> tuple[Account, str | None]:
        if args.username not in (None, caller.account.username):
            caller.require_admin("set another person's password")
        account = _person(tx, args.username or caller.account.uid)
        return account, passwords.stored_hash(tx, account.uid)

    account, stored = await kernel.db.read(read)
    if not caller.admin and (stored or account.admin):  # or a plain token could make itself an administrator's login
        if not stored or not args.current_password:
            raise Forbidden("Changing a password takes the current one, or an administrator.")
        if not await kernel.service(Passwords).verify(account.username, args.current_password, stored):
            raise Unauthenticated("The current password is wrong, so nothing was changed.")
    password_hash = await kernel.service(Passwords).hash(args.password)

    def finish(ctx: Context) -> calls.CredentialsResult:
        passwords.store_hash(ctx.tx, account.uid, password_hash, caller)
        return calls.CredentialsResult(credentials.live(ctx.tx, account, caller.token_id))

    return finish


@table.write(who="people", tags=PRIVILEGED, subject=lambda args: args.username)
def remove_account(ctx: Context, args: calls.RemoveAccount) -> calls.RemoveResult:
    caller = ctx.caller
    account = accounts.get(ctx.tx, args.username)
    if account.kind == "human":
        caller.require_admin("remove a person")
    elif not caller.admin:
        account = caller.own_account(ctx.tx, args.username)
    return people.remove(ctx.tx, account, args.purge)


@table.write(who="administrators", tags=PRIVILEGED, subject=lambda args: args.username)
def invite(ctx: Context, args: calls.Invite) -> calls.InviteResult:
    if taken := accounts.find(ctx.tx, args.username):
        raise Conflict(
            f"The name {taken.username} is taken, so nobody was invited. Choose another.",
            remedy=Remedy(
                "To let someone back into their own account, reset their password (`gsv account reset`).",
                "For a forgotten password, open that person and reset it.",
            ),
        )
    person = people.add_person(ctx.tx, args.username)
    return calls.InviteResult(person.username, person.uid, *tokens.create_invite(ctx.tx, person.uid))


@table.write(who="administrators", tags=PRIVILEGED, subject=lambda args: args.username)
def reset_password(ctx: Context, args: calls.ResetPassword) -> calls.ResetResult:
    tx, caller, person = ctx.tx, ctx.caller, _person(ctx.tx, args.username)
    if args.revoke:
        credentials.end_all(tx, person, caller.token_id)
        passwords.store_hash(tx, person.uid, None, caller)  # or whoever knows it could make new ones
    code, expires_at = tokens.create_invite(tx, person.uid)
    return calls.ResetResult(
        person.username, person.uid, code, expires_at, credentials.live(tx, person, caller.token_id)
    )


def _holder(ctx: Context, name: str | None) -> Account:
    if name not in (None, ctx.caller.account.username):
        ctx.caller.require_admin("manage another person's credentials")
    return _person(ctx.tx, name or ctx.caller.account.uid)


@table.read(who="people", subject=lambda args: args.username or "")
def list_credentials(ctx: Context, args: calls.ListCredentials) -> calls.CredentialsResult:
    return calls.CredentialsResult(credentials.live(ctx.tx, _holder(ctx, args.username), ctx.caller.token_id))


@table.write(who="people", tags=PRIVILEGED, subject=lambda args: args.username or "")
def revoke_credentials(ctx: Context, args: calls.RevokeCredentials) -> calls.CredentialsResult:
    if (person := _holder(ctx, args.username)).admin:
        ctx.caller.require_admin("revoke an administrator's credentials")
    return calls.CredentialsResult(credentials.end_all(ctx.tx, person, ctx.caller.token_id))


@table.write(who="administrators", tags=PRIVILEGED, subject=lambda args: args.username)
def disable(ctx: Context, args: calls.DisableAccount) -> calls.AccountInfo:
    disabling.disable(ctx.tx, person := _person(ctx.tx, args.username))
    return info_of(ctx.tx, ctx.caller, person.uid)


@table.write(who="administrators", tags=PRIVILEGED, subject=lambda args: args.username)
def enable(ctx: Context, args: calls.EnableAccount) -> calls.AccountInfo:
    disabling.enable(ctx.tx, person := _person(ctx.tx, args.username))
    return info_of(ctx.tx, ctx.caller, person.uid)
