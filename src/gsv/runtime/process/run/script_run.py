"""A run that is one Shell call and no model call, as when a schedule runs a command or a check."""

from collections.abc import Sequence

from gsv.kernel.gate import Outcome
from gsv.kernel.store.transaction import Tx
from gsv.models.messages import ToolResult
from gsv.protocol.shell import ExecResult
from gsv.protocol.signals import Signal
from gsv.runtime.process.run.active_run import Stepping, Stored
from gsv.runtime.process.state import outcomes
from gsv.runtime.process.state.outcomes import Ending

_COULD_NOT_RUN = (126, 127)
_ERROR_CHARS = 2000


class ScriptRun(Stepping):
    def store_result(self, tx: Tx, result: ToolResult, outcome: Outcome, signals: Sequence[Signal]) -> Stored:
        stored = self._append(tx, [result], signals)
        stored.left = outcomes.finish(tx, self.process, _ending(result, outcome))
        return stored

    async def take_in(self, stored: Stored) -> None:
        self.left = stored.left


def _ending(result: ToolResult, outcome: Outcome) -> Ending:
    if not isinstance(outcome, ExecResult):
        return outcomes.failure("script", str(outcome))
    if not result.is_error:
        return Ending("ok", "exit", outcome.output.strip())
    only_said_no = outcome.error is None and outcome.exit_code not in _COULD_NOT_RUN
    return Ending("error", "exit" if only_said_no else "script", outcome.output.strip(), result.text[-_ERROR_CHARS:])
