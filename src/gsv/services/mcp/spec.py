"""How to reach a server, and which parts of that are secret."""

import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from urllib.parse import parse_qsl, unquote

from msgspec import Struct

from gsv.kernel.addresses import web_url
from gsv.kernel.headers import check_header
from gsv.protocol.errors import Invalid
from gsv.protocol.mcp import Add, OAuthClient, Transport
from gsv.protocol.remedies import Remedy

_SECRET_NAME = re.compile(r"key|token|secret|pass|auth|credential|cookie|session|sig|dsn|(?<![a-z])pat\b|pwd", re.I)
_LOOKS_RANDOM = re.compile(r"(?=.*[0-9])(?=.*[A-Za-z])[\w+=-]{20,}")
_FLAG = re.compile(r"--?[\w-]+")
_NAMED_IN_WORD = re.compile(r"([\w-]+)(?:=|:(?!//) ?)(.+)")  # as in --token=X or Authorization: X
_PASSWORD_IN_URL = re.compile(r"://[^/:@\s]*:([^/\s]+)@")


class Program(Struct, tag=True):
    command: list[str]
    env: dict[str, str]
    cwd: str | None
    timeout_ms: int | None = None
    roots: list[str] = []


class Remote(Struct, tag=True):
    url: str
    transport: Transport
    oauth_client: OAuthClient | None
    timeout_ms: int | None = None


Spec = Program | Remote


def spec_of(args: Add) -> Spec:
    if bool(args.url) == bool(args.command):
        raise Invalid(
            "Give either a URL or a command.", remedy=Remedy("Use `mcp add NAME URL`, or `mcp add NAME -- COMMAND...`.")
        )
    if args.url:
        if args.env or args.cwd or args.roots:
            raise Invalid("Only a command has an environment and folders. Give a URL its secrets as headers.")
        for name, value in args.transport.headers.items():
            check_header(name, value)
        return Remote(str(web_url(args.url)), args.transport, args.oauth_client, args.timeout_ms)
    if args.transport != Transport() or args.oauth_client:
        raise Invalid("Only a URL has headers, a transport and OAuth. Give a command its secrets with --env.")
    for name in args.env:
        if name.startswith("GSV_") or not re.fullmatch(r"[^=\0]+", name):
            raise Invalid(f"A server cannot be given the variable {name[:100]!r}. Leave it out.")
    for root in args.roots:
        if not (Path(root).is_absolute() and Path(root).is_dir()):
            raise Invalid(f"The root {root[:200]!r} is no folder of the kernel's host. Give one by its absolute path.")
    return Program(args.command, args.env, args.cwd, args.timeout_ms, args.roots)


def secrets_of(spec: Spec) -> Iterator[str]:
    """Only some values count: results would be wrong without the folder, account or time zone a server was given."""
    if isinstance(spec, Program):
        words = spec.command[1:]
        named = [*spec.env.items(), *((a if _FLAG.fullmatch(a) else "", b) for a, b in pairwise(spec.command))]
        named += [(found[1], found[2]) for word in words if (found := _NAMED_IN_WORD.fullmatch(word))]
    else:
        url = web_url(spec.url)
        named = [*spec.transport.headers.items(), *parse_qsl(url.raw_query_string), ("", spec.url)]
        named += [("", part) for part in url.parts]
        named += [("secret", spec.oauth_client.client_secret or "")] if spec.oauth_client else []
    for name, value in named:
        if (_SECRET_NAME.search(name) and not value.startswith(("/", "--"))) or _LOOKS_RANDOM.fullmatch(value):
            yield from (value, value.rpartition(" ")[2])  # the second drops a scheme such as Bearer
        for password in _PASSWORD_IN_URL.findall(value):
            yield from (password, unquote(password))
