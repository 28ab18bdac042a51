"""File syscalls. The first five are also the model's tools, so their text is part of every prompt."""

from typing import Annotated, Literal

from msgspec import Meta

from gsv.protocol.calls import Arguments, Call, Count, Positive, Record, Result

MAX_FILE_BYTES = 64 * 2**20
NATIVE_TARGET = "gsv"

Kind = Literal["file", "dir", "link"]


class Media(Record):
    bulk = ("data",)
    mime_type: str
    data: str  # base64


class ReadResult(Result):
    bulk = ("image",)
    path: str
    content: str = ""
    lines: int = 0
    size: int = 0
    truncated: bool = False
    files: list[str] | None = None
    directories: list[str] | None = None
    image: Media | None = None


class Read(Call[ReadResult]):
    """Read text or a document (PDF, Office, e-mail) as numbered lines, view an image, or list a directory."""

    syscall = "fs.read"
    path: str
    offset: Annotated[Count, Meta(description="Lines to skip")] = 0
    limit: Annotated[Positive, Meta(description="Most lines to return")] | None = None
    target: str = NATIVE_TARGET


class WriteResult(Result):
    path: str
    size: int


class Write(Call[WriteResult]):
    """Create or replace a file, with its parent directories, or append to it."""

    syscall = "fs.write"
    bulk = ("content",)
    path: str
    content: str
    append: bool = False
    target: str = NATIVE_TARGET


class EditResult(Result):
    path: str
    replacements: int


class Replacement(Arguments):
    old_string: str
    new_string: str
    replace_all: bool = False


class Edit(Call[EditResult]):
    """Replace exact text in a file. oldString must occur once, unless replaceAll is set."""

    syscall = "fs.edit"
    bulk = ("old_string", "new_string")
    path: str
    old_string: str
    new_string: str
    replace_all: bool = False
    target: str = NATIVE_TARGET
    more: Annotated[list[Replacement], Meta(max_length=100, description="Further edits, in order; all or none")] = []


class DeleteResult(Result):
    path: str


class Delete(Call[DeleteResult]):
    """Delete a file or an empty directory."""

    syscall = "fs.delete"
    path: str
    target: str = NATIVE_TARGET


class Match(Record):
    path: str
    line: int  # 0 where files are only listed
    content: str


class Unsearched(Record):
    """A document, or some pages of one, that a search could not look into."""

    path: str
    reason: str  # follows the path in a sentence


class SearchResult(Result):
    matches: list[Match]
    count: int
    truncated: bool
    unsearched: list[Unsearched] = []


class Search(Call[SearchResult]):
    """Find text in the files under a path. With include and no query, list files."""

    syscall = "fs.search"
    query: str = ""
    path: str = "."
    include: Annotated[str, Meta(description="Glob, such as *.md")] | None = None
    target: str = NATIVE_TARGET
    regex: bool = False
    ignore_case: bool = False


class Entry(Record):
    path: str
    kind: Kind
    size: int
    mode: int
    owner: str
    modified_at: int
    link: str | None
    private: bool = False  # the caller has closed it, or a folder above it, to their agents


class ListResult(Result):
    entry: Entry
    entries: list[Entry]
    truncated: bool


class List(Call[ListResult]):
    """Describe a path and, for a directory, its entries in path order. Continue a cut list with `after`."""

    syscall = "fs.list"
    path: str = "."
    recursive: bool = False
    after: str = ""
    limit: Annotated[int, Meta(ge=1, le=10_000)] = 5000


Order = Literal["name", "changed", "size"]


class BrowseResult(Result):
    entry: Entry
    entries: list[Entry]
    total: int
    sorted: bool  # false for a folder too large to sort, which comes in path order


class Browse(Call[BrowseResult]):
    """Describe a path and give one page of a folder: folders first, then by name, newest or largest."""

    syscall = "fs.browse"
    path: str = "."
    order: Order = "name"
    offset: Count = 0
    limit: Annotated[int, Meta(ge=1, le=5000)] = 100


class Found(Record):
    entry: Entry
    line: str  # one that has a word, unless its name has them all


class FindResult(Result):
    found: list[Found]
    total: int
    truncated: bool  # there are more than `total`


class Find(Call[FindResult]):
    """Find what has every word in its name, in any letter case. Text outside `knowledge` folders is searched too."""

    syscall = "fs.find"
    words: Annotated[str, Meta(max_length=2000)]
    offset: Count = 0
    limit: Annotated[int, Meta(ge=1, le=1000)] = 100


