"""What one model call has cost so far. Each attempt is reserved and charged by itself, with its output."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from msgspec import Struct
from msgspec.structs import astuple, replace

from gsv.base.clock import Clock
from gsv.kernel.budget import ledger
from gsv.kernel.budget.budgets import Charge
from gsv.kernel.budget.ledger import Hold
from gsv.kernel.budget.prices import ModelFacts
from gsv.kernel.store.transaction import Tx, Unit
from gsv.models.formats.reader import Reader
from gsv.models.messages import Usage
from gsv.models.prompt import Prompt, estimate_tokens
from gsv.protocol.errors import Unavailable
from gsv.runtime.process.state.journal import Superseded

_SAVE_EVERY_SECONDS = 2


class Settlement(Struct, frozen=True):
    """What an attempt cost. As a unit of work, it settles the attempt."""

    hold: Hold
    usage: Usage
    charge: Charge
    with_earlier: Usage  # the usage of all the call's attempts

    def __call__(self, tx: Tx) -> None:
        ledger.settle(tx, self.hold, self.usage, self.charge)


class CallCost:
    def __init__(
        self,
        facts: ModelFacts,
        clock: Clock,
        commit: Callable[[Unit[None]], Awaitable[None]],
        prompt: Prompt,
        hold: Hold,
    ) -> None:
        self.hold = hold
        self._facts, self._clock, self._commit, self._prompt = facts, clock, commit, prompt
        self._reader: Reader | None = None  # of the attempt that is not settled yet
        self._began_at = clock.now_ms()
        self._earlier = Usage()
        self._saving: asyncio.Task[None] | None = None

    @property
    def is_open(self) -> bool:
        return self._reader is not None

    @property
    def has_begun(self) -> bool:
        return self._reader is not None and self._reader.has_begun

    async def begin_attempt(self, reader: Reader, reserve: Callable[[], Awaitable[Hold]]) -> None:
        """An attempt that the provider refused is free, and passes its hold on."""
        if self.has_begun:
            settlement = self.settlement()
            await self._commit(settlement)
            self._reader, self._earlier = None, settlement.with_earlier
            await self._saved()
            self.hold = await reserve()
        self._reader, self._began_at = reader, self._clock.now_ms()

    def settlement(self) -> Settlement:
        reader = self._reader
        usage = self._usage(reader) if reader else Usage(self._prompt.estimated_tokens)
        facts = self._facts.at(self._began_at)
        facts = facts.with_hour_cache() if self._prompt.has_hour_cache else facts
        charge = Charge.of(facts, usage, reader.reported_usd if reader else None)
        in_all = Usage(*map(sum, zip(astuple(self._earlier), astuple(usage), strict=True)))
        return Settlement(self.hold, usage, charge, in_all)

    def so_far(self) -> Hold:
        now = self.settlement()
        return replace(
            now.hold, least=now.charge, prompt_tokens=now.usage.input_tokens, output_tokens=now.usage.output_tokens
        )

    @asynccontextmanager
    async def kept_current(self, save_more: Callable[[], Unit[None]] | None) -> AsyncIterator[None]:
        """Whatever ends the call, be it an abort, another node or a crash, then finds what it has cost."""
        loop = asyncio.get_running_loop()

        def tick() -> None:
            self._timer = loop.call_later(_SAVE_EVERY_SECONDS, tick)
            if self.has_begun and (self._saving is None or self._saving.done()):
                self._saving = loop.create_task(self._save(self.so_far(), save_more() if save_more else None))

        self._timer = loop.call_later(_SAVE_EVERY_SECONDS, tick)
        ledger.UNDER_WAY[self.hold.holder] = self.so_far
        try:
            yield
        except asyncio.CancelledError:
            self._saving = None  # nothing may keep a cancellation waiting
            raise
        finally:
            self._timer.cancel()
            ledger.UNDER_WAY.pop(self.hold.holder, None)
            await self._saved()

    def _usage(self, reader: Reader) -> Usage:
        """What the provider did not get to report, or never does, is estimated."""
        usage = reader.usage or Usage()
        if usage.input_tokens and reader.ending:
            return usage
        return replace(
            usage,
            input_tokens=usage.input_tokens or self._prompt.estimated_tokens,
            output_tokens=max(usage.output_tokens, estimate_tokens(reader.written())),
        )

    async def _save(self, hold: Hold, more: Unit[None] | None) -> None:
        def store(tx: Tx) -> None:
            ledger.note_progress(tx, hold)
            if more:
                more(tx)

        with suppress(Superseded, Unavailable):  # the commit that ends the call meets these too, and reports them
            await self._commit(store)

    async def _saved(self) -> None:
        """A save that came late would overwrite the next hold."""
        if self._saving:
            await asyncio.shield(self._saving)
