"""`websearch`: titles, URLs and snippets."""

from argparse import Namespace

from gsv.base.commands.declare import Option, action
from gsv.base.commands.invocation import Invocation
from gsv.base.commands.text import one_line
from gsv.base.commands.values import positive
from gsv.protocol.net import Search


@action(
    Option("query", nargs="+", metavar="WORD", help="what to look for"),
    Option("-n", "--limit", type=positive, default=8, metavar="N", help="how many results, up to 20 (default: 8)"),
)
def websearch(invocation: Invocation, args: Namespace) -> None:
    """Search the web, with DuckDuckGo unless another service is set up. Read a result with `fetch URL`."""
    result = invocation.call(Search(" ".join(args.query), args.limit))
    hits = ("\n".join(one_line(part) for part in (hit.title, hit.url, hit.snippet) if part) for hit in result.results)
    invocation.report(result, "\n\n".join(hits) or "No results.")
