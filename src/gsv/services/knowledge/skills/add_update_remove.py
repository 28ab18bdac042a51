"""Adding, updating and removing skills. An added one is a plain folder, with a file that says where it is from."""

import posixpath
from collections import defaultdict
from functools import partial

import msgspec

from gsv.base.tools.errors import file_errors
from gsv.base.tools.hashing import hash_of
from gsv.kernel.caller import Caller
from gsv.kernel.context import Context
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.transaction import Tx
from gsv.kernel.table import Finish, Table
from gsv.protocol import skills
from gsv.protocol.errors import Conflict, Invalid, NotFound
from gsv.protocol.remedies import Remedy, see
from gsv.runtime.fs import nodes
from gsv.runtime.fs.commit import commit
from gsv.runtime.fs.workspace import Workspace
from gsv.services.knowledge.skills import programs, sources
from gsv.services.knowledge.skills.library import ORIGIN_FILE, has_own_folder, origin_of
from gsv.services.knowledge.skills.sources import Offer
from gsv.services.knowledge.skills.syscalls import account_for, library_for, named
from gsv.services.packages.git.shapes import EXECUTABLE, Content
from gsv.services.packages.repos.worktree import nodes_in

table = Table()


@table.task(who="people", subject=sources.label)
async def add(kernel: Kernel, caller: Caller, args: skills.Add) -> Finish:
    offers, warnings = await sources.offered(kernel, caller, args)
    if absent := sorted(set(args.only) - {offer.name for offer in offers}):
        raise NotFound(f"{sources.label(args)} has no skill {', '.join(absent)}. Preview it to see their names.")
    return await _finish(kernel, caller, args, offers, warnings)


@table.task(who="people", subject=lambda args: " ".join(args.names))
async def update(kernel: Kernel, caller: Caller, args: skills.Update) -> Finish:
    offers, warnings = [], []
    for request in await kernel.db.read(partial(_fetches, caller=caller, names=args.names)):
        more_offers, more_warnings = await sources.offered(kernel, caller, request)
        offers += more_offers
        warnings += more_warnings
    return await _finish(kernel, caller, args, offers, warnings)


@table.write(who="people", subject=lambda args: " ".join(args.names))
def remove(ctx: Context, args: skills.Remove) -> skills.RemoveResult:
    files, library, paths = Workspace(ctx), library_for(ctx, args.run_as), set()
    for name in args.names:
        if (skill := named(library.skills, name)).source not in ("home", "owner"):
            remedy = Remedy(f"Use `gsv pkg disable {skill.source}`.", "Disable the package.", "packages")
            raise Invalid(f"{skill.id} comes with the package {skill.source}.", remedy=remedy)
        folder = posixpath.dirname(skill.path)
        holds_others = any(it.path.startswith(f"{folder}/") and it is not skill for it in library.skills)
        is_whole = origin_of(ctx.tx, folder) or not (holds_others or folder.endswith("/skills.d"))
        paths.add(folder if has_own_folder(skill) and is_whole else skill.path)
    with file_errors():
        for path in sorted(paths, reverse=True):
            files.remove(path, recursive=True)
        commit(files)
    return skills.RemoveResult(sorted(paths))


def _fetches(tx: Tx, caller: Caller, names: list[str]) -> list[skills.Add]:
    """Skills from one repository share a fetch."""
    by_place, home = defaultdict(list), f"{caller.account.home}/skills.d"
    for name in names or [posixpath.basename(path) for path in nodes.children(tx, home)]:
        origin = origin_of(tx, f"{home}/{name}")
        if origin and origin.is_git:
            by_place[origin.source, origin.ref, origin.subdir].append(name)
        elif origin and names:
            remedy = Remedy("Add it again with `gsv skills add`.", "Upload it again.", "skills")
            raise Invalid(f"{name} came from {origin.source}, and not from git.", remedy=remedy)
        elif names:
            raise NotFound(f"No skill {name!r} was added from a source.", remedy=see("skills list", "skills"))
    return [skills.Add(url=url, ref=ref, subdir=subdir, only=only) for (url, ref, subdir), only in by_place.items()]


