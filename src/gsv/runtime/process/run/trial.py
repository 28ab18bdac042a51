"""One short request to a model, paid for like any other, to see that it answers."""

import asyncio
import time

from msgspec.structs import replace

from gsv.kernel.budget.request_holds import holder_for
from gsv.kernel.config.settings import Settings
from gsv.kernel.kernel import Kernel
from gsv.models.messages import UserMessage
from gsv.models.prompt import Prompt
from gsv.runtime.process.run.metering import Meter, Payers
from gsv.runtime.process.run.model_choice import chosen_model

_TRIAL_SECONDS = 60


async def try_model(kernel: Kernel, settings: Settings, payers: Payers) -> tuple[str, int]:
    """Returns the model's name, and the milliseconds that it took. Raises `ModelError`."""
    async with holder_for(kernel, "trial") as holder, chosen_model(kernel, settings, lambda progress: None) as model:
        endpoint = replace(model.endpoint, timeout_seconds=min(model.endpoint.timeout_seconds, _TRIAL_SECONDS))
        prompt = Prompt(endpoint, "This is a connection test.", (), [UserMessage("Reply with the word OK.")])
        began = time.monotonic()
        _, settle = await Meter(kernel, model, payers, holder).generate(prompt)
        await asyncio.shield(kernel.db.write(settle))
    return endpoint.model, round((time.monotonic() - began) * 1000)
