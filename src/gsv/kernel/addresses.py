"""Which network addresses the kernel may reach for someone who is not an administrator."""

import re
from contextlib import suppress
from functools import partial
from ipaddress import IPv6Address, ip_address, ip_network

from yarl import URL

from gsv.models.routes import permitted_addresses
from gsv.protocol.errors import Forbidden, Invalid, Unavailable
from gsv.protocol.remedies import Remedy

_NAT64 = ip_network("64:ff9b::/96")
_LOCAL_NAME = re.compile(r"^[^.]*$|^[0-9.]+$|:|\.(localhost|local|lan|internal|home\.arpa)$")
_MEANINGFUL_ESCAPE = re.compile(r"%(?=2[0-9a-cf]|3[a-f]|40|5[b-e])", re.I)  # of punctuation, other than `-._~`


def is_reachable(allowed_private: frozenset[str], host: str, ip: str) -> bool:
    """`ip` is the address that `host` resolved to, and the one that will be connected to."""
    address = ip_address(ip.partition("%")[0])
    if isinstance(address, IPv6Address):  # these carry an IPv4 address inside
        inner = ip_address(address.packed[-4:]) if address in _NAT64 else address.ipv4_mapped or address.sixtofour
        address = inner or address
    is_special = address.is_multicast or address.is_reserved or getattr(address, "is_site_local", False)
    if (address.is_global and not is_special) or host.lower().rstrip(".") in allowed_private:
        return True
    for entry in allowed_private:
        with suppress(ValueError):  # a host name, which was compared above
            if address in ip_network(entry, strict=False):
                return True
    return False


async def reachable_addresses(url: URL, allowed_private: frozenset[str]) -> list[str]:
    """Returns at least one address. The request must go to one of them."""
    host = url.raw_host or ""
    try:
        addresses = await permitted_addresses(url, partial(is_reachable, allowed_private, host))
    except (OSError, UnicodeError) as error:
        raise unknown_host(host) from error
    if not addresses:
        raise Forbidden(
            f"{host} is at a private address, which this account may not reach.",
            remedy=Remedy(
                "An administrator can add the host to config/net/allow_private.",
                "Allow it under Private hosts.",
                "system",
                admin_only=True,
            ),
        )
    return addresses


def is_local_name(url: URL) -> bool:
    """Looking such a name up tells no outsider anything, so it can be done before anyone is asked."""
    return bool(_LOCAL_NAME.search(url.raw_host or ""))


def unknown_host(host: str) -> Unavailable:
    return Unavailable(f"The host {host} was not found. Check its spelling and the network.", {"reason": "dns"})


def web_url(text: str) -> URL:
    """Returns the URL in one spelling, so that what a policy judges is what is requested."""
    try:
        url = URL(text.strip())
        host = (url.raw_host or "").rstrip(".")
        if url.scheme in ("http", "https") and re.fullmatch(r"[a-z0-9_.:-]+", host) and url.port:
            # yarl would decode escapes such as %2F in a query, and so break a signed URL.
            target = URL(_MEANINGFUL_ESCAPE.sub("%25", text.strip())).raw_path_qs.replace("%25", "%")
            site = url.with_host(host).with_port(None if url.is_default_port() else url.port).with_path("")
            return URL(f"{site}{target}", encoded=True)
    except ValueError as error:
        raise Invalid("That URL's host or port is not valid. Write it as https://HOST/PATH.") from error
    raise Invalid("That is not an http or https URL. Write it as https://HOST/PATH.")
