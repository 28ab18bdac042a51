"""Faults put into the product on purpose, to show that the harness finds them. None shows without a crash."""

from collections.abc import Callable
from dataclasses import dataclass
from unittest.mock import patch

from gsv.kernel.gate import Gate
from gsv.kernel.store.columns import new_id
from gsv.protocol import proc
from gsv.runtime.process.run.steps import Progress


def _replace(name, replacement):
    """Fails if the product no longer has that name."""
    patch(name, replacement).start()


def _acknowledge_early():
    real_call, unstored, promised = Gate.call, [], []

    async def call(gate, caller, args):
        while unstored:  # it is stored when the next syscall comes
            await real_call(gate, *unstored.pop())
        if not isinstance(args, proc.Send):
            return await real_call(gate, caller, args)
        unstored.append((caller, args))
        promised.append(new_id("run"))
        return proc.SendResult(args.pid, promised[-1], queued=False)

    _replace("gsv.kernel.gate.Gate.call", call)
    _replace("gsv.runtime.process.state.inbox.new_id", lambda kind: promised.pop() if promised else new_id(kind))


def _store_result_apart():
    real = Gate.call_and_record

    async def call_and_record(gate, caller, args, record):
        outcome = await real(gate, caller, args, lambda tx, outcome: outcome)
        return await gate._kernel.db.write(lambda tx: record(tx, outcome))

    _replace("gsv.kernel.gate.Gate.call_and_record", call_and_record)


def _repeat_on_device():
    async def never_interrupted(kernel, caller):
        return None

    _replace("gsv.services.devices.intents.interrupted", never_interrupted)


def _forget_open_calls():
    """The layer that mends a request on its way out has to go too."""

    def resume(*args):
        progress = Progress(*args)
        progress.open_calls.clear()
        return progress

    _replace("gsv.runtime.process.run.active_run.Progress", resume)
    _replace("gsv.models.repair.Repair.hand_turn_to_model", lambda repair: None)


def _keep_budget_held():
    def forget(tx, holder=None):
        tx.run("DELETE FROM holds WHERE holder = COALESCE(?, holder)", holder)

    _replace("gsv.kernel.budget.ledger.settle_interrupted", forget)


@dataclass(frozen=True)
class Breakage:
    apply: Callable[[], None]
    kind: str  # of work that shows it
    side: str  # of a commit, on which a kill shows it
    symptom: str


BREAKAGES = {
    "acknowledge before the commit": Breakage(_acknowledge_early, "chat", "before", "lost: the acknowledged run"),
    "store a result apart from its effect": Breakage(_store_result_apart, "files", "after", "repeated: the effect"),
    "repeat a device command": Breakage(_repeat_on_device, "device", "before", "repeated: the effect"),
    "leave a call without a result": Breakage(_forget_open_calls, "files", "after", "invalid model request"),
    "keep a budget held": Breakage(_keep_budget_held, "chat", "before", "budgets not given back"),
}
