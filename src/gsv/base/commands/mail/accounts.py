from argparse import Namespace

from gsv.base.commands.declare import Option, action, flag
from gsv.base.commands.invocation import Invocation
from gsv.base.commands.secret_input import typed_secret
from gsv.protocol import mail, mail_providers

ACCOUNT = Option("--account", "-a", metavar="NAME", help="an account's name or address, from `mail accounts`")
_NAME = Option("name", metavar="NAME", help="from `mail accounts`")


@action()
def list_accounts(invocation: Invocation, args: Namespace) -> None:
    """List the mail accounts. The first sends, unless another is named."""
    result = invocation.call(mail.Accounts())
    rows = ((it.name, it.address, it.imap, it.smtp) for it in result.accounts)
    invocation.report_table(result, "NAME ADDRESS IMAP SMTP", rows)


@action(
    Option("name", metavar="NAME", help="what to call it, such as home or work"),
    Option("--address", required=True, help="your mail address"),
    Option("--imap", metavar="URL", help="imaps://HOST or imap://HOST:PORT (default: your provider's, if known)"),
    Option("--smtp", metavar="URL", help="smtps://HOST or smtp://HOST:PORT (default: likewise)"),
    Option("--user", dest="login", metavar="USER", help="the name to log in with (default: the address)"),
    Option("--display-name", default="", metavar="TEXT", help="your name, as recipients see it"),
    flag("--replace", help="replace the account of that name, as for a new password"),
)
def add(invocation: Invocation, args: Namespace) -> None:
    """Add a mail account. Its password is typed at a prompt, or read from standard input.

    It is stored once both servers have accepted it, and no agent can read it.
    imap:// and smtp:// use STARTTLS, except on loopback. See `man mail`.
    """
    if not (args.imap and args.smtp):
        provider = mail_providers.for_address(args.address)
        invocation.note(f"{provider.name}: {provider.how}")
    password = typed_secret(invocation, "Password")
    servers = (args.imap, args.smtp, args.login)
    result = invocation.call(mail.Add(args.name, args.address, password, *servers, args.display_name, args.replace))
    invocation.report(result, f"Added {result.account.address}. Ask your agent about your mail, or see `mail list`.")


@action(_NAME)
def check(invocation: Invocation, args: Namespace) -> None:
    """Log in to both of an account's servers. It sends nothing."""
    result = invocation.call(mail.Check(args.name))
    invocation.report(result, f"{result.account.imap} and {result.account.smtp} both let {result.account.user} in.")


@action(_NAME)
def remove(invocation: Invocation, args: Namespace) -> None:
    """Forget an account and its password. Its mail stays on the server."""
    invocation.report_fields(invocation.call(mail.Remove(args.name)), removed=args.name)
