from argparse import Namespace

from gsv.base.commands.declare import action
from gsv.base.commands.invocation import Invocation
from gsv.base.commands.text import one_line, size
from gsv.cli.agent import runtimes
from gsv.cli.agent.settings import aligned, in_force
from gsv.protocol import apps

_DISPOSITIONS = {"auto": "allow", "ask": "confirm", "deny": "deny"}
_LABELS = {"tools": "tool policy", "max-tools": "max tools"}


@action()
def status(invocation: Invocation, args: Namespace) -> None:
    """Show the endpoint, model, policy, failures, memory and tool use. It never shows the key."""
    result = invocation.call(apps.Status())
    tally = result.tally
    fields: dict[str, object] = {
        "provider": result.provider,
        **{_LABELS.get(name, name): value for name, value in in_force(result).items()},
        "state": result.state,
        "requests": tally.requests,
        "failures": tally.failures,
        "tool calls": f"{tally.tools_executed} executed, {tally.tools_denied} denied, {tally.tools_failed} failed",
    }
    if last := tally.last_request:
        used = f"{last.tools_used}/{last.max_tools} tool calls"
        fields["last request"] = f"{last.status}, {used}, {last.duration_ms / 1000:.1f} s"
    if tally.last_failure:
        fields["last failure"] = one_line(tally.last_failure)
    fields["memory"] = (
        f"{size(result.available_memory_bytes)} available of {size(result.total_memory_bytes)};"
        f" the kernel uses {size(result.kernel_memory_bytes)}"
    )
    invocation.report(result, aligned(fields))


@action()
def tools(invocation: Invocation, args: Namespace) -> None:
    """Show each tool's risk, and whether the policy runs it, asks first or denies it."""
    from gsv.base.sandbox import bubblewrap
    from gsv.device.shell import confinement

    installed = runtimes.installed()
    result = invocation.call(apps.Tools(installed))
    rows = ((each.name, each.risk, each.available, _DISPOSITIONS[each.verdict], each.covers) for each in result.tools)
    commands = (
        "confined by Landlock, unless you give --unconfined"
        if confinement.available() == "landlock"
        else "cannot be confined here, so on the kernel's host each one asks, unless you give --unconfined"
    )
    if not bubblewrap.obstacle():
        commands = f"run in a sandbox, and are judged by what they changed; outside it, {commands}"
    about = aligned({"policy": result.policy, "runtimes": ", ".join(installed) or "none", "commands": commands})
    invocation.report(result, f"{about}\n\n{invocation.table('NAME RISK AVAILABLE POLICY CALLS', rows)}")
