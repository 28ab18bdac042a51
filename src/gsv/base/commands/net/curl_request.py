import mimetypes
import posixpath
import secrets
from argparse import Namespace
from base64 import b64encode
from collections.abc import Callable
from urllib.parse import quote, quote_plus

from gsv.base.commands.declare import Option, UsageError, flag
from gsv.base.commands.invocation import Invocation
from gsv.base.commands.net.request import MAX_TIME, SECRET, with_scheme
from gsv.base.commands.values import count
from gsv.protocol.net import Send


def _tagged(kind: str) -> Callable[[str], tuple[str, str]]:
    return lambda text: (kind, text)


def _data(kind: str, *names: str, help: str) -> Option:
    return Option(*names, dest="data", action="append", type=_tagged(kind), default=[], metavar="DATA", help=help)


OPTIONS = (
    Option("-X", "--request", metavar="METHOD", help="the method"),
    Option("-H", "--header", action="append", default=[], help="a header, as 'Name: value'"),
    _data("text", "-d", "--data", help="form data to POST; @FILE reads a file, and @- standard input"),
    _data("raw", "--data-raw", help="the same, where @ is not special"),
    _data("binary", "--data-binary", help="the same, keeping a file's line breaks"),
    _data("encoded", "--data-urlencode", help="NAME=VALUE or NAME@FILE, with the value encoded"),
    _data("json", "--json", help="JSON to POST"),
    Option("-F", "--form", action="append", default=[], metavar="FIELD", help="multipart NAME=VALUE or NAME=@FILE"),
    Option("-T", "--upload-file", metavar="FILE", help="PUT this file"),
    flag("-G", "--get", help="put the data in the query"),
    flag("-I", "--head", help="ask for the headers only"),
    Option("-u", "--user", dest="login", metavar="USER:PASSWORD", help="basic authentication"),
    Option("-A", "--user-agent", metavar="TEXT", help="the User-Agent header"),
    Option("-e", "--referer", metavar="URL", help="the Referer header"),
    Option("-b", "--cookie", metavar="NAME=VALUE", help="the Cookie header"),
    Option("-r", "--range", metavar="FROM-TO", help="ask for these bytes only"),
    SECRET,
    flag("-L", "--location", help="follow redirects"),
    Option("--max-redirs", type=count, default=10, metavar="N", help="at most this many, up to 20 (default: 10)"),
    flag("-k", "--insecure", help="do not check the certificate"),
    MAX_TIME,
)


def _read(invocation: Invocation, name: str) -> bytes:
    return invocation.read_stdin() if name in ("-", "/dev/stdin") else invocation.read_file(name)


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _piece(invocation: Invocation, kind: str, text: str) -> bytes:
    if kind == "encoded":
        name, sign, value = text.partition("=" if "=" in text else "@")
        content = _bytes(text) if not sign else _bytes(value) if sign == "=" else _read(invocation, value)
        return _bytes(f"{name}={quote_plus(content)}" if sign and name else quote_plus(content))
    if kind == "raw" or not text.startswith("@"):
        return _bytes(text)
    content = _read(invocation, text[1:])
    return content.translate(None, b"\r\n") if kind == "text" else content


def _multipart(invocation: Invocation, fields: list[str]) -> tuple[bytes, str]:
    boundary, body = secrets.token_hex(16), b""
    for field in fields:
        name, sign, value = field.partition("=")
        if not sign:
            raise UsageError("-F takes NAME=VALUE or NAME=@FILE.")
        head = f'Content-Disposition: form-data; name="{quote(name, safe="[] ")}"'
        content = _bytes(value)
        if value.startswith(("@", "<")):
            path, *settings = value[1:].split(";")
            given = {key.strip(): setting for key, _, setting in (each.partition("=") for each in settings)}
            content = _read(invocation, path)
            if value.startswith("@"):
                kind = given.get("type") or mimetypes.guess_type(path)[0] or "application/octet-stream"
                filename = given.get("filename") or posixpath.basename(path)
                head += f'; filename="{filename.translate(_QUOTED)}"\r\nContent-Type: {kind.translate(_QUOTED)}'
        body += _bytes(f"--{boundary}\r\n{head}\r\n\r\n") + content + b"\r\n"
    return body + _bytes(f"--{boundary}--\r\n"), f"multipart/form-data; boundary={boundary}"


_QUOTED = str.maketrans({'"': "%22", "\r": "%0D", "\n": "%0A"})


def _content(invocation: Invocation, args: Namespace) -> tuple[bytes | None, dict[str, str]]:
    if sum(map(bool, (args.data, args.form, args.upload_file))) > 1:
        raise UsageError("Give only one of -d, -F and -T.")
    if args.form:
        body, kind = _multipart(invocation, args.form)
        return body, {"Content-Type": kind}
    if args.upload_file:
        return _read(invocation, args.upload_file), {}
    if not args.data:
        return None, {}
    pieces = [_piece(invocation, kind, text) for kind, text in args.data]
    if any(kind == "json" for kind, _ in args.data):
        return b"".join(pieces), {"Content-Type": "application/json", "Accept": "application/json"}
    return b"&".join(pieces), {} if args.get else {"Content-Type": "application/x-www-form-urlencoded"}


def _headers(args: Namespace, implied: dict[str, str]) -> dict[str, str]:
    if args.cookie and "=" not in args.cookie:
        raise UsageError("There are no cookie files here. Give -b NAME=VALUE.")
    user, _, password = (args.login or "").partition(":")
    named = {
        "User-Agent": args.user_agent,
        "Referer": args.referer,
        "Cookie": args.cookie,
        "Range": args.range and f"bytes={args.range}",
        "Authorization": args.login and f"Basic {b64encode(_bytes(f'{user}:{password}')).decode()}",
    }
    given: dict[str, list[str]] = {}
    for header in args.header:
        name, colon, value = header.partition(":")
        if not colon:
            raise UsageError("-H takes 'Name: value'.")
        given.setdefault(name.strip().title(), []).append(value.strip())
    for name in ("Connection", "Content-Length", "Expect"):  # the kernel sees to these
        given.pop(name, None)
    if "boundary=" in implied.get("Content-Type", ""):  # people often add it by hand, without the boundary
        given.pop("Content-Type", None)
    joined = {name: ("; " if name == "Cookie" else ", ").join(values) for name, values in given.items()}
    return {name: value for name, value in (implied | named | joined).items() if value}


def requests_for(invocation: Invocation, args: Namespace, urls: list[str]) -> list[Send]:
    body, implied = _content(invocation, args)
    query = ""
    if args.get and body is not None:
        query, body = quote(body, safe="%&=+/:,@"), None
    usual = "HEAD" if args.head else "PUT" if args.upload_file else "GET" if body is None else "POST"
    requests = []
    for typed in urls:
        url = with_scheme(typed, "http").partition("#")[0]
        if query:
            url += ("&" if "?" in url else "?") + query
        if args.upload_file and url.endswith("/"):
            url += quote(posixpath.basename(args.upload_file))
        method, redirects = (args.request or usual).upper(), args.max_redirs if args.location else 0
        headers = _headers(args, implied)
        requests.append(Send(url, method, headers, body, args.secret, redirects, args.max_time, not args.insecure))
    return requests
