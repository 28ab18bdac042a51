"""Saying which credentials still work, and asking whether to end them."""

from gsv.cli.host import Host
from gsv.protocol.accounts import Credential


def agrees(host: Host, question: str) -> bool:
    """The answer is no, unless someone at a terminal says yes."""
    return host.can_ask and host.ask(f"{question} [y/N] ").lower() in ("y", "yes")


def tell_of(host: Host, heading: str, credentials: list[Credential]) -> None:
    lines = (f"  {it.username}: {it.kind} {it.id} {it.label}".rstrip() for it in credentials)
    host.note("\n".join([heading, *lines]))
