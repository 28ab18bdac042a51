import os
import time
from argparse import Namespace

from msgspec import to_builtins

from gsv.base.commands.declare import Option, UsageError, action, subcommands
from gsv.base.commands.text import moment
from gsv.base.commands.values import amount
from gsv.cli.host import Host
from gsv.cli.pairing import pairing_for
from gsv.cli.tokens import TOKEN
from gsv.client import Client
from gsv.client.target import Target
from gsv.protocol.accounts import AiSetup, CreateToken, RevokeToken, Setup
from gsv.protocol.devices import checked_id
from gsv.protocol.errors import Unauthenticated, Unavailable


def _save_login(target: Target, token: str | None) -> None:
    settings = target.home.read_settings()
    if token is None:
        settings.logins.pop(target.login_name, None)
    else:
        settings.logins[target.login_name] = token
    target.home.write_settings(settings)


@action(
    Option("--username", metavar="NAME", help="a new name for the first person"),
    Option("--new-password", metavar="PASSWORD", help="their password; `-` asks, or reads standard input"),
    Option("--root-password", metavar="PASSWORD", help="root's password; root stays locked without one"),
    Option("--ai-provider", metavar="NAME", help="sets config/ai/provider"),
    Option("--ai-model", metavar="NAME", help="sets config/ai/model"),
    Option("--ai-api-key", metavar="KEY", help="sets config/ai/api_key; `-` asks, or reads standard input"),
    Option("--node-id", metavar="ID", help="also print the command that pairs a device of this name"),
)
def setup(host: Host, args: Namespace) -> None:
    """Name the first person, and set their password and the model.

    With no options it asks for a password, which you need to log in from
    another machine.
    """
    node_id = args.node_id and checked_id(args.node_id)
    ai = AiSetup(args.ai_provider, args.ai_model, args.ai_api_key and host.password(args.ai_api_key, "API key"))
    request = Setup(username=args.username, ai=None if ai == AiSetup() else ai)
    if args.new_password is not None or (request == Setup() and args.root_password is None and not node_id):
        request.password = host.password(args.new_password, "New password", new=True)
    if args.root_password is not None:
        request.root_password = host.password(args.root_password, "Root's password", new=True)
    result = host.call(request)
    pairing = {"node": pairing_for(host, node_id)} if node_id else {}
    host.report_fields(to_builtins(result) | pairing, uid=result.uid, username=result.username, home=result.home)


def _sign_in(host: Host, args: Namespace) -> Client:
    name = args.username or args.user
    if name is None and args.invite is None:
        if not host.can_ask:
            raise UsageError("Say who logs in, with --username NAME or --invite CODE.")
        name = host.ask("Username: ")
    prompt = "Choose a password" if args.invite else f"Password for {name}"
    password = host.password(args.password, prompt, new=bool(args.invite))
    return Client.connect(args.url, username=name, password=password, invite=args.invite)


@action(
    Option("--username", metavar="NAME", help="the same as --user"),
    Option("--invite", metavar="CODE", help="a one-time code, with which you choose your password"),
    Option("--ttl-hours", type=amount, default=8, metavar="HOURS", help="how long the login lasts (default: 8)"),
)
def login(host: Host, args: Namespace) -> None:
    """Log in with a password, so that later commands need none."""
    with _sign_in(host, args) as client:
        expires_at = int((time.time() + min(args.ttl_hours, 10**6) * 3600) * 1000)
        label = f"login on {os.uname().nodename}"
        token = client.call(CreateToken(label=label, admin=client.identity.admin, expires_at=expires_at))
    _save_login(client.target, token.token)
    name = client.identity.process.username
    result = {"ok": True, "uid": token.uid, "username": name, "tokenId": token.token_id, "expiresAt": token.expires_at}
    host.report(result, f"Logged in as {name} until {moment(token.expires_at)}.")
    if os.environ.get("GSV_TOKEN"):
        host.note("GSV_TOKEN is set, and is used instead of this login. Unset it.")
    if args.url and Target().login_name != client.target.login_name:
        host.note(f"To use this kernel without --url, run `gsv config --local set url {client.target.url}`.")


@action()
def logout(host: Host, args: Namespace) -> None:
    """Revoke the saved login and forget it."""
    target = Target(args.url)
    if (token := target.saved_login()) is None:
        return host.report({"ok": True, "loggedOut": False}, "There is no saved login.")
    _save_login(target, None)
    try:
        with Client.connect(args.url, token) as client:
            client.call(RevokeToken(token_id=client.identity.token_id or "", reason="logout", keep_made=True))
    except Unauthenticated:
        host.note("The login had already ended.")
    except Unavailable as error:
        host.note(f"The login is forgotten here, but may be valid until it expires. {error}")
    return host.report({"ok": True, "loggedOut": True}, "Logged out.")


AUTH = subcommands({"setup": setup, "login": login, "logout": logout, "token": TOKEN})
