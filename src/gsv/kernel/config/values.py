"""Parsers for config values. Each takes text as a person typed it, and raises `ValueError` with the remedy."""

import math
import re
from collections.abc import Callable
from ipaddress import ip_network
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, available_timezones

from yarl import URL

from gsv.protocol.catalog import nearest
from gsv.protocol.sizes import parse_size_bytes

_LARGEST = 2**53


def text(value: str) -> str:
    return value


def line(value: str) -> str:
    if not value or not value.isprintable():
        raise ValueError("it must be one line of text, and not empty. To remove a value, use `gsv config unset`.")
    return value


def whole(least: int = 1, most: int = _LARGEST) -> Callable[[str], int]:
    def parse(value: str) -> int:
        if not re.fullmatch(r"[0-9][0-9_]{0,20}(?<!_)", value) or not least <= int(value.replace("_", "")) <= most:
            span = f"of {least} or more" if most == _LARGEST else f"from {least} to {most}"
            raise ValueError(f"{value!r} is not a whole number {span}. Write digits only.")
        return int(value.replace("_", ""))

    return parse


def dollars_or_off(value: str) -> float:
    if value.lower() == "off":
        return math.inf
    if not re.fullmatch(r"\$?([0-9]{1,9}(\.[0-9]*)?|\.[0-9]+)", value):
        raise ValueError(f"{value!r} is not an amount of US dollars. Write it as 2.50, or `off` for no limit.")
    return float(value.lstrip("$"))


def prices(value: str) -> dict[str, tuple[float, float, float]]:
    """Returns for each model, the dollars for a million tokens of input, of output and of cached input."""
    amount, found = r"\$?([0-9]{1,6}(?:\.[0-9]+)?|\.[0-9]+)", {}
    for item in line(value).split(","):
        if not (match := re.fullmatch(rf"\s*(\S+?)\s*=\s*{amount}/{amount}(?:/{amount})?\s*", item)):
            raise ValueError(
                f"{item.strip()!r} is not a price. Write MODEL=INPUT/OUTPUT in dollars for a million tokens,"
                " as in my-model=0.50/2, with commas between models."
            )
        found[match[1]] = float(match[2]), float(match[3]), float(match[4] or match[2])
    return found


def count_or_off(value: str) -> float:
    return math.inf if value.lower() == "off" else whole(0)(value)


def one_of(*choices: str) -> Callable[[str], str]:
    def parse(value: str) -> str:
        if value.lower() not in choices:
            raise ValueError(f"{value!r} is not one of {', '.join(choices)}.{nearest(value, choices)}")
        return value.lower()

    return parse


def flag(value: str) -> bool:
    return one_of("true", "false", "on", "off")(value) in ("true", "on")


def url(value: str) -> str:
    parts = urlsplit(line(value))
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or " " in value:
        raise ValueError("it must be a full URL, such as http://localhost:8080/v1/chat/completions.")
    return value


def hosts(value: str) -> frozenset[str]:
    names = frozenset(value.lower().replace(",", " ").split())
    for name in names:
        if not re.fullmatch(r"[\w.-]+(/[0-9]+)?|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*(/[0-9]+)?", name):
            raise ValueError(f"{name!r} is not a host, an address or a range such as 10.0.0.0/8. Give no port or URL.")
        if "/" in name:
            ip_network(name, strict=False)
    return names


def zone(value: str) -> ZoneInfo:
    try:
        return ZoneInfo(value)
    except (KeyError, ValueError, OSError):
        names = {name.lower(): name for name in available_timezones()}
        if value.lower() in names:
            return ZoneInfo(names[value.lower()])
        raise ValueError(
            f"{value!r} is not a time zone such as Europe/Berlin.{nearest(value, names.values())}"
        ) from None


def size_or_off(value: str) -> float:
    return math.inf if value.lower() == "off" else parse_size_bytes(value)


def site(text: str) -> URL | None:
    """Returns a scheme, host and port with nothing else, in one spelling."""
    try:
        url = URL(text)
        is_bare = url.raw_path_qs in ("", "/") and not url.fragment and "@" not in text and " " not in text
        if url.scheme in ("http", "https") and url.raw_host and url.port and is_bare:
            return url.origin().with_port(None if url.is_default_port() else url.port)
    except ValueError:
        pass
    return None


def public_url(text: str) -> str:
    if url := site(text):
        return str(url)
    raise ValueError("it must be a scheme and a host with no path, such as https://gsv.example.org.")
