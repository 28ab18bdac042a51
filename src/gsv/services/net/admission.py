"""Judges one web request as `net.fetch`. It matters who composed it, since an address can carry data."""

import hashlib
import re
from typing import Any

from yarl import URL

from gsv.kernel.approval import links
from gsv.kernel.approval.actions import Action
from gsv.kernel.config import keys
from gsv.kernel.config.settings import Settings
from gsv.kernel.context import Context
from gsv.protocol.errors import Forbidden
from gsv.protocol.net import PAGE_TYPES, Fetch, Send, is_plain_read
from gsv.protocol.oversight import GrantKind, GrantScope
from gsv.protocol.remedies import Remedy
from gsv.protocol.sizes import size_text

_BODY_SHOWN_BYTES = 100_000
_LONGEST_PAGE_PATH = 200
_USUAL_HEADERS = {
    "Accept": re.compile(
        rf"{re.escape(PAGE_TYPES)}|\*/\*|text/(html|plain|csv|markdown|xml)|application/(json|xml|(rss|atom)\+xml)"
    ),
    "User-Agent": re.compile(r"Mozilla/5\.0"),
}


class _Redirect(Action):
    def fingerprint(self) -> str:
        """An approval is for where one request leads, since a site may add a new token each time."""
        return hashlib.sha256(self.effect.encode()).hexdigest()


def require_network(settings: Settings) -> None:
    if not settings[keys.NETWORK_ENABLED]:
        raise Forbidden(
            "Web access is off.",
            remedy=Remedy(
                "An administrator can set config/shell/network_enabled to true.",
                "Turn it on.",
                "search",
                admin_only=True,
            ),
        )


def scope(kind: GrantKind, value: str = "") -> GrantScope:
    return GrantScope(kind, Fetch.syscall, value)


def declare_first(ctx: Context, syscall: str, url: URL, request: Send) -> Action:
    action, acting = action_for(url, request), ctx.caller.process
    if acting and _only_reads(url, request):
        if seen := links.where_seen(ctx.tx, acting, url):
            action.scope = scope("read", links.site_of(url))
        if ctx.was_approved(action):
            links.note_approval(ctx.tx, acting, url)
        elif seen and links.take_free_read(ctx.tx, acting, url, seen):
            action.tags -= {"composed"}
    declare(ctx, syscall, action)
    return action


def redirect_action(first: Action, url: URL, request: Send, *, is_trusted: bool) -> Action:
    usual = action_for(url, request)
    action = _Redirect(*(getattr(usual, name) for name in Action.__struct_fields__))
    action.effect = f"{first.fingerprint()} {links.site_of(url)}"
    action.detail = f"{first.args['url']} leads on to:\n{action.detail}"
    if is_trusted:
        action.tags -= {"composed"}
    return action


def declare(ctx: Context, syscall: str, action: Action) -> None:
    ctx.declare(action)
    # A rule that names net.send or net.search binds too, rather than silently never matching.
    if syscall != Fetch.syscall and any(policy.names(syscall) for policy in ctx.caller.policies):
        ctx.declare(Action(syscall, action.args, action.subject, action.tags, wording=action.wording))


def action_for(url: URL, request: Send) -> Action:
    site, is_plain = links.site_of(url), is_plain_read(request) and not url.user
    action = Action(
        Fetch.syscall,
        _arguments(url, request),
        f"{request.method} {url.origin()}{url.raw_path}",  # a query may hold a key
        frozenset({"network", "composed"} if is_plain else {"network", "composed", "mutating"}),
        effect=f"{url.raw_user}:{url.raw_password} {hashlib.sha256(request.body or b'').hexdigest()}",
        wider_scopes=(scope("send", site), scope("host", url.raw_host or ""), *([scope("web")] if is_plain else [])),
        detail=_detail(url, request),
        source=f"the site {site}",
    )
    if not _only_reads(url, request) or len(url.raw_path) > _LONGEST_PAGE_PATH:
        action.scope, action.wording = scope("send", site), f"send {_what_is_sent(request)} to {site}"
    elif url.raw_query_string:  # a query is the usual way to hand a site some data
        action.scope, action.wording = scope("read", f"{site}{url.raw_path}?"), f"open {site} with the query below"
    else:
        action.scope, action.wording = scope("read", site), f"read a page of {site} and follow its links on that site"
    return action


def _only_reads(url: URL, request: Send) -> bool:
    """Any header but these few is text of the model's own."""
    is_usual = (
        name in _USUAL_HEADERS and _USUAL_HEADERS[name].fullmatch(text) for name, text in request.headers.items()
    )
    return is_plain_read(request) and not url.user and all(is_usual)


def _what_is_sent(request: Send) -> str:
    what = f"{size_text(len(request.body))} of data" if request.body else "the request below"
    return f"{what}, with your secret {request.secret}," if request.secret else what


def _arguments(url: URL, request: Send) -> dict[str, Any]:
    arguments: dict[str, Any] = {"method": request.method, "url": f"{url.origin()}{url.raw_path_qs}"}
    if request.headers:
        arguments["headers"] = request.headers
    if request.secret:
        arguments["secret"] = request.secret
    if request.body:
        arguments["body"] = request.body[:_BODY_SHOWN_BYTES].decode(errors="replace")
    return arguments


def _detail(url: URL, request: Send) -> str:
    """Describes all that would be sent. A login is shown too, since the model chose its text."""
    lines = [f"{request.method} {url}"]
    lines += [f"  {name} = {value}" for name, value in url.query.items() if f"{name}={value}" not in str(url)]
    lines += [f"{name}: {value}" for name, value in request.headers.items() if (name, value) != ("Accept", PAGE_TYPES)]
    if body := request.body:
        lines += ["", body[:_BODY_SHOWN_BYTES].decode(errors="replace")]
        if len(body) > _BODY_SHOWN_BYTES:
            lines.append(f"(and {size_text(len(body) - _BODY_SHOWN_BYTES)} more, which is not shown)")
    return "\n".join(lines)