class Content(Record):
    bulk = ("data",)
    path: str
    data: bytes
    version: str


class GetResult(Result):
    bulk = ("files",)
    files: list[Content]


class Get(Call[GetResult]):
    """Fetch the exact bytes of files, 64 MiB in all at most."""

    syscall = "fs.get"
    paths: Annotated[list[str], Meta(max_length=1000)]


class Upload(Arguments):
    bulk = ("data",)
    path: str
    kind: Kind = "file"
    data: bytes = b""
    link: str = ""
    executable: bool | None = None  # None keeps the mode
    if_version: str | None = None  # from fs.get; "" demands that the file is new
    private: bool = False  # closes a file, or a folder that is new, to the person's agents


class PutResult(Result):
    count: int
    size: int


class Put(Call[PutResult]):
    """Store files, directories and links, all or none, creating parent directories."""

    syscall = "fs.put"
    bulk = ("files",)
    files: Annotated[list[Upload], Meta(max_length=1000)]


Paths = Annotated[list[Annotated[str, Meta(min_length=1)]], Meta(min_length=1, max_length=1000)]


class PathsResult(Result):
    paths: list[str]


class Move(Call[PathsResult]):
    """Move files and folders into a folder, all or none. `name` renames a single one. Gives the new paths."""

    syscall = "fs.move"
    paths: Paths
    folder: str
    name: str | None = None
    replace: bool = False  # files of the same name; a folder is never replaced


class Duplicate(Call[PathsResult]):
    """Copy files and folders as fs.move moves them. Beside its original, a copy is named `NAME copy`."""

    syscall = "fs.duplicate"
    paths: Paths
    folder: str
    name: str | None = None
    replace: bool = False


class Remove(Call[PathsResult]):
    """Delete files and whole folders, all or none. They stay as old versions."""

    syscall = "fs.remove"
    paths: Paths


class Hide(Call[PathsResult]):
    """Close files and folders of yours to your agents, or open them again."""

    syscall = "fs.hide"
    paths: Paths
    hidden: bool = True


class SharedFolder(Record):
    path: str
    owner: str
    account: str
    writable: bool


class SharesResult(Result):
    shares: list[SharedFolder]


class Share(Call[SharesResult]):
    """Share a folder with an account. A share with a person covers their agents."""

    syscall = "fs.share"
    path: str
    account: str
    writable: bool = True


class Unshare(Call[SharesResult]):
    """End a share."""

    syscall = "fs.unshare"
    path: str
    account: str


class Shares(Call[SharesResult]):
    """List the folders shared by or with the caller."""

    syscall = "fs.shares"


Fate = Literal["replaced", "deleted", "moved"]


class OldVersion(Record):
    version: int
    path: str
    kind: Kind
    size: int
    fate: Fate  # what became of it
    at: int  # when
    by: str  # an account, or a pid


class VersionsResult(Result):
    path: str
    versions: list[OldVersion]
    truncated: bool


class Versions(Call[VersionsResult]):
    """List the old versions of a file of yours, or of all under a folder, newest first. Either may be deleted."""

    syscall = "fs.versions"
    path: str
    before: Positive | None = None  # a version, to continue a cut list
    limit: Annotated[int, Meta(ge=1, le=10_000)] = 100


class GetVersion(Call[GetResult]):
    """Fetch the exact bytes of an old version of a file."""

    syscall = "fs.versions.get"
    path: str
    version: Positive


class RestoreResult(Result):
    restored: list[OldVersion]


class Restore(Call[RestoreResult]):
    """Bring back a file's last version, or what was last deleted in a folder. What it replaces is kept as a version.

    For a folder, `version` stands for all that the same change replaced or deleted there.
    """

    syscall = "fs.restore"
    path: str
    version: Positive | None = None


class EraseResult(Result):
    path: str
    count: int


class EraseVersions(Call[EraseResult]):
    """Delete for good the old versions of a file, or of all under a folder. The files themselves stay."""

    syscall = "fs.versions.erase"
    path: str


class PurgeResult(Result):
    path: str
    entries: int  # files, folders and links
    versions: int


class Purge(Call[PurgeResult]):
    """Delete for good a file or a whole folder of yours, with its old versions. It works on a full disk."""

    syscall = "fs.purge"
    path: Annotated[str, Meta(min_length=1)]


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")
