"""Why a command could not do its work in the sandbox. A wrong guess costs a question, and allows nothing."""

import posixpath
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from gsv.device.shell import syntax, tags

_OWN_PROCESSES = 2  # bubblewrap's and the wrapper

# In a sandbox these would succeed, and tell of the sandbox.
_ABOUT_THE_MACHINE = frozenset(
    "df findmnt ifconfig ip journalctl kill killall lsblk lsof lsusb mount netstat nvidia-smi pgrep pkill ps ss sudo"  # noqa: SIM905
    " systemctl top w who".split()
)
_NO_NETWORK = re.compile(
    r"resolv|name resolution|service not known|unreachable|ENOTFOUND|EAI_AGAIN|ENETUNREACH|ECONNREFUSED|getaddrinfo"
    r"|connection refused|(not|n't|failed to|unable to) connect|dns error|dial (tcp|udp)|fetch failed",
    re.IGNORECASE,
)
_NO_SOCKET = re.compile(
    r"docker daemon|docker\.sock|podman\.sock|connect to (\w+ ){0,3}(bus|socket)|on socket \"/|open display"
    r"|your authentication agent",
    re.IGNORECASE,
)
_OVERLAY_LIMIT = re.compile(r"Invalid cross-device link|Value too large for defined data type")
_MISSING = re.compile(r"No such file|not found|ENOENT|Read-only file system|cannot (find|open)|can't open", re.I)
_WORD = re.compile(r"[\w./~@+-]+")
_IN_BACKGROUND = re.compile(r"(?<![&>|<])&(?![&>])|\b(nohup|setsid|daemon)\b")
_ENDS_ITS_OWN = re.compile(r"\b(p?kill|wait)\b")
_ABOVE = re.compile(r"\b(du|find|grep|ls|rg|tree)\b[^;|&\n]{0,200} (/|\.\./?)\*?(?=[\s;|&]|$)")
_MOST_WORDS = 500


class Report(NamedTuple):
    processes_left: int
    counts: dict[str, int]

    @classmethod
    def of(cls, text: str) -> "Report":
        processes, *lines = (line.split() for line in text.splitlines())
        pairs = (pair for names, values in zip(lines[::2], lines[1::2], strict=False) for pair in zip(names, values))  # noqa: B905
        return cls(len(processes) - _OWN_PROCESSES, {name: int(value) for name, value in pairs if value.isdecimal()})

    @property
    def tried_network(self) -> bool:
        return any(self.counts.get(name) for name in ("OutNoRoutes", "NoPorts", "AttemptFails"))

    @property
    def had_own_server(self) -> bool:
        return bool(self.counts.get("PassiveOpens"))


def is_about_the_machine(script: str) -> bool:
    return any(command.words[0].value in _ABOUT_THE_MACHINE for command in syntax.parse(script) or ())


def of_command(script: str, output: str, has_failed: bool, report: Report) -> str | None:
    """Returns the reason as it would follow "because"."""
    if report.tried_network:
        is_plain = "network" in tags.warnings(script) and not report.had_own_server
        if is_plain or (has_failed and (_NO_NETWORK.search(output) or not output.strip())):
            return "it needs the network"
    if has_failed and _NO_SOCKET.search(output):
        return "it needs one of this machine's sockets"
    if has_failed and _OVERLAY_LIMIT.search(output):
        return "it renames a folder or changes another user's file, which the sandbox cannot"
    if report.processes_left > 0 and _IN_BACKGROUND.search(script) and not _ENDS_ITS_OWN.search(script):
        return "it leaves a program running"
    return None


def looks_above(script: str) -> bool:
    """The sandbox has the folders above its own, but nearly empty."""
    return bool(_ABOVE.search(script))


def complaints(output: str) -> str:
    """Returns the lines that tell of a missing file."""
    return "\n".join(line for line in output.splitlines() if _MISSING.search(line))


def paths_named(text: str, absolute: Callable[[str], str]) -> Iterator[str]:
    for word in list(dict.fromkeys(_WORD.findall(text)))[:_MOST_WORDS]:
        if word.strip("./"):  # these mean too many other things
            yield posixpath.normpath("/" + absolute(word).lstrip("/"))
