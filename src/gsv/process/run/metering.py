"""Model calls that are paid for: reserved against every budget first, and settled afterwards."""

import asyncio
import time
from collections.abc import Callable
from functools import partial

from msgspec import Struct

from gsv.kernel import accounts
from gsv.kernel.budget import ledger
from gsv.kernel.budget.ledger import Bill, Budget, Charge, Crowded, Hold
from gsv.kernel.config.settings import Settings
from gsv.kernel.kernel import Kernel
from gsv.kernel.measures import ModelCalled
from gsv.models.client import ModelClient
from gsv.models.errors import ModelError
from gsv.models.formats.reader import OnDelta
from gsv.models.messages import Reply, Usage
from gsv.models.prompt import Prompt, estimate_tokens
from gsv.process.run.model_choice import Model
from gsv.process.state import journal
from gsv.process.state.inbox import Origin
from gsv.process.state.processes import Process
from gsv.protocol.errors import LimitReached
from gsv.store.transaction import T, Tx, Unit

_CROWDED_SECONDS = 0.2


class Payers:
    """The person, the agents of the process, its ancestors and its message chain, and their process budgets."""

    def __init__(self, tx: Tx, process: Process, origin: Origin) -> None:
        uids = dict.fromkeys([process.owner_uid, *(bound.uid for bound in process.setup.bounds), *origin.uids])
        found = (accounts.find(tx, uid) for uid in uids)
        budgets: list[Budget] = [ledger.account_budget(tx, account) for account in found if account]
        self.budgets = list({each.payer: each for each in (*budgets, *process.setup.budgets, *origin.budgets)}.values())
        self.process = process
        self.zone = Settings(tx).server_zone()
        self.bill = partial(
            Bill, process.pid, origin.pid or process.root_pid, process.owner_uid, accounts.get(tx, process.uid).username
        )


class Settlement(Struct, frozen=True):
    """What a call cost. As a unit of work, it settles the call."""

    hold: Hold
    usage: Usage
    charge: Charge

    def __call__(self, tx: Tx) -> None:
        ledger.settle(tx, self.hold, self.usage, self.charge)


class Meter:
    def __init__(self, kernel: Kernel, model: Model, payers: Payers, holder: str) -> None:
        self.model = model
        self._kernel, self._payers, self._holder = kernel, payers, holder
        self._names = [budget.payer for budget in payers.budgets]
        self._bill = payers.bill(model.endpoint.model)

    async def commit(self, unit: Unit[T]) -> T:
        """An abort settles its run's hold. Nobody would settle a later one, and the row may be the next run's."""

        def fenced(tx: Tx) -> T:
            if self._holder == self._payers.process.pid:
                journal.require_current(tx, self._payers.process)
            return unit(tx)

        return await self._kernel.db.write(fenced)

    def _reserve(self, tx: Tx, prompt_tokens: int) -> Hold:
        ledger.reserve(tx, hold := self._hold(tx, prompt_tokens), self._payers.budgets)
        return hold

    def reserve_early(self, tx: Tx, prompt_tokens: int, due: Settlement | None) -> Hold | None:
        """Beside a step's messages, which saves a commit when there is room. Otherwise the call waits or fails."""
        hold, budgets = self._hold(tx, prompt_tokens), self._payers.budgets
        if due:
            return hold if ledger.renew(tx, due.hold, due.usage, due.charge, hold, budgets) else None
        try:
            ledger.reserve(tx, hold, budgets)
        except (Crowded, LimitReached):
            return None
        return hold

    def _hold(self, tx: Tx, prompt_tokens: int) -> Hold:
        facts, day = self.model.facts, ledger.today(tx, self._payers.zone)
        most = Charge.of(facts, Usage(prompt_tokens, self.model.endpoint.max_tokens))
        least = Charge.of(facts, Usage(prompt_tokens, 0))
        return Hold(self._holder, day, self._names, most, least, prompt_tokens, self._bill)

    async def generate(
        self,
        prompt: Prompt,
        hold: Hold | None = None,
        on_delta: OnDelta = lambda kind, text: None,
        on_retry: Callable[[str], None] = lambda reason: None,
        allow_tools: bool = True,
    ) -> tuple[Reply, Settlement]:
        """The settlement is to be committed with whatever the reply becomes."""
        while hold is None:
            try:
                hold = await self.commit(partial(self._reserve, prompt_tokens=prompt.estimated_tokens))
            except Crowded:
                await asyncio.sleep(_CROWDED_SECONDS)
        began = time.monotonic()
        try:
            reply = await self._kernel.service(ModelClient).generate(
                prompt,
                on_delta=on_delta,
                on_retry=on_retry,
                allow_tools=allow_tools,
                allow_address=self.model.allow_address,
            )
        except asyncio.CancelledError:
            self._measure(began, "cancelled")
            raise
        except ModelError as error:
            self._measure(began, error.kind)
            await self.commit(
                partial(ledger.settle_interrupted, holder=self._holder)
                if error.may_be_billed
                else partial(release, hold=hold)
            )
            raise
        usage = reply.usage if reply.usage and reply.usage.input_tokens else _estimated(prompt, reply)
        self._measure(began, "ok", usage)
        return reply, Settlement(hold, usage, Charge.of(self.model.facts, usage))

    def _measure(self, began: float, outcome: str, usage: Usage | None = None) -> None:
        endpoint, seconds = self.model.endpoint, time.monotonic() - began
        called = ModelCalled(self._holder, endpoint.provider, endpoint.model, seconds, outcome, usage)
        self._kernel.events.deliver(called)


def release(tx: Tx, hold: Hold) -> None:
    ledger.settle(tx, hold, None, ledger.FREE)


def _estimated(prompt: Prompt, reply: Reply) -> Usage:
    """A provider that reports no usage must not be free."""
    message = reply.message
    written = message.text + message.thinking + "".join(call.arguments for call in message.calls)
    return Usage(prompt.estimated_tokens, estimate_tokens(written))
