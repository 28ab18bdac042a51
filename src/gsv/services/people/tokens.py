from gsv.kernel import accounts
from gsv.kernel.accounts import Account
from gsv.kernel.context import Context
from gsv.kernel.table import Table
from gsv.protocol import accounts as calls
from gsv.protocol.errors import Forbidden, Invalid, NotFound
from gsv.protocol.remedies import Remedy, see
from gsv.runtime.accounts import tokens

table = Table()


def _managed(ctx: Context, uid: int | None) -> Account:
    caller = ctx.caller
    if uid is None:
        return caller.account
    account = accounts.find(ctx.tx, uid)
    if account is None or account.owner_uid != caller.owner.uid:
        caller.require_admin("manage another person's tokens")
    return accounts.get(ctx.tx, uid)


def _subject(args: calls.CreateToken) -> str:
    holder = f" for uid {args.uid}" if args.uid is not None else ""
    return f"{args.kind} token{holder}{' (admin)' if args.admin else ''}"


@table.write(who="people", subject=_subject)
def create_token(ctx: Context, args: calls.CreateToken) -> calls.TokenResult:
    account = _managed(ctx, args.uid)
    if args.admin:
        ctx.caller.require_admin("make an administrator's token")
        if not account.admin or args.kind != "user":
            raise Invalid("Only a user token of an administrator can carry --admin.")
    if args.kind == "metrics":
        ctx.caller.require_admin("make a token for metrics, which count everyone's work")
    if args.allowed_role not in (None, {"user": "user", "node": "driver"}.get(args.kind)):
        raise Invalid(f"A {args.kind} token cannot have the role {args.allowed_role}. Leave allowedRole out.")
    if args.allowed_device_id and args.kind != "node":
        raise Invalid("Only a node token can be bound to a device. Add --kind node.")
    sql = "SELECT 1 FROM devices WHERE device_id = ? AND owner_uid != ?"
    if args.allowed_device_id and ctx.tx.value(sql, args.allowed_device_id, account.owner_uid):
        raise Forbidden(
            f"The device id {args.allowed_device_id} belongs to another person.",
            remedy=Remedy("Choose another with --id.", "Choose another name."),
        )
    if args.expires_at is not None and args.expires_at <= ctx.tx.now:
        raise Invalid("The expiry is in the past. Give a later time, in milliseconds since 1970.")
    # A caller with no token came by password, invitation or link, and is trading that for a token that expires.
    is_traded = ctx.caller.token_id is None and account.uid == ctx.caller.account.uid
    is_login = is_traded and args.kind == "user" and args.expires_at is not None
    return tokens.create(ctx.tx, account.uid, args, is_login, ctx.caller.token_id)


@table.read(who="people")
def list_tokens(ctx: Context, args: calls.ListTokens) -> calls.TokensResult:
    uid = _managed(ctx, args.uid).uid
    return calls.TokensResult(tokens.select(ctx.tx, "? IN (uid, owner_uid)", uid))


@table.write(who="people", subject=lambda args: f"{args.token_id} {args.reason}".strip())
def revoke_token(ctx: Context, args: calls.RevokeToken) -> calls.TokensResult:
    caller = ctx.caller
    found = tokens.select(
        ctx.tx, "token_id = ? AND (owner_uid = ? OR ?)", args.token_id, caller.owner.uid, caller.admin
    )
    if not found:
        raise NotFound(f"You have no token {args.token_id[:30]!r}.", remedy=see("gsv auth token list", "tokens"))
    if found[0].admin:
        caller.require_admin("revoke an administrator's token")
    tokens.revoke(ctx.tx, args.token_id)
    return calls.TokensResult([] if args.keep_made else tokens.revoke_made_by(ctx.tx, args.token_id, caller.token_id))
