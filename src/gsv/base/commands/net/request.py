"""What `curl` and `fetch` share."""

from argparse import ArgumentTypeError

from msgspec.structs import asdict

from gsv.base.commands.declare import Option
from gsv.base.commands.invocation import Invocation
from gsv.base.commands.values import amount
from gsv.protocol.net import Fetch, Response, Send, is_plain_read


def seconds(text: str) -> int:
    """Gives milliseconds."""
    if not 0.001 <= (number := amount(text)) <= 600:
        raise ArgumentTypeError("it must be more than 0 and at most 600 seconds")
    return round(number * 1000)


MAX_TIME = Option("-m", "--max-time", type=seconds, metavar="SECONDS", help="give up after this long")
SECRET = Option("--secret", metavar="NAME", help="add a stored secret to the request; see `secret list`")


def with_scheme(url: str, scheme: str) -> str:
    return url if "://" in url.partition("?")[0] else f"{scheme}://{url}"


def make(invocation: Invocation, request: Send) -> Response:
    """A plain read goes as net.fetch, which leaves its script repeatable."""
    if is_plain_read(request):
        fields = asdict(request)
        return invocation.call(Fetch(**{name: fields[name] for name in Fetch.__struct_fields__}))
    return invocation.call(request)
