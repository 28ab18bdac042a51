"""Turns an upload, an archive or a git URL into the skills that it offers."""

import asyncio
import posixpath
import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import unquote

from msgspec.structs import replace

from gsv.base import skill_files
from gsv.base.tools import text
from gsv.base.tools.errors import outcome_of
from gsv.base.tools.hashing import hash_of
from gsv.kernel.caller import Caller
from gsv.kernel.kernel import Kernel
from gsv.kernel.offload import offload
from gsv.protocol import packages, skills
from gsv.protocol.errors import Invalid, NotFound, SyscallError, TimedOut
from gsv.protocol.knowledge import SkillOrigin
from gsv.services.knowledge.markdown import HEAD_CHARS, Head
from gsv.services.knowledge.skills import programs
from gsv.services.knowledge.skills.library import NAME_CHARS, ORIGIN_FILE, description_in
from gsv.services.packages import origins
from gsv.services.packages.git import worker
from gsv.services.packages.git.shapes import EXECUTABLE, LINK, Content

_UNPACKING_SECONDS = 60
# The address of a folder's page, or of its SKILL.md's, on GitHub or GitLab.
_FOLDER_PAGE = re.compile(r"(\w+://[^/]+/[^/]+/.+?)(?:/-)?/(?:tree|blob)/([^/]+)/?(.*?)(?:SKILL\.md)?")
_SUFFIXES = re.compile(r"(?:\.(?:git|zip|skill|tar|t?gz|bz2|xz|md))+$", re.IGNORECASE)


class Offer(NamedTuple):
    name: str
    description: str
    origin: SkillOrigin
    files: dict[str, Content]  # by their paths within the skill
    needs: list[list[str]]


def digest_of(refs: Mapping[str, str]) -> str:
    """`refs` has the hash of each file. What running a script leaves behind does not count."""
    kept = (
        f"{path}\0{ref}\0" for path, ref in sorted(refs.items()) if skill_files.is_kept(path) and path != ORIGIN_FILE
    )
    return hash_of("".join(kept).encode())


def label(args: skills.Add) -> str:
    return (args.label or "an upload") if args.url is None else origins.without_credentials(args.url)


async def offered(kernel: Kernel, caller: Caller, args: skills.Add) -> tuple[list[Offer], list[str]]:
    """Returns the skills, and warnings."""
    if (args.files is not None) + bool(args.archive) + (args.url is not None) != 1:
        raise Invalid("Give exactly one of files, archive and url. An archive cannot be empty.")
    if args.url is None and (args.ref or args.subdir):
        raise Invalid("A branch and a folder within go with a git URL. Leave them out.")
    origin = SkillOrigin(label(args))
    if args.url is not None:
        url, ref, subdir = args.url.strip(), args.ref, args.subdir
        if page := _FOLDER_PAGE.fullmatch(url.partition("?")[0].partition("#")[0]):
            url, ref, subdir = page[1], ref or unquote(page[2]), subdir or unquote(page[3])
        subdir, allowed = subdir.removeprefix("./").strip("/"), await origins.admit_url(kernel, caller, url)
        files = await worker.run("remote:fetch_files", url, ref, subdir, allowed, skill_files.in_skills)
        origin = SkillOrigin(origins.without_credentials(url), is_git=True, ref=ref, subdir=subdir)
    elif args.archive:
        files = await _unpacked(args.archive)
    else:
        files = await asyncio.to_thread(origins.uploaded, args.files or [])
    return await asyncio.to_thread(_offers, files, origin, args.only)


async def _unpacked(archive: bytes) -> dict[str, Content]:
    from gsv.services.knowledge.skills import archives  # late: it loads every decompressor

    packages.check_size(0, len(archive), "A source of skills")
    try:
        async with asyncio.timeout(_UNPACKING_SECONDS):
            outcome = await offload(outcome_of, archives.unpack, archive)
    except TimeoutError:
        raise TimedOut(f"Unpacking took over {_UNPACKING_SECONDS} s. Unpack it, and add the folder.") from None
    if isinstance(outcome, SyscallError):
        raise outcome
    assert isinstance(outcome, dict)
    return outcome


def _offers(files: dict[str, Content], origin: SkillOrigin, only: list[str]) -> tuple[list[Offer], list[str]]:
    links = [path for path, content in files.items() if content.mode == LINK]
    groups = skill_files.by_skill(files.keys() - links)
    origins.check_files({path: len(files[path].data) for paths in groups.values() for path in paths}, [])
    offers: dict[str, Offer] = {}
    warnings, wanted = [f"{path[:200]!r} is a link or a special file, so it is left out." for path in links], set(only)
    # A collection often has copies of its skills in hidden folders, one for each agent program.
    for folder in sorted(groups, key=lambda folder: ("/." in f"/{folder}", folder)):
        offer = _offer(folder, {path.removeprefix(folder): files[path] for path in groups[folder]}, origin)
        if (first := offers.setdefault(offer.name, offer)).files != offer.files and (not only or offer.name in wanted):
            warnings.append(f"The skill in {folder} is left out, since another is called {first.name} too.")
    if not offers:
        raise NotFound(f"There is no SKILL.md in {origin.source}, other than behind a link. Name a skill's folder.")
    chosen = [offer for name, offer in sorted(offers.items()) if not only or name in wanted]
    warnings += [f"{origin.source} has no skill {name}." for name in sorted(wanted - offers.keys())]
    return chosen, warnings


def _offer(folder: str, files: dict[str, Content], origin: SkillOrigin) -> Offer:
    main = min(path for path in files if path.lower() == skill_files.MAIN_FILE)
    if text.is_binary(files[main].data):
        raise Invalid(f"{folder}{main} is not text. Mend it, or leave that skill out.")
    head = Head(text.readable(files[main].data[:HEAD_CHARS]))
    place = posixpath.basename((folder or origin.subdir or _SUFFIXES.sub("", origin.source)).rstrip("/"))
    names = (re.sub(r"[^\w.-]+", "-", each)[:NAME_CHARS].strip("-.") for each in (head.field("name"), place))
    # Zip files and browsers lose the bit.
    files = {path: Content(EXECUTABLE, it.data) if it.data.startswith(b"#!") else it for path, it in files.items()}
    files.pop(ORIGIN_FILE, None)
    origin = replace(origin, digest=digest_of({path: hash_of(it.data) for path, it in files.items()}))
    needs = programs.needs(head, {path: it.data for path, it in files.items()})
    return Offer(next(filter(None, names), "skill"), description_in(head), origin, files, needs)
