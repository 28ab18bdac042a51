"""Syscalls for packages, and the manifest in which a package declares what it is and what it needs."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from gsv.protocol.calls import Arguments, Call, Label, Record, Result
from gsv.protocol.errors import TooLarge

MANIFEST = "package.toml"
MAX_FILES = 5000
MAX_BYTES = 32 * 2**20

Line = Annotated[str, Meta(max_length=500)]
Lines = Annotated[list[Line], Meta(max_length=50)]
Text = Annotated[str, Meta(min_length=1, max_length=20_000)]


def check_size(count: int, size: int, what: str = "A package") -> None:
    if count > MAX_FILES or size > MAX_BYTES:
        raise TooLarge(
            f"{what} may hold {MAX_FILES} files and {MAX_BYTES // 2**20} MiB. Take out what this one does not need."
        )


class _Declared(Struct, forbid_unknown_fields=True, omit_defaults=True):
    pass


class Command(_Declared):
    run: Text  # a native script
    description: Line = ""


class Agent(_Declared):
    prompt: Text
    description: Line = ""
    capabilities: Lines | None = None  # fewer than the package's


class Schedule(_Declared):
    cron: Label
    command: Line = ""  # one of the package's
    prompt: Text | None = None
    agent: Line = ""
    allow: Lines = []  # grants for this schedule alone


class App(_Declared):
    prompt: Text
    agent: Line = ""


class Manifest(_Declared):
    name: str
    description: Line = ""
    version: Label = ""
    capabilities: Lines = []
    folders: Lines = []  # ~/PATH or ~/PATH:rw, in the person's home
    allow: Lines = []  # grants: web, host:HOST, mcp:SERVER/TOOL, folder:~/PATH
    secrets: Lines = []  # the person's stored secrets that it may use, by name
    setup: Line = ""  # what to tell the person once it is enabled
    commands: Annotated[dict[str, Command], Meta(max_length=50)] = {}
    agents: Annotated[dict[str, Agent], Meta(max_length=10)] = {}
    schedules: Annotated[dict[str, Schedule], Meta(max_length=10)] = {}
    apps: Annotated[dict[str, App], Meta(max_length=10)] = {}


class PackageInfo(Result):
    name: str
    state: Literal["unapproved", "disabled", "enabled"]
    origin: str
    source: str
    commit: str  # the source's newest
    approved_commit: str | None
    manifest: Manifest | None  # of the newest commit
    fault: str | None  # why that commit has no usable manifest
    skills: list[str]  # in that commit
    approved_manifest: Manifest | None
    needed_by: list[str] = []  # the person's own schedules that run as one of its accounts


class File(Arguments):
    bulk = ("data",)
    path: str
    data: bytes = b""
    executable: bool = False


class Add(Call[PackageInfo]):
    """Add a package from one of: uploaded `files`, a native `folder`, a git `url` or a shipped `example`.

    Nothing in it runs yet. Only a person can give `files` or `url`.
    """

    syscall = "pkg.add"
    bulk = ("files",)
    files: list[File] | None = None
    folder: str | None = None
    url: Annotated[str, Meta(max_length=2000)] | None = None
    example: Label | None = None
    ref: Label = ""  # a branch or tag of the `url`
    subdir: Line = ""
    update: bool = False  # make it the next commit of the package of that name


class Example(Record):
    name: str
    description: str


class ListResult(Result):
    packages: list[PackageInfo]
    examples: list[Example]


class List(Call[ListResult]):
    """List the caller's packages, or only the one named."""

    syscall = "pkg.list"
    name: Label | None = None


class ReviewResult(Result):
    package: PackageInfo
    pid: str
    run_id: str
    is_child: bool  # of the calling process, which then gets the verdict as an event


class Review(Call[ReviewResult]):
    """Start a review process that can read the package's source and nothing else. It recommends, and cannot approve."""

    syscall = "pkg.review"
    name: Label


class Approve(Call[PackageInfo]):
    """Approve one commit and its manifest: `commit`, or else the one that the person last added or had reviewed."""

    syscall = "pkg.approve"
    name: Label
    commit: Label | None = None


class Enable(Call[PackageInfo]):
    """Turn on the approved commit's skills, agents, commands, schedules and app processes."""

    syscall = "pkg.enable"
    name: Label


class Disable(Call[PackageInfo]):
    """Stop all that a package runs, and take back its rights. Its files stay."""

    syscall = "pkg.disable"
    name: Label


class RemoveResult(Result):
    name: str
    kept_at: str | None  # where its accounts' files went


class Remove(Call[RemoveResult]):
    """Remove a package with its source and accounts. `force` is needed if the source was changed here."""

    syscall = "pkg.remove"
    name: Label
    force: bool = False


class RunResult(Result):
    exit_code: int
    stdout: str
    stderr: str


class Run(Call[RunResult]):
    """Run one of an enabled package's commands, as the package's account."""

    syscall = "pkg.run"
    name: Label
    command: Label
    args: Annotated[list[Annotated[str, Meta(max_length=100_000)]], Meta(max_length=1000)] = []
