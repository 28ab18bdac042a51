"""`pkg source`: the `repo` commands, on a package's source."""

from argparse import Namespace

from gsv.base.commands import repo
from gsv.base.commands.declare import Group, action
from gsv.base.commands.invocation import Invocation
from gsv.base.commands.pkg.manage import NAME, package_named
from gsv.protocol.repos import PACKAGE_PREFIX


def _repo(invocation: Invocation, args: Namespace) -> str:
    return PACKAGE_PREFIX + package_named(invocation, args.name).name


@action(NAME)
def status(invocation: Invocation, args: Namespace) -> None:
    """List what has changed in /src/packages/NAME since its last commit."""
    repo.show_status(invocation, _repo(invocation, args))


@action(NAME, repo.OLD, repo.NEW)
def diff(invocation: Invocation, args: Namespace) -> None:
    """Show those changes as a patch."""
    repo.show_diff(invocation, _repo(invocation, args), args)


@action(NAME, repo.MESSAGE)
def commit(invocation: Invocation, args: Namespace) -> None:
    """Record them as a git commit. What runs stays as it is until a person approves that commit."""
    repo.make_commit(invocation, _repo(invocation, args), args)


@action(NAME)
def discard(invocation: Invocation, args: Namespace) -> None:
    """Put the source back as its last commit has it."""
    repo.discard_changes(invocation, _repo(invocation, args))


SOURCE = Group(
    "See, commit or discard edits to a package's source.",
    {"status": status, "diff": diff, "commit": commit, "discard": discard},
)
