"""Listing, reviewing, approving, running and removing packages."""

from argparse import Namespace

from gsv.base.commands.declare import EXIT_FAILED, Option, action, flag
from gsv.base.commands.invocation import Invocation
from gsv.base.commands.pkg.terms import next_step, terms
from gsv.protocol import packages, proc

NAME = Option("name", metavar="NAME", help="the package")


def package_named(invocation: Invocation, name: str) -> packages.PackageInfo:
    return invocation.call(packages.List(name)).packages[0]


def report_terms(invocation: Invocation, package: packages.PackageInfo) -> None:
    invocation.report(package, f"{terms(package)}\n\n{next_step(package, invocation.prefix)}".strip())


@action()
def list_packages(invocation: Invocation, args: Namespace) -> None:
    """List your packages."""
    result = invocation.call(packages.List())
    rows = (
        (
            it.name,
            it.state,
            it.approved_commit and it.approved_commit[:12],
            it.commit[:12],
            it.manifest.description if it.manifest else it.fault,
        )
        for it in result.packages
    )
    invocation.report_table(result, "NAME STATE APPROVED NEWEST DESCRIPTION", rows)
    for example in () if result.packages or invocation.json else result.examples:
        invocation.note(f"Try `{invocation.prefix}pkg add {example.name}`: {example.description}")


@action(NAME)
def show(invocation: Invocation, args: Namespace) -> None:
    """Show what a package's newest commit asks for, and what it ships."""
    report_terms(invocation, package_named(invocation, args.name))


@action(NAME, flag("--no-wait", help="print the process's pid instead of waiting for its verdict"))
def review(invocation: Invocation, args: Namespace) -> int | None:
    """Have a model review a package.

    The review process can read that source and do nothing else. Its verdict is
    advice: only a person approves.
    """
    started = invocation.call(packages.Review(args.name))
    if args.no_wait or invocation.json or started.is_child:
        invocation.report_fields(started, pid=started.pid, runId=started.run_id)
        return None
    package = started.package
    invocation.say(f"{terms(package)}\n")
    invocation.note(f"Waiting for the review, {started.pid}.")
    run = invocation.wait(proc.Wait(started.pid, started.run_id)).run
    if run is None or run.status != "ok":
        invocation.note(f"The review failed: {run and run.error}\nYou can read {package.source} yourself instead.")
        return EXIT_FAILED
    invocation.say(run.text)
    if package.approved_commit != package.commit:
        invocation.note(f"\nIf you agree: gsv pkg approve {package.name} --commit {package.commit[:12]}")
    return None


@action(
    NAME,
    Option("--commit", metavar="ID", help="the commit that you read (default: the one you last added or had reviewed)"),
    flag("--enable", help="enable it too"),
)
def approve(invocation: Invocation, args: Namespace) -> None:
    """Approve one commit of a package, with the rights that its manifest declares.

    If the package is enabled, this commit takes over at once.
    """
    package = invocation.call(packages.Approve(args.name, args.commit))
    if args.enable and package.state != "enabled":
        package = invocation.call(packages.Enable(args.name))
    report_terms(invocation, package)


@action(NAME)
def enable(invocation: Invocation, args: Namespace) -> None:
    """Turn on an approved package's skills, agents, commands, schedules and apps."""
    package = invocation.call(packages.Enable(args.name))
    invocation.report(package, f"{package.name} is enabled.\n{next_step(package, invocation.prefix)}".strip())


@action(NAME)
def disable(invocation: Invocation, args: Namespace) -> None:
    """Stop all that a package runs, and take back its rights. Its files stay."""
    package = invocation.call(packages.Disable(args.name))
    invocation.report_fields(package, name=package.name, state=package.state)


@action(NAME, flag("--force", help="even if its source has edits or commits that were made here"))
def remove(invocation: Invocation, args: Namespace) -> None:
    """Remove a package, with its source and accounts. Its folders in your home stay."""
    result = invocation.call(packages.Remove(args.name, args.force))
    invocation.report_fields(result, removed=result.name, keptAt=result.kept_at)


@action(
    NAME,
    Option("command", metavar="COMMAND", help="one that `pkg show` lists"),
    Option("words", nargs="*", default=[], metavar="ARG", help="its arguments; put `--` before any that start with -"),
)
def run(invocation: Invocation, args: Namespace) -> int:
    """Run a package's command, as the package's account."""
    result = invocation.call(packages.Run(args.name, args.command, args.words))
    if invocation.json:
        invocation.write_json(result)
    else:
        invocation.write(result.stdout.encode())
        invocation.write_error(result.stderr.encode())
    return result.exit_code
