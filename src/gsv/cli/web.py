import webbrowser
from argparse import Namespace
from urllib.parse import urlsplit

from gsv.base.commands.declare import action, flag
from gsv.cli.host import Host
from gsv.protocol.web import LINK_PATH, CreateLink


@action(flag("--no-open", help="only print the link, as happens without a terminal"))
def web(host: Host, args: Namespace) -> None:
    """Open the web console, signed in by a link that works once, within five minutes."""
    link, kernel = host.call(CreateLink()), urlsplit(host.client.target.locate())
    site = link.public_url or f"{'https' if kernel.scheme == 'wss' else 'http'}://{kernel.netloc}"
    url = f"{site}{LINK_PATH}#{link.code}"  # a fragment stays out of proxies' logs, and link previews cannot use it up
    host.report({"ok": True, "url": url, "expiresAt": link.expires_at}, url)
    if host.json:
        return
    host.note("This link signs in as you. It works once, within five minutes.")
    if (pin := kernel.fragment.removeprefix("sha256=")) and not link.public_url:
        host.note(f"The browser will warn of the kernel's own certificate. Go on if its SHA-256 is {pin}.")
    if host.on_terminal and not args.no_open and not webbrowser.open(url):
        host.note("No browser was found here. Open the link yourself.")
