"""`fetch`: a page as Markdown."""

from argparse import Namespace

from msgspec.structs import replace

from gsv.base.commands.declare import EXIT_FAILED, Option, action
from gsv.base.commands.invocation import Invocation
from gsv.base.commands.net.request import MAX_TIME, SECRET, make, with_scheme
from gsv.protocol.net import PAGE_TYPES, Send

_ERROR_PAGE_CHARS = 1000


@action(
    Option("address", metavar="URL", help="https is assumed"),
    Option("--render", choices=("auto", "always", "never"), default="auto", help="when to run the page's JavaScript"),
    Option("--screenshot", metavar="FILE", help="also save a picture of the page, as PNG"),
    MAX_TIME,
    SECRET,
)
def fetch(invocation: Invocation, args: Namespace) -> int:
    """Read a web page as Markdown, following redirects. Other text, such as JSON, is printed as it is.

    A page with scripts and next to no text is run in Chromium. If another lacks something, try `--render always`.
    For a long page, pipe it to `head` or `grep`, or save it to a file.
    """
    url = with_scheme(args.address, "https")
    request = Send(url, "GET", {"Accept": PAGE_TYPES}, None, args.secret, 10, args.max_time, markdown=True)
    page = make(invocation, replace(request, render="screenshot" if args.screenshot else args.render))
    text = (page.text or "").removesuffix("\n")
    if page.status >= 300:
        invocation.note(f"fetch: {page.url} answered {page.status} {page.reason}.")
        invocation.note(page.note or text[:_ERROR_PAGE_CHARS])
        invocation.report(page, "")
        return EXIT_FAILED
    if page.screenshot:
        invocation.write_file(args.screenshot, page.screenshot)
    if page.note:
        invocation.note(f"fetch: {page.note}")
    elif not text:
        invocation.note("fetch: the page has no text. `curl` shows its source.")
    invocation.report(replace(page, screenshot=None), text)
    return 0
