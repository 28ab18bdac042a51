"""Processes that a subsystem starts, and whose runs it changes: the `agent` app's, and the reviews of packages."""

from msgspec import Struct
from msgspec.structs import replace

from gsv.kernel import accounts
from gsv.kernel.approval.policy import Policy
from gsv.kernel.config import keys
from gsv.kernel.config.settings import Settings
from gsv.kernel.store.transaction import Tx
from gsv.runtime.process.prompt.toolset import USUAL, ToolOptions
from gsv.runtime.process.state.conversations import Conversation
from gsv.runtime.process.state.processes import Process


class RunOptions(Struct, frozen=True):
    settings: Settings
    tool_options: ToolOptions = USUAL
    chains: bool = False  # a provider that can keep the conversation is asked to
    tools_setting: str = keys.MAX_TOOLS.name  # what to name when the tool calls run out


class ProcessKind:
    """An extension. Its name is among the bounds of a process that was spawned with it, and of all its descendants."""

    name: str  # it has a colon, so that no profile's folder can have it

    def policies(self, tx: Tx, process: Process, usual: list[Policy]) -> list[Policy]:
        """Returns what binds the process in place of its usual policies. It is asked again when mail joins a run."""
        return usual

    def options(self, tx: Tx, process: Process) -> RunOptions | None:
        return None

    def is_watched(self, tx: Tx, process: Process) -> bool:
        """Says whether its questions appear on a screen before the person who began the run."""
        return False


def of(tx: Tx, process: Process) -> list[ProcessKind]:
    names = [bound.profile for bound in process.setup.bounds]
    return [kind for kind in tx.extensions.of(ProcessKind) if kind.name in names]


def run_options(tx: Tx, process: Process, conversation: Conversation | None = None) -> RunOptions:
    own = next(filter(None, (kind.options(tx, process) for kind in of(tx, process))), None)
    options = own or RunOptions(Settings(tx, accounts.get(tx, process.uid)))
    if conversation and (model := conversation.model):
        return replace(options, settings=options.settings.overridden(keys.MODEL, model.name, by_admin=model.by_admin))
    return options
