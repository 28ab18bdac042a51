from gsv.base.tools.errors import file_errors
from gsv.kernel import accounts
from gsv.kernel.context import Context
from gsv.kernel.table import Table
from gsv.protocol import fs
from gsv.protocol.errors import Forbidden, Invalid, NotFound
from gsv.protocol.fs import is_within
from gsv.protocol.remedies import see
from gsv.runtime.fs.live import tree as live
from gsv.runtime.fs.view import View

table = Table()


def _subject(args: fs.Share | fs.Unshare) -> str:
    return f"{args.path} with {args.account}"


@table.write(who="people", subject=_subject)
def share(ctx: Context, args: fs.Share) -> fs.SharesResult:
    path, uid = _own_folder(ctx, args.path), _recipient(ctx, args.account)
    ctx.tx.run(
        "INSERT INTO shares VALUES (?, ?, ?) ON CONFLICT (path, uid) DO UPDATE SET writable = excluded.writable",
        *(path, uid, args.writable),
    )
    return fs.SharesResult(_select(ctx, "path = ? AND shares.uid = ?", path, uid))


@table.write(who="people", subject=_subject)
def unshare(ctx: Context, args: fs.Unshare) -> fs.SharesResult:
    path, uid = _own_folder(ctx, args.path), _recipient(ctx, args.account)
    if not ctx.tx.run("DELETE FROM shares WHERE path = ? AND uid = ?", path, uid):
        raise NotFound(f"{path} is not shared with {args.account}.", remedy=see("gsv fs shares"))
    return fs.SharesResult(_select(ctx, "path = ?", path))


@table.read()
def list_shares(ctx: Context, args: fs.Shares) -> fs.SharesResult:
    found, mounts = _select(ctx, "? IN (giver.owner_uid, taker.owner_uid)", ctx.caller.owner.uid), ctx.caller.mounts
    return fs.SharesResult([it for it in found if mounts is None or any(is_within(it.path, m.path) for m in mounts)])


def _own_folder(ctx: Context, typed: str) -> str:
    files = View(ctx)
    with file_errors():
        place = files.directory(files.absolute(typed))
    assert place.node is not None
    if not files.permissions.owns(place.node) or live.is_live(place.path) or place.path.count("/") < 2:
        raise Forbidden(f"{place.path} is not a folder of yours or your agents', so you cannot share it.")
    return place.path


def _recipient(ctx: Context, name: str) -> int:
    account = accounts.get(ctx.tx, name)
    if account.kind == "agent":
        return ctx.caller.own_account(ctx.tx, name).uid
    if account.uid == ctx.caller.account.uid:
        raise Invalid("That folder is yours already. Name another person, or one of your agents.")
    return account.uid


def _select(ctx: Context, condition: str, *parameters: object) -> list[fs.SharedFolder]:
    rows = ctx.tx.all(
        "SELECT path, giver.username, taker.username, writable FROM shares JOIN files USING (path)"
        " JOIN accounts AS giver ON giver.uid = files.uid JOIN accounts AS taker ON taker.uid = shares.uid"
        f" WHERE {condition} ORDER BY path",
        *parameters,
    )
    return [fs.SharedFolder(path, owner, account, bool(writable)) for path, owner, account, writable in rows]
