"""`jobs`: what runs in the background, and why something waits."""

from argparse import Namespace

from gsv.base.commands.declare import Option, action
from gsv.base.commands.invocation import Invocation
from gsv.base.commands.options import limit
from gsv.base.commands.text import one_line, size
from gsv.protocol.sched import Jobs


@action(Option("name", nargs="?", default="", metavar="NAME", help="only this job"), limit(100))
def jobs(invocation: Invocation, args: Namespace) -> None:
    """Show memory, and whether each job runs, could start now, or waits and why. It starts and stops nothing."""
    result = invocation.call(Jobs(args.name, args.limit))
    memory = result.memory
    capped = f" (the cgroup allows {size(memory.cgroup_limit_bytes)})" if memory.cgroup_limit_bytes else ""
    rows = (
        (
            *(job.name, job.kind, job.state, job.generation, size(job.memory_bytes) if job.memory_bytes else None),
            *(",".join(job.claims), job.start_disposition, job.start_reason, one_line(job.last_error or "", 200)),
        )
        for job in result.jobs
    )
    lines = [
        f"Memory: {size(memory.available_bytes)} available of {size(memory.total_bytes)}{capped};"
        f" {size(memory.declared_by_running_bytes)} declared by running jobs; reserve {size(memory.reserve_bytes)}.",
        f"Run slots: {result.running} of {result.max_running} in use."
        + "".join(f" Jobs run in {place}." for place in {job.runs_on for job in result.jobs}),
        invocation.table("NAME KIND STATE GENERATION MEMORY CLAIMS START REASON LAST_ERROR", rows),
    ]
    if args.name and not result.jobs:
        lines[-1] = f"There is no job {args.name!r}. `jobs` lists them all."
    if (more := result.total - len(result.jobs)) > 0:
        lines.append(f"{more} more are not shown; raise --limit.")
    invocation.report(result, "\n".join(lines))