async def _finish(
    kernel: Kernel, caller: Caller, args: skills.Add | skills.Update, offers: list[Offer], warnings: list[str]
) -> Finish:
    digest = hash_of(" ".join(f"{offer.name} {offer.origin.digest}" for offer in offers).encode())
    if args.expect not in (None, digest):
        raise Conflict("The source has changed since it was shown, so nothing was installed. Look at it again.")

    def missing_programs(tx: Tx) -> list[list[str]]:
        shell = programs.Shell.of(kernel, tx, account_for(Context(tx, caller), None).uid)
        return [shell.lacks(offer.needs) for offer in offers]

    missing = await kernel.db.read(missing_programs)

    def install(ctx: Context) -> skills.InstallResult:
        files, result = Workspace(ctx), skills.InstallResult([], list(warnings), digest)
        with file_errors():
            for offer, lacking in zip(offers, missing, strict=True):
                result.skills.append(installed := _described(offer, f"{caller.account.home}/skills.d", lacking))
                if obstacle := _compare(files, offer, installed, args.replace):
                    result.warnings.append(f"{installed.folder} {obstacle}, so it is kept. Replace it if you mean to.")
                elif not args.preview:
                    _write(files, offer, installed)
            commit(files)
        return result

    return install


def _described(offer: Offer, home: str, missing: list[str]) -> skills.Installed:
    scripts = [path for path, it in offer.files.items() if it.mode == EXECUTABLE or programs.interpreter(path, it.data)]
    size, folder = sum(len(it.data) for it in offer.files.values()), f"{home}/{offer.name}"
    return skills.Installed(
        offer.name, offer.description, folder, offer.origin, "new", len(offer.files), size, scripts, missing
    )


def _compare(files: Workspace, offer: Offer, installed: skills.Installed, replace: bool) -> str | None:
    """Notes what installing would change, and returns what stands in its way."""
    tx, folder = files.ctx.tx, installed.folder
    if (home := files.overlay.node(posixpath.dirname(folder))) and home.kind != "dir":
        raise Conflict(f"{posixpath.dirname(folder)} is not a folder, and links are not followed. Remove it.")
    if files.overlay.node(folder) is None:
        return None
    present = sources.digest_of({path: it.ref for path, it in nodes_in(tx, folder).items() if it.kind != "dir"})
    if present == offer.origin.digest:
        installed.change = "same"
        return None
    before = origin_of(tx, folder)
    if replace or (before and before.source == offer.origin.source and before.digest == present):
        installed.change = "updated"
        return None
    installed.change = "kept"
    if before is None:
        return "was not added from a source"
    return "has been edited" if before.source == offer.origin.source else f"came from {before.source}"


def _write(files: Workspace, offer: Offer, installed: skills.Installed) -> None:
    folder = installed.folder
    if installed.change == "updated":
        files.remove(folder, recursive=True)
    if installed.change != "same":
        for name, content in offer.files.items():
            _write_file(files, f"{folder}/{name}", content)
    before = origin_of(files.ctx.tx, folder)  # an equal copy from elsewhere does not change where updates come from
    keeps_origin = before is not None and (before == offer.origin or before.source != offer.origin.source)
    if installed.change != "same" or not keeps_origin:
        if files.overlay.node(path := f"{folder}/{ORIGIN_FILE}"):  # it could be a link
            files.remove(path, recursive=True)
        files.write(path, msgspec.json.encode(offer.origin))


def _write_file(files: Workspace, path: str, content: Content) -> None:
    files.mkdir(posixpath.dirname(path), parents=True)
    files.write(path, content.data)
    if content.mode == EXECUTABLE:  # for all who may read it, since agents are other accounts
        mode = files.stat(path).mode
        files.chmod(path, mode | (mode & 0o444) >> 2)
