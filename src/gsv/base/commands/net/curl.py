"""`curl`: the common options and exit statuses of the real one, on the kernel's web requests."""

import posixpath
import re
import time
from argparse import Namespace
from urllib.parse import urljoin

from gsv import __version__
from gsv.base.commands.declare import Option, UsageError, action, flag
from gsv.base.commands.invocation import Invocation
from gsv.base.commands.net.curl_request import OPTIONS, requests_for
from gsv.base.commands.net.request import make
from gsv.protocol.errors import TimedOut, TooLarge, Unavailable
from gsv.protocol.net import Response, Send

_HTTP_ERROR = 22
_STATUS_BY_ERROR = {TimedOut: 28, TooLarge: 63, Unavailable: 56}
_STATUS_BY_REASON = {"dns": 6, "connect": 7, "tls": 35, "redirects": 47, "certificate": 60}
_NO_RESPONSE = Response("", 0, "", [], "", None)
_VARIABLE = re.compile(r"%\{(\w*)\}|%%|\\[nrt]")
_ESCAPES = {"%%": "%", r"\n": "\n", r"\r": "\r", r"\t": "\t"}


@action(
    Option("urls", nargs="*", default=[], metavar="URL", help="http is assumed"),
    Option("--url", dest="more_urls", action="append", default=[], metavar="URL", help="the same"),
    *OPTIONS,
    Option("-o", "--output", action="append", default=[], metavar="FILE", help="save the body"),
    flag("-O", "--remote-name", help="save it under the URL's last part"),
    flag("-i", "--include", help="print the last response's headers before the body"),
    Option("-D", "--dump-header", metavar="FILE", help="save those headers; `-` prints them"),
    Option("-w", "--write-out", metavar="FORMAT", help="print this afterwards, with variables such as http_code"),
    flag("-f", "--fail", help="for a status of 400 or more, print no body and exit with 22"),
    flag("--fail-with-body", help="the same, but print the body"),
    flag("-v", "--verbose", help="print the request line and the response's headers on standard error"),
    flag("-V", "--version", help="say which curl this is"),
    flag(
        *("-s", "-S", "-g", "-N", "-#", "--silent", "--show-error", "--globoff", "--no-buffer", "--progress-bar"),
        *("--no-progress-meter", "--http1.1", "--compressed"),
        help="accepted, and always in effect or needless",
    ),
    Option("--connect-timeout", metavar="SECONDS", help="accepted; --max-time bounds the whole request"),
    Option("--retry", "--retry-delay", "--retry-max-time", metavar="N", help="accepted; a request is made only once"),
)
def curl(invocation: Invocation, args: Namespace) -> int:
    """Make a web request, with curl's common options. To read a page, `fetch` is shorter."""
    if args.version:
        invocation.say(f"curl (gsv {__version__}): http and https. `curl --help` lists the options.")
        return 0
    if not (urls := args.urls + args.more_urls):
        raise UsageError("Give a URL.")
    if option := next((url for url in urls if url.startswith("-")), None):  # argparse takes -4 for a number
        raise UsageError(f"There is no option {option} here. See `curl --help`.")
    _written_out(args.write_out or "", _NO_RESPONSE, 0)  # a mistake must show before the request is made
    requests = requests_for(invocation, args, urls)
    named = args.output[: len(requests)]
    outputs = named + [_remote_name(each.url) if args.remote_name else "-" for each in requests[len(named) :]]
    statuses = [_transfer(invocation, args, *pair) for pair in zip(requests, outputs, strict=True)]
    return max(statuses)


def _transfer(invocation: Invocation, args: Namespace, request: Send, output: str) -> int:
    began, response = time.monotonic(), _NO_RESPONSE
    try:
        response = make(invocation, request)
    except (TimedOut, TooLarge, Unavailable) as error:
        status = _STATUS_BY_REASON.get((error.details or {}).get("reason", ""), _STATUS_BY_ERROR.get(type(error), 1))
        invocation.note(f"curl: ({status}) {error}")
    else:
        status = _show(invocation, args, request, response, output)
    if args.write_out:
        invocation.write(_written_out(args.write_out, response, time.monotonic() - began).encode())
    return status


def _show(invocation: Invocation, args: Namespace, request: Send, response: Response, output: str) -> int:
    lines = [f"HTTP/1.1 {response.status} {response.reason}", *(f"{name}: {value}" for name, value in response.headers)]
    head = "\r\n".join([*lines, "", ""]).encode()
    failed = response.status >= 400 and (args.fail or args.fail_with_body)
    if args.verbose:
        invocation.note("\n< ".join([f"> {request.method} {response.url}", *lines]))
    if args.dump_header:
        _save(invocation, args.dump_header, head)
    if invocation.json:
        invocation.write_json(response)
    elif not (failed and args.fail):
        _save(invocation, output, head + response.body if args.include or args.head else response.body)
    if response.note:
        invocation.note(f"curl: {response.note}")
    if failed:
        invocation.note(f"curl: ({_HTTP_ERROR}) The server answered {response.status} {response.reason}.")
    return _HTTP_ERROR if failed else 1 if response.note else 0


def _save(invocation: Invocation, path: str, data: bytes) -> None:
    if path in ("-", "/dev/stdout"):
        invocation.write(data)
    elif path == "/dev/stderr":
        invocation.write_error(data)
    elif path != "/dev/null":
        invocation.write_file(path, data)


def _remote_name(url: str) -> str:
    name = posixpath.basename(url.partition("?")[0].partition("://")[2].partition("/")[2])
    if name in ("", ".", ".."):
        raise UsageError("The URL does not end in a file name. Use -o FILE.")
    return f"./{name}"


def _written_out(template: str, response: Response, seconds: float) -> str:
    location = response.header("location")
    values = {
        "http_code": f"{response.status:03}",
        "response_code": f"{response.status:03}",
        "content_type": response.header("content-type"),
        "size_download": str(len(response.body)),
        "time_total": f"{seconds:.6f}",
        "url_effective": response.url,
        "redirect_url": urljoin(response.url, location) if location.startswith("/") else location,
    }

    def value(found: re.Match[str]) -> str:
        if found[1] is not None and found[1] not in values:
            raise UsageError(f"-w has no variable {found[1]!r} here. It has: {', '.join(values)}.")
        return _ESCAPES.get(found[0]) or values[str(found[1])]

    return _VARIABLE.sub(value, template)
