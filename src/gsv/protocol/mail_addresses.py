"""Mail addresses in one spelling, so that what a person approves or grants is what the server is given."""

import re

from gsv.protocol.errors import Invalid

_ADDRESS = re.compile(r"[a-z0-9#$&'*+/=?^_`{|}~.-]{1,64}@[a-z0-9-]+(?:\.[a-z0-9-]+)*")  # `%` and `!` would route it on
_NAMED = re.compile(r'\s*(?:(?P<name>"[^"]*"|[^<>@";]*)\s*<(?P<inner>[^<>]*)>|(?P<bare>[^\s<>,;]+))\s*(?:[,;]|\Z)')


def bare_address(typed: str) -> str:
    """A domain in another script is given in ASCII, where it cannot pass for a well-known one."""
    local, _, domain = typed.strip().lower().removeprefix("mailto:").rpartition("@")
    try:
        address = f"{local}@{domain.encode('idna').decode()}"
    except UnicodeError:
        address = ""
    if not _ADDRESS.fullmatch(address) or "=?" in address:  # a mail program would decode that to other text
        raise Invalid(f"{typed[:100]!r} is not a mail address. Write it as name@example.com.")
    return address


def named_addresses(typed: str) -> list[tuple[str, str]]:
    """Reads `Ann <ann@example.com>, bob@example.com` as names and addresses. It refuses what it cannot read whole."""
    if not typed.isprintable():
        raise Invalid("An address must be one line.")
    found, at, typed = [], 0, typed.strip()
    while at < len(typed):
        if not (one := _NAMED.match(typed, at)):
            raise Invalid(f"{typed[:100]!r} is not a list of mail addresses. Put commas between them.")
        found.append(((one["name"] or "").strip(' "'), bare_address(one["bare"] or one["inner"])))
        at = one.end()
    return found
