"""Installing skills into a person's `~/skills.d`. Listing and reading them are in `knowledge`."""

from typing import Annotated, Literal

from msgspec import Meta

from gsv.protocol.calls import Call, Label, Record, Result
from gsv.protocol.knowledge import SkillOrigin
from gsv.protocol.packages import File, Line

Names = Annotated[list[Label], Meta(max_length=1000)]


class Installed(Record):
    name: str
    description: str
    folder: str
    origin: SkillOrigin
    # `kept`: something else has its place, such as a copy that was edited. A warning says what.
    change: Literal["new", "updated", "same", "kept"]
    files: int
    size: int
    scripts: list[str]
    missing: list[str]  # programs that it needs, and the shell lacks


class InstallResult(Result):
    skills: list[Installed]
    warnings: list[str]
    digest: str  # of all that was offered


class Add(Call[InstallResult]):
    """Install the skills in one of: uploaded `files`, a zip or tar `archive`, or a git `url`.

    With `preview`, nothing changes. Giving that result's `digest` as `expect` installs exactly what it showed.
    """

    syscall = "skills.add"
    bulk = ("files", "archive")
    files: list[File] | None = None
    archive: bytes = b""
    url: Annotated[str, Meta(max_length=2000)] | None = None
    label: Annotated[str, Meta(max_length=2000)] = ""  # the upload's path or name
    ref: Label = ""  # a branch or tag of the `url`
    subdir: Line = ""
    only: Names = []
    replace: bool = False  # also a skill that was edited, or came from elsewhere
    preview: bool = False
    expect: Label | None = None


class Update(Call[InstallResult]):
    """Fetch again the named skills, or all that came from git. The options are those of `skills.add`."""

    syscall = "skills.update"
    names: Names = []
    replace: bool = False
    preview: bool = False
    expect: Label | None = None


class RemoveResult(Result):
    removed: list[str]  # paths


class Remove(Call[RemoveResult]):
    """Delete skills, with their files, from the caller's `skills.d` or their agent's."""

    syscall = "skills.remove"
    names: Annotated[list[Label], Meta(min_length=1, max_length=1000)]
    run_as: str | None = None
