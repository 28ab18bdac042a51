"""One model call, from a prompt that fits to a stored reply."""

from functools import partial
from itertools import count
from typing import Literal

from gsv.kernel.config import keys
from gsv.models.errors import ModelError
from gsv.models.messages import Reply
from gsv.process.run.active_run import ActiveRun, PaidReply
from gsv.process.run.fitting import Fitting
from gsv.process.state import outcomes
from gsv.process.state.outcomes import Ending
from gsv.process.state.processes import StoredState
from gsv.protocol.signals import Delta, Retrying, Stream
from gsv.store.transaction import Tx


class ModelStep:
    def __init__(self, active: ActiveRun) -> None:
        self._active = active
        self._fitting = Fitting(active)
        self._streams = active.settings[keys.STREAMING] != "off"
        self._sequence = count(1)

    async def call(self, allow_tools: bool) -> None:
        active = self._active
        await self._fitting.relieve_pressure()
        hold, active.hold = active.hold, None
        try:
            reply, settlement = await active.meter.generate(
                active.copy.prompt, hold, self._on_delta, self._on_retry, allow_tools
            )
        except ModelError as error:
            await self._fitting.repair(error)
            self._on_retry("The request was changed to fit the model.")
            return
        active.unstored_reply = PaidReply(reply.message, settlement)
        if reply.message.calls:
            active.progress.add(reply.message)
        else:
            active.left = await active.kernel.db.write(partial(self._store_answer, ending=_ending(reply)))

    def _store_answer(self, tx: Tx, ending: Ending) -> StoredState:
        self._active.store_reply(tx)
        return outcomes.finish(tx, self._active.process, ending)

    def _on_delta(self, kind: Literal["text", "thinking"], text: str) -> None:
        if self._streams:
            delta = Delta("text_delta" if kind == "text" else "thinking_delta", text)
            self._active.signal(Stream(*self._active.address, next(self._sequence), delta))

    def _on_retry(self, reason: str) -> None:
        self._active.signal(Retrying(*self._active.address, reason))


def _ending(reply: Reply) -> Ending:
    text = reply.message.text
    if reply.cut_off and text.strip():
        return Ending("ok", "max_tokens", f"{text}\n\n[The answer was cut at ai/max_tokens.]")
    if reply.cut_off:
        return outcomes.failure(
            "max_tokens", "The model used up ai/max_tokens before it answered. Raise it, or lower ai/reasoning."
        )
    return Ending("ok", "answered" if text.strip() else "empty", text)
