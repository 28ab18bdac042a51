"""One short request to a model, paid for like any other, to see that it answers."""

import asyncio
import time
from functools import partial

from msgspec.structs import replace

from gsv.kernel.budget import ledger
from gsv.kernel.config.settings import Settings
from gsv.kernel.kernel import Kernel
from gsv.models.messages import UserMessage
from gsv.models.prompt import Prompt
from gsv.process.run.metering import Meter, Payers
from gsv.process.run.model_choice import chosen_model
from gsv.store.columns import new_id

_TRIAL_SECONDS = 60


async def try_model(kernel: Kernel, settings: Settings, payers: Payers) -> tuple[str, int]:
    """The model's name, and the milliseconds that it took. Raises `ModelError`."""
    holder = new_id("trial")
    try:
        async with chosen_model(kernel, settings, lambda progress: None) as model:
            endpoint = replace(model.endpoint, timeout_seconds=min(model.endpoint.timeout_seconds, _TRIAL_SECONDS))
            prompt = Prompt(endpoint, "This is a connection test.", (), [UserMessage("Reply with the word OK.")])
            began = time.monotonic()
            _, settle = await Meter(kernel, model, payers, holder).generate(prompt)
    except asyncio.CancelledError:  # the provider may bill for what nobody waited for
        await asyncio.shield(kernel.db.write(partial(ledger.settle_interrupted, holder=holder)))
        raise
    await asyncio.shield(kernel.db.write(settle))
    return endpoint.model, round((time.monotonic() - began) * 1000)
