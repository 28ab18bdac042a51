"""`man`: the pages of docs/, and the help of every command."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from gsv.base.commands.declare import Group, Option, action, load
from gsv.base.commands.invocation import Invocation
from gsv.base.commands.parsing import HelpRequested, parse
from gsv.protocol.errors import NotFound

_PACKAGE = Path(__file__).parents[2]
_PASSAGES_SHOWN = 8
_PARTS = {  # every other page is reference
    "GETTING STARTED": "getting-started",
    "RECIPES": "recipes",
    "CONCEPTS": "accounts processes conversations context memory knowledge skills files shell devices schedules"
    " approvals budgets undo security guarantees",
}


def manual_folder() -> Path:
    shipped = _PACKAGE / "docs"
    return shipped if shipped.is_dir() else _PACKAGE.parent.parent / "docs"  # the latter in a checkout


def manual_pages() -> dict[str, Path]:
    folder = manual_folder()
    return {page.relative_to(folder).with_suffix("").as_posix(): page for page in sorted(folder.rglob("*.md"))}


def _index(pages: dict[str, Path]) -> dict[str, list[str]]:
    parts = {part: names.split() for part, names in _PARTS.items()}
    placed = {name for names in parts.values() for name in names}
    return parts | {"REFERENCE": [name for name in pages if name not in placed]}


def _title(page: Path) -> str:
    return page.read_text("utf-8").lstrip().partition("\n")[0].lstrip("# ")


def _help(invocation: Invocation, words: list[str]) -> Iterator[str]:
    try:
        parse(invocation.commands, invocation.prefix.strip(), [*words, "--help"])
    except HelpRequested as text:
        yield str(text)


def _command_help(invocation: Invocation, words: list[str]) -> Iterator[str]:
    """Returns the help of a command. For a group, the usage of each subcommand follows."""
    yield from _help(invocation, words)
    command = load(invocation.commands.commands[words[0]])
    if isinstance(command, Group) and len(words) == 1:
        for name in command.commands:
            yield from (text.partition("\n\n")[0] for text in _help(invocation, [*words, name]))


def _search(invocation: Invocation, words: str) -> None:
    from gsv.base.search import passages, ranking
    from gsv.base.search.query import Query

    pages = [
        ranking.Document(name, name, f"{name}\n{_title(page)}", passages.cut(page.read_text("utf-8")))
        for name, page in manual_pages().items()
    ]
    hits = ranking.search(Query.typed(words), pages).hits[:_PASSAGES_SHOWN]
    if not hits:
        raise NotFound("No page of the manual matches. Try other words, or see the index with `man`.")
    found = [{"page": hit.document.key, "section": hit.passage.heading, "text": hit.passage.text} for hit in hits]
    invocation.report({"hits": found}, "\n\n".join("{page}: {section}\n{text}".format(**each) for each in found))


@action(
    Option("page", nargs="*", default=[], metavar="PAGE", help="a page or a command; without one, the index"),
    Option("-k", "--search", action="store_true", help="find the passages about these words instead"),
)
def man(invocation: Invocation, args: Namespace) -> None:
    """Print a page of the manual or the help of a command, or search the manual."""
    if args.search:
        return _search(invocation, " ".join(args.page))
    pages, commands = manual_pages(), invocation.commands.commands
    if not args.page:
        index = {name: _title(page) for name, page in pages.items()}
        tables = (
            *(
                f"{part}\n" + invocation.table("PAGE TITLE", ((name, index[name]) for name in names))
                for part, names in _index(pages).items()
            ),
            invocation.table("COMMAND SUMMARY", ((name, command.summary) for name, command in commands.items())),
        )
        return invocation.report({"pages": index, "commands": list(commands)}, "\n\n".join(tables))
    name = " ".join(args.page).removesuffix(".md")
    parts = list(_command_help(invocation, args.page)) if args.page[0] in commands else []
    if name in pages:
        parts.append(pages[name].read_text("utf-8").rstrip())
    if not parts:
        names = ", ".join(sorted({*pages, *commands}))
        raise NotFound(f"The manual has no page {name!r}. Search it with `man -k WORDS`. It has: {names}.")
    text = "\n\n".join(parts)
    return invocation.report({"page": name, "text": text}, text)
