"""Hosted voice counts against the daily budgets. No price list covers it, so flat estimates stand in."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

from gsv.kernel.budget import ledger
from gsv.kernel.budget.budgets import Charge, account_budget
from gsv.kernel.budget.ledger import Bill, Crowded, Hold
from gsv.kernel.budget.prices import NANO
from gsv.kernel.budget.request_holds import holder_for
from gsv.kernel.caller import Caller
from gsv.kernel.config.settings import Settings
from gsv.kernel.context import Context
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.transaction import Tx
from gsv.models.messages import Usage
from gsv.models.voice.hosted.service import Account, HostedService
from gsv.models.voice.jobs import Listening
from gsv.protocol.errors import TimedOut
from gsv.runtime.process.run.metering import Payers
from gsv.runtime.process.state import messaging, processes

_USD_PER_SECOND = 0.006 / 60
_BYTES_PER_SECOND = {"audio/wav": 32_000, "audio/aiff": 32_000, "audio/flac": 16_000}
_COMPRESSED_BYTES_PER_SECOND = 4000  # a phone's voice note
_CROWDED_SECONDS = 0.2


@dataclass
class Cost:
    used_usd: float = 0


def unit_price(account: Account, service: HostedService) -> float:
    """Dollars for a character spoken or a second heard. A server that takes no credentials sends no bill."""
    if account.url and not (account.api_key or "@" in account.url or "?" in account.url):
        return 0
    return service.usd_per_character if account.task == "speech" else _USD_PER_SECOND


def likely_seconds(job: Listening) -> float:
    return len(job.audio) / _BYTES_PER_SECOND.get(job.mime_type, _COMPRESSED_BYTES_PER_SECOND)


@asynccontextmanager
async def paying(kernel: Kernel, caller: Caller, model: str, expected_usd: float) -> AsyncIterator[Cost]:
    """Reserves the expected cost, and settles the real one, which the block sets."""
    async with holder_for(kernel, "voice") as holder:
        cost = Cost()
        hold: Hold | None = None
        while hold is None:
            try:
                hold = await kernel.db.write(partial(_reserve, caller, holder, model, _charge(expected_usd)))
            except Crowded:
                await asyncio.sleep(_CROWDED_SECONDS)
        try:
            yield cost
        except (TimedOut, asyncio.CancelledError):  # the provider may bill for what nobody waited for
            hold = None
            raise
        finally:
            if hold:
                usage = Usage() if cost.used_usd else None
                settle = partial(ledger.settle, hold=hold, usage=usage, charge=_charge(cost.used_usd))
                await asyncio.shield(kernel.db.write(settle))


def _charge(usd: float) -> Charge:
    return Charge(round(usd * NANO), 0)


def _reserve(caller: Caller, holder: str, model: str, charge: Charge, tx: Tx) -> Hold:
    if caller.process:
        payers = Payers(tx, processes.find(tx, caller, None), messaging.origin_of(Context(tx, caller)))
        budgets, bill = payers.budgets, payers.bill(model)
    else:
        accounts = {account.uid: account for account in (caller.owner, caller.account)}
        budgets = [account_budget(tx, account) for account in accounts.values()]
        no_process = f"voice:{caller.account.uid}"
        bill = Bill(no_process, no_process, caller.owner.uid, caller.account.username, model)
    day = ledger.today(tx, Settings(tx).server_zone())
    hold = Hold(holder, day, [budget.payer for budget in budgets], charge, charge, 0, bill)
    ledger.reserve(tx, hold, budgets)
    return hold
