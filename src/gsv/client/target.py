"""Which kernel to talk to, and which stored credential belongs to it."""

import os
import re
from importlib import import_module
from urllib.parse import urlsplit

from gsv.base.home import Home
from gsv.client.launcher import ensure_kernel
from gsv.protocol.errors import Invalid, Unauthenticated

_SCHEMES = {"ws": "ws", "wss": "wss", "http": "ws", "https": "wss"}


def normal_url(text: str) -> str:
    """Gives each kernel one spelling, since logins are saved by URL."""
    try:
        parts = urlsplit(text.strip())
        valid = parts.scheme in _SCHEMES and parts.hostname and parts.port != 0 and "@" not in parts.netloc
    except ValueError:
        valid = False
    if not valid:
        raise Invalid(f"{text!r} is not a kernel's URL. Write it as ws://HOST:PORT/ws or wss://HOST/ws.")
    scheme, path, pin = _SCHEMES[parts.scheme], parts.path.rstrip("/") or "/ws", parts.fragment.lower()
    if pin and not (scheme == "wss" and re.fullmatch(r"sha256=[0-9a-f]{64}", pin)):
        raise Invalid(f"{text!r} does not pin a certificate. Copy all of wss://HOST:PORT/ws#sha256=... as printed.")
    return parts._replace(scheme=scheme, netloc=parts.netloc.lower(), path=path, fragment=pin).geturl()


def is_this_machine(host: str) -> bool:
    import ipaddress

    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified


class Target:
    def __init__(self, url: str | None = None, home: Home | None = None) -> None:
        self.home = home or Home()
        chosen = url or os.environ.get("GSV_URL") or self.home.read_settings().url
        self.url = normal_url(chosen) if chosen else None  # None means the local kernel, wherever it listens

    def locate(self) -> str:
        """Returns the URL to connect to. Finding the local kernel starts it."""
        return self.url or ensure_kernel(self.home, lambda: import_module("gsv.client.connection")).url

    def _is_local(self) -> bool:
        if self.url is None:
            return True
        running = self.home.running_kernel()
        return running is not None and normal_url(running.url) == self.url

    @property
    def login_name(self) -> str:
        return "local" if self.url is None or self._is_local() else self.url

    def saved_login(self) -> str | None:
        return self.home.read_settings().logins.get(self.login_name)

    def stored_token(self) -> str:
        if token := self.saved_login():
            return token
        if not self._is_local():
            raise Unauthenticated(
                f"There is no login for {self.url}. Run `gsv --url {self.url} auth login`, or set GSV_TOKEN."
            )
        try:
            return self.home.token.read_text().strip()
        except FileNotFoundError as error:
            raise Unauthenticated(f"{self.home.token} is missing. `gsv kernel restart` makes a new one.") from error
