"""`repo`: a native folder's history, in git."""

from argparse import Namespace

from gsv.base.commands.declare import Option, action, subcommands
from gsv.base.commands.invocation import Invocation
from gsv.base.commands.options import limit
from gsv.base.commands.text import moment, one_line
from gsv.protocol import repos

MESSAGE = Option("-m", "--message", required=True, metavar="TEXT", help="what changed, and why")
OLD = Option("--from", dest="old", default="HEAD", metavar="COMMIT", help="an id, HEAD or HEAD~N (default: HEAD)")
NEW = Option("--to", dest="new", metavar="COMMIT", help="the same (default: the files as they are now)")
_REPO = Option("repo", nargs="?", default=".", metavar="REPO", help="its name or its folder (default: this folder)")
_NAMED = Option("repo", metavar="REPO", help="its name or its folder")
_WITH = Option("--with", dest="account", required=True, metavar="NAME", help="another person")


def _repo(invocation: Invocation, args: Namespace) -> str:
    return invocation.native_path(args.repo) if args.repo.startswith(".") else str(args.repo)


def show_status(invocation: Invocation, repo: str) -> None:
    result = invocation.call(repos.Status(repo))
    lines = (f"{change.kind}\t{one_line(change.path)}" for change in result.changes)
    invocation.report(result, "\n".join(lines))


def show_diff(invocation: Invocation, repo: str, args: Namespace) -> None:
    result = invocation.call(repos.Diff(repo, args.old, args.new))
    if invocation.json:
        invocation.write_json(result)
    else:
        invocation.write(result.patch.encode())


def make_commit(invocation: Invocation, repo: str, args: Namespace) -> None:
    result = invocation.call(repos.Commit(repo, invocation.text_or_stdin(args.message)))
    if result.changes:
        invocation.report_fields(result, commit=result.head, files=len(result.changes))
    else:
        invocation.report(result, "Nothing has changed, so no commit was made.")


def discard_changes(invocation: Invocation, repo: str) -> None:
    result = invocation.call(repos.Discard(repo))
    invocation.report_fields(result, discarded=len(result.changes))


@action(
    Option("path", metavar="FOLDER", help="a native folder, which is made if it is missing"),
    Option("--name", default="", help="what to call it (default: the folder's name)"),
)
def create(invocation: Invocation, args: Namespace) -> None:
    """Begin to keep a folder's history. `repo commit` then records it."""
    result = invocation.call(repos.Create(invocation.native_path(args.path), args.name))
    invocation.report_fields(result, name=result.name, folder=result.folder, clonePath=result.clone_path)


@action()
def list_repos(invocation: Invocation, args: Namespace) -> None:
    """List the repositories that you can read.

    To fetch one: git clone http://HOST:PORT/CLONE-PATH, with a token as the password.
    """
    result = invocation.call(repos.List())
    rows = ((it.name, it.owner, it.head and it.head[:12], it.folder, it.clone_path) for it in result.repos)
    invocation.report_table(result, "NAME OWNER HEAD FOLDER CLONE-PATH", rows)


@action(_REPO)
def status(invocation: Invocation, args: Namespace) -> None:
    """List what has changed since the last commit."""
    show_status(invocation, _repo(invocation, args))


@action(_REPO, MESSAGE)
def commit(invocation: Invocation, args: Namespace) -> None:
    """Record the whole folder, except what .gitignore names."""
    make_commit(invocation, _repo(invocation, args), args)


@action(_REPO, limit(20))
def log(invocation: Invocation, args: Namespace) -> None:
    """List commits, newest first."""
    result = invocation.call(repos.Log(_repo(invocation, args), args.limit))
    rows = ((it.commit[:12], moment(it.at), it.author, it.message.partition("\n")[0]) for it in result.commits)
    invocation.report_table(result, "COMMIT TIME AUTHOR MESSAGE", rows)


@action(_REPO, OLD, NEW)
def diff(invocation: Invocation, args: Namespace) -> None:
    """Show changes as a patch: by default, those since the last commit."""
    show_diff(invocation, _repo(invocation, args), args)


@action(_NAMED)
def discard(invocation: Invocation, args: Namespace) -> None:
    """Put the folder back as the last commit has it. New files are deleted."""
    discard_changes(invocation, _repo(invocation, args))


@action(_NAMED)
def remove(invocation: Invocation, args: Namespace) -> None:
    """Erase a repository's history. The folder stays."""
    result = invocation.call(repos.Remove(_repo(invocation, args)))
    invocation.report_fields(result, removed=result.name)


def _set_shared(invocation: Invocation, args: Namespace, shared: bool) -> None:
    result = invocation.call(repos.Share(_repo(invocation, args), args.account, shared))
    invocation.report(result, f"Its history is shared with {', '.join(result.shared_with) or 'nobody'}.")


@action(_NAMED, _WITH)
def share(invocation: Invocation, args: Namespace) -> None:
    """Let another person read the history, deleted files included. They need the folder too: see `gsv fs share`."""
    _set_shared(invocation, args, shared=True)


@action(_NAMED, _WITH)
def unshare(invocation: Invocation, args: Namespace) -> None:
    """Take the history back from a person. What they have cloned stays with them."""
    _set_shared(invocation, args, shared=False)


REPO = subcommands(
    {
        "create": create,
        "list": list_repos,
        "status": status,
        "commit": commit,
        "log": log,
        "diff": diff,
        "discard": discard,
        "share": share,
        "unshare": unshare,
        "remove": remove,
    },
    default="list",
)
