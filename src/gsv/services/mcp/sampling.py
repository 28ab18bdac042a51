"""Has the caller's model answer a server. The model gets the server's text alone: no chat, context or tools."""

import asyncio
from functools import partial

from msgspec.structs import replace

from gsv.kernel.budget.request_holds import holder_for
from gsv.kernel.caller import Caller
from gsv.kernel.config.settings import Settings
from gsv.kernel.context import Context
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.transaction import Tx
from gsv.models.errors import ModelError
from gsv.models.messages import UserMessage
from gsv.models.prompt import Prompt
from gsv.protocol.errors import Unavailable
from gsv.protocol.mcp import Question
from gsv.runtime.process.run.metering import Meter, Payers
from gsv.runtime.process.run.model_choice import chosen_model
from gsv.runtime.process.state import messaging, processes


def _terms(tx: Tx, caller: Caller) -> tuple[Settings, Payers]:
    account = caller.own_account(tx, None) if caller.is_person else caller.account
    payers = Payers(tx, processes.find(tx, caller, None), messaging.origin_of(Context(tx, caller)))
    return Settings(tx, account), payers


async def reply_to(kernel: Kernel, caller: Caller, question: Question) -> dict[str, object]:
    """Returns the protocol's result of a sampling request."""
    assert question.sampling
    settings, payers = await kernel.db.read(partial(_terms, caller=caller))
    try:
        async with holder_for(kernel, "mcp") as holder, chosen_model(kernel, settings, lambda _: None) as model:
            endpoint = replace(model.endpoint, max_tokens=min(model.endpoint.max_tokens, question.sampling.max_tokens))
            prompt = Prompt(endpoint, question.sampling.system, (), [UserMessage(question.message)])
            reply, settle = await Meter(kernel, replace(model, endpoint=endpoint), payers, holder).generate(prompt)
            await asyncio.shield(kernel.db.write(settle))
    except ModelError as error:
        raise Unavailable(f"{error} The server still waits.") from error
    return {
        "role": "assistant",
        "content": {"type": "text", "text": reply.message.text},
        "model": endpoint.model,
        "stopReason": "maxTokens" if reply.cut_off else "endTurn",
    }
