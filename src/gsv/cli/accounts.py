from argparse import Namespace
from typing import get_args

from gsv.base.commands.accounts import list_accounts
from gsv.base.commands.declare import Option, UsageError, action, flag, subcommands
from gsv.base.commands.text import dollars, moment
from gsv.cli.credentials import agrees, tell_of
from gsv.cli.host import Host
from gsv.protocol.accounts import (
    AccountKind,
    CreateAccount,
    CredentialsResult,
    DisableAccount,
    EnableAccount,
    GetSpending,
    Invite,
    InviteResult,
    ListCredentials,
    RemoveAccount,
    ResetPassword,
    RevokeCredentials,
    SetPassword,
)

_NAME = Option("name", metavar="NAME", help="the account's name")
_WHOSE = Option("name", nargs="?", metavar="NAME", help="whose (default: your own)")
_NEW_PASSWORD = Option(
    "--new-password", "--password", metavar="PASSWORD", help="the password to set; `-` asks, or reads standard input"
)


@action(
    _NAME,
    Option("--kind", choices=get_args(AccountKind), default="agent", help="default: agent"),
    _NEW_PASSWORD,
    Option("--description", "--gecos", default="", metavar="TEXT", help="a full name or a purpose"),
    Option("--persona", metavar="TEXT", help="an agent's first context file; `-` reads standard input"),
    Option("--capability", action="append", metavar="NAME", help="allow only these syscalls; may be repeated"),
)
def create(host: Host, args: Namespace) -> None:
    """Create an agent, or as an administrator a person."""
    request = CreateAccount(
        username=args.name,
        kind=args.kind,
        password=args.new_password and host.password(args.new_password, "New password", new=True),
        gecos=args.description,
        persona=args.persona and host.text_or_stdin(args.persona),
        capabilities=args.capability,
    )
    result = host.call(request)
    host.report_fields(result, uid=result.uid, username=result.username, home=result.home)


@action(
    _WHOSE,
    _NEW_PASSWORD,
    Option("--current-password", metavar="PASSWORD", help="needed for your own, unless you are an administrator"),
)
def passwd(host: Host, args: Namespace) -> None:
    """Set a password."""
    identity = host.client.identity
    current = args.current_password or (args.password if args.password != "-" else None)
    is_own = args.name in (None, identity.process.username)
    if current == "-" or (current is None and is_own and not identity.admin and host.can_ask):
        current = host.password(None, "Current password")
    password = host.password(args.new_password, "New password", new=True)
    result = host.call(SetPassword(password=password, username=args.name, current_password=current))
    host.report(result, "The password is set.")
    if result.credentials:
        tell_of(host, "These still work without it:", result.credentials)
        if agrees(host, "End them too?"):
            host.call(RevokeCredentials(args.name))
            host.note("They are ended.")
        else:
            host.note(f"`gsv account revoke {args.name or identity.process.username}` ends them.")


@action(_NAME, flag("--purge", help="delete their files too"))
def remove(host: Host, args: Namespace) -> None:
    """Remove an agent, or a person with their agents."""
    result = host.call(RemoveAccount(username=args.name, purge=args.purge))
    host.report_fields(result, removed=",".join(result.removed), keptAt=result.kept_at)
    if result.blocked:
        host.note(f"Now blocked: {', '.join(result.blocked)}. Mend each with `gsv sched update NAME --as AGENT`.")
    if result.kept_at and result.kept_at.startswith("/root/"):
        host.note(f"Only root may look there: gsv --root fs ls {result.kept_at}")


@action()
def spending(host: Host, args: Namespace) -> None:
    """Show what each person has spent with their agents."""
    result = host.call(GetSpending())
    rows = (
        (
            it.username,
            dollars(it.today_usd),
            "off" if it.limit_usd is None else dollars(it.limit_usd),
            dollars(it.month_usd),
        )
        for it in result.people
    )
    host.report_table(result, "NAME TODAY BUDGET 30-DAYS", rows)


def _report_code(host: Host, result: InviteResult, outcome: str) -> None:
    host.report(
        result,
        f"Until {moment(result.expires_at)}, {outcome} by running:\n"
        f"  gsv --url {host.client.target.locate()} auth login --invite {result.code}",
    )


@action(_NAME)
def invite(host: Host, args: Namespace) -> None:
    """Add a person, and give them a one-time code to set their password with."""
    result = host.call(Invite(username=args.name))
    _report_code(host, result, f"{result.username} can choose a password")


@action(
    _NAME,
    flag("--revoke", help="end their old password, tokens, devices, hooks and linked chats now"),
    flag("--yes", help="do not ask"),
)
def reset(host: Host, args: Namespace) -> None:
    """Give a person who exists a one-time code for a new password."""
    live, revoke = host.call(ListCredentials(args.name)).credentials, args.revoke
    if not args.yes:
        if not agrees(host, f"Whoever gets the code can enter the account {args.name}. Reset its password?"):
            raise UsageError("Nothing was reset. Confirm it on a terminal, or add --yes.")
        if live and not revoke:
            tell_of(host, "These work without the password:", live)
            revoke = agrees(host, "End them, and the old password, now?")
    result = host.call(ResetPassword(args.name, revoke))
    _report_code(host, result, f"whoever has this code can set a new password for {result.username}")
    if result.credentials:
        tell_of(host, "These still work. A new password ends only logins; --revoke ends all:", result.credentials)


def _report_credentials(host: Host, result: CredentialsResult) -> None:
    host.report_table(result, "ID KIND LABEL", ((it.id, it.kind, it.label) for it in result.credentials))


@action(_WHOSE)
def credentials(host: Host, args: Namespace) -> None:
    """List the tokens, devices, hooks and linked chats that can act as a person."""
    _report_credentials(host, host.call(ListCredentials(args.name)))


@action(_NAME)
def revoke(host: Host, args: Namespace) -> None:
    """End all of a person's tokens, devices, hooks and linked chats, and list them."""
    _report_credentials(host, host.call(RevokeCredentials(args.name)))


@action(_NAME)
def disable(host: Host, args: Namespace) -> None:
    """Stop a person's logins, tokens, running work and schedules. Their data stays."""
    result = host.call(DisableAccount(args.name))
    host.report(result, f"{result.username} is disabled. `gsv account enable {result.username}` undoes that.")


@action(_NAME)
def enable(host: Host, args: Namespace) -> None:
    """Let a disabled person back in. Runs that their schedules missed are not made up."""
    result = host.call(EnableAccount(args.name))
    host.report(result, f"{result.username} is enabled.")


ACCOUNT = subcommands(
    {
        "list": list_accounts,
        "create": create,
        "invite": invite,
        "passwd": passwd,
        "reset": reset,
        "credentials": credentials,
        "revoke": revoke,
        "spending": spending,
        "disable": disable,
        "enable": enable,
        "remove": remove,
    },
    default="list",
)
