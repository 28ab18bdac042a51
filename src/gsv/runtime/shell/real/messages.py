"""What the kernel and a runner say to each other, besides the messages that both shells use.

The kernel sends a `Job`. Before each request and at the end, the runner reports what was read and what has changed.
Before each answer, the kernel sends what others have changed. A long script also asks for that by itself.
"""

from typing import Literal

from msgspec import Struct

from gsv.runtime.shell.messages import Finished, Message, Output, Script, SyscallRequest

# The runner's own view. The sandbox sees `SYSTEM`'s folders at its top.
LOWER, SCRATCH, MERGED, SYSTEM = "/.gsv/lower", "/.gsv/scratch", "/.gsv/merged", "/.gsv/system"
INSTALLED = "/opt/installed"
HOST_PATH = "/usr/local/bin:/usr/bin:/usr/sbin"  # where a script finds the host's programs
PROXY = ("127.0.0.1", 3128)
# A file that enters the mirror under a running script says in this attribute which version it is. The overlay copies
# the attribute with the file, so the kernel learns which version the script appended to.
ORIGIN = "user.gsv.origin"
SYSTEM_FOLDERS = ("usr", "etc", "opt")


class Entry(Message):
    """The present state of one path."""

    bulk = ("data",)
    path: str
    kind: Literal["file", "dir", "link", "gone"]
    mode: int = 0
    modified_at: int | None = None  # None for a time at which the script was running
    data: bytes = b""  # a file's content, or a link's target
    origin: str = ""  # the file's `ORIGIN`


class WasRead(Message):
    paths: list[str]
    is_complete: bool
    rewritten: set[str] = set()  # the script wrote these before it read them


class AnyNews(Message):
    """Asks whether others have changed what the sandbox shows."""


class Refresh(Message):
    """Asks for those changes."""


class Declined(Message):
    """The script had just written these files, so it was not given the kernel's version."""

    paths: list[str]


class InstalledSize(Message):
    size: int


class Limits(Struct):
    memory_bytes: int
    processes: int
    scratch_bytes: int
    installed_bytes: int


class Job(Message):
    script: Script
    limits: Limits
    installed_bytes: int
    umask: int
    may_install: bool
    watched: list[str]  # the folders in which reads are reported
    etc: dict[str, str]
    extras: list[Entry]  # what this script sees beyond the mirror


FromRunner = Entry | WasRead | AnyNews | Refresh | Declined | InstalledSize | SyscallRequest | Output | Finished
