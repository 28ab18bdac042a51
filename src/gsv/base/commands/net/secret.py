"""`secret`: keys that agents can use with one host, but not read."""

from argparse import Namespace

from gsv.base.commands.declare import Option, action, subcommands
from gsv.base.commands.invocation import Invocation
from gsv.base.commands.secret_input import typed_secret
from gsv.protocol.net import ListSecrets, RemoveSecret, SecretsResult, SetSecret

_NAME = Option("name", metavar="NAME", help="as `curl --secret NAME` will name it")


def _report(invocation: Invocation, result: SecretsResult) -> None:
    rows = ((each.name, each.origin, each.header or f"?{each.query}={{}}") for each in result.secrets)
    invocation.report_table(result, "NAME HOST SENT_AS", rows)


@action()
def list_secrets(invocation: Invocation, args: Namespace) -> None:
    """List the secrets, without their values. Use one with `curl --secret NAME URL`."""
    _report(invocation, invocation.call(ListSecrets()))


@action(
    _NAME,
    Option("--host", required=True, help="the only host that gets it: https, unless written as http://HOST:PORT"),
    Option("--header", help="the header, with {} for the value (default: 'Authorization: Bearer {}')"),
    Option("--query", metavar="PARAMETER", help="send it as this query parameter instead"),
)
def set_secret(invocation: Invocation, args: Namespace) -> None:
    """Store a secret, typed at a prompt or read from standard input."""
    value = typed_secret(invocation, "Secret")
    _report(invocation, invocation.call(SetSecret(args.name, args.host, value, args.header, args.query)))


@action(_NAME)
def remove(invocation: Invocation, args: Namespace) -> None:
    """Forget a secret."""
    invocation.report_fields(invocation.call(RemoveSecret(args.name)), removed=args.name)


SECRET = subcommands({"list": list_secrets, "set": set_secret, "remove": remove}, default="list")
