"""What sets the app's processes apart: a preset for a policy, the app's model, and more tools."""

from gsv.kernel.approval.policy import Policy
from gsv.kernel.approval.presets import Preset
from gsv.kernel.store.transaction import Tx
from gsv.runtime.process.run.kinds import ProcessKind, RunOptions
from gsv.runtime.process.state import inbox
from gsv.runtime.process.state.processes import Process
from gsv.services.agent_app import slots, tools
from gsv.services.agent_app.settings import MAX_TOOLS, AppSettings


def in_conversation(settings: AppSettings, usual: list[Policy]) -> list[Policy]:
    """A preset stands in for the built-in policy's questions. Only `all` lifts those that a person wrote."""
    own = [policy.only_denials() if settings.preset == "all" else policy.without_built_in() for policy in usual]
    return [Preset(settings.preset), *own]


def _serves_its_owner(tx: Tx, process: Process) -> bool:
    lead = inbox.leading(tx, process.pid)
    return slots.is_conversation(process) and not (lead and (lead.origin.hops or lead.origin.schedule_id))


class AppKind(ProcessKind):
    name = slots.KIND

    def policies(self, tx: Tx, process: Process, usual: list[Policy]) -> list[Policy]:
        """For children, schedules and work that another process asks for, the preset only tightens."""
        settings = AppSettings.of(tx, process)
        if _serves_its_owner(tx, process):
            return in_conversation(settings, usual)
        return [Preset(settings.preset), *usual]

    def options(self, tx: Tx, process: Process) -> RunOptions | None:
        if not slots.is_conversation(process):
            return None
        settings = AppSettings.of(tx, process)
        tool_options = tools.options_for(Preset(settings.preset), slots.runtimes(tx, process.pid))
        return RunOptions(settings, tool_options, chains=slots.is_saved(tx, process.pid), tools_setting=MAX_TOOLS.name)

    def is_watched(self, tx: Tx, process: Process) -> bool:
        return _serves_its_owner(tx, process) and slots.of_process(tx, process.pid).is_open
