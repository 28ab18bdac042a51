import time
from argparse import ArgumentTypeError, Namespace
from datetime import UTC, datetime
from typing import get_args

from gsv.base.commands.declare import Group, Option, UsageError, action, flag
from gsv.base.commands.text import moment, person_zone
from gsv.base.commands.values import count, duration_ms
from gsv.cli.host import Host
from gsv.protocol.accounts import CreateToken, ListTokens, RevokeToken, TokenInfo, TokenKind

_UID = Option("--uid", type=count, metavar="N", help="the account (default: your own)")


def _instant(text: str) -> datetime:
    try:
        return datetime.fromtimestamp(int(text) / 1000, UTC) if text.isdecimal() else datetime.fromisoformat(text)
    except (ValueError, OverflowError, OSError) as error:
        raise ArgumentTypeError(f"{text!r} is neither an ISO 8601 time nor milliseconds since 1970") from error


@action(
    Option(
        "--kind",
        choices=get_args(TokenKind),
        default="user",
        help="node is for a device, and metrics only reads /metrics (default: user)",
    ),
    _UID,
    Option("--label", default="", metavar="TEXT", help="what it is for"),
    Option("--device", metavar="ID", help="the only device that may use it"),
    flag("--admin", help="give it your power as an administrator"),
    Option(
        "--expires-at",
        type=_instant,
        metavar="TIME",
        help="ISO 8601, in your time zone unless it has an offset; or milliseconds since 1970",
    ),
    Option("--expires-in", type=duration_ms, metavar="DURATION", help="as in 12h or 30d"),
)
def create(host: Host, args: Namespace) -> None:
    """Create a token, and print its secret this once."""
    if args.expires_at is not None and args.expires_in is not None:
        raise UsageError("Give --expires-at or --expires-in, not both.")
    client = host.client  # connecting tells the person's zone
    expires_at = None if args.expires_in is None else int(time.time() * 1000) + args.expires_in
    if at := args.expires_at:
        expires_at = round(at.replace(tzinfo=at.tzinfo or person_zone()).timestamp() * 1000)
    result = client.call(CreateToken(args.kind, args.uid, args.label, args.admin, args.device, expires_at))
    host.report(result, result.token)
    if not host.json:
        host.note(f"Keep it now: it is not shown again. `gsv auth token revoke {result.token_id}` ends it.")


def _row(token: TokenInfo) -> tuple[object, ...]:
    expired = token.expires_at is not None and token.expires_at <= time.time() * 1000
    state = "revoked" if token.revoked_at else "expired" if expired else "active"
    rights = (token.kind, token.admin, token.allowed_device_id)
    return token.token_id, token.uid, *rights, state, moment(token.expires_at), token.label


@action(_UID)
def list_tokens(host: Host, args: Namespace) -> None:
    """List tokens, without their secrets."""
    result = host.call(ListTokens(uid=args.uid))
    host.report_table(result, "ID UID KIND ADMIN DEVICE STATE EXPIRES LABEL", map(_row, result.tokens))


@action(
    Option("id", metavar="ID", help="from `auth token list`"),
    Option("--reason", default="", metavar="TEXT", help="for the record"),
    flag("--keep-made", help="spare the tokens that were made with it"),
)
def revoke(host: Host, args: Namespace) -> None:
    """Revoke a token and those that were made with it, and close their connections."""
    result = host.call(RevokeToken(args.id, args.reason, args.keep_made))
    host.report_fields(result, revoked=args.id)
    for token in result.tokens:
        host.note(f"Also revoked, since it came from that one: {token.token_id} {token.label}")


TOKEN = Group("Create, list and revoke tokens.", {"create": create, "list": list_tokens, "revoke": revoke})
