"""A conversation held already encoded, so that each step encodes only what is new."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from gsv.models.chain import Chain
from gsv.models.codec import digest, encode
from gsv.models.endpoint import Endpoint
from gsv.models.errors import Failure
from gsv.models.formats import ENCODERS
from gsv.models.messages import AssistantMessage, Kept, Message, Reasoning, Reply, Tool
from gsv.models.quirks import may_reject_chain, quirks_shown_by, rejects_replayed_reasoning
from gsv.models.repair import Repair
from gsv.models.stated_limits import next_level, refuses_level, smaller_output_limit

IMAGE_TOKENS = 1500
_TOKENS_PER_MESSAGE = 4
# Ends the origin of the first reply after reasoning was dropped, so that the drop outlives a restart.
_FRESH_START = "+fresh"


class Prompt:
    def __init__(
        self,
        endpoint: Endpoint,
        system: str,
        tools: Sequence[Tool],
        messages: Iterable[Message] = (),
        *,
        chains: bool = False,
    ) -> None:
        """With `chains`, a Responses endpoint that keeps its replies is sent only what follows the last one."""
        self.endpoint = endpoint
        self.origin = digest(endpoint.url, endpoint.model)  # labels the reasoning that may be replayed here
        self.image_count = 0
        self.wants_hour_cache = False
        self.has_hour_cache = False  # the last request asked for it, and so pays more for what it writes
        self._system = system
        self._tools = tuple(tools)
        self._tool_specs = [(tool.name, tool.description, tool.parameters) for tool in tools]
        self._encoder_type = ENCODERS[endpoint.wire_format]
        self._quirks = endpoint.quirks
        self._chain: Chain | None = None
        self._follows_chain = chains and endpoint.wire_format == "responses" and "no_storage" not in self._quirks
        if self._follows_chain:
            self._quirks |= {"stores"}
            self._chain = Chain(self.origin)
        self._messages: list[Message] = []
        self._replayed: set[int] = set()  # positions of the messages whose reasoning is sent
        self._starts_fresh = False
        self._refused_levels: set[str] = set()
        self._thinking_tokens = 0
        self.text_tokens = self._head_tokens = estimate_tokens(system) + len(encode(self._tool_specs)) // 4
        for message in messages:
            self._record(message)
        self._encode_all()

    @property
    def estimated_tokens(self) -> int:
        return self.text_tokens + self._thinking_tokens + self.image_count * IMAGE_TOKENS

    @property
    def _link(self) -> tuple[int, Kept] | None:
        return self._chain.link if self._chain and self._follows_chain else None

    def append(self, message: Message) -> None:
        replayed_before, was_chained = len(self._replayed), bool(self._link)
        self._record(message)
        position = len(self._messages) - 1
        ends_turn = isinstance(message, AssistantMessage) and not message.calls
        if ends_turn and "no_thinking_this_turn" in self._quirks:
            self._quirks -= {"no_thinking_this_turn"}
            self._encode_all()
        elif (was_chained and not self._link) or len(self._replayed) - (position in self._replayed) < replayed_before:
            self._encode_all()
        else:
            self._encode(position)

    def body(self, allow_tools: bool = True) -> bytes:
        return b"".join(self.body_parts(allow_tools))

    def body_parts(self, allow_tools: bool) -> list[bytes]:
        self._repair.hand_turn_to_model()
        self.has_hour_cache = self._encoder.cache_for_an_hour(self.wants_hour_cache)
        return self._encoder.body_parts(allow_tools)

    def adapt_to(self, failure: Failure) -> bool:
        """Reword the request to get around a refusal, if there is a way that has not been tried."""
        if self._link and may_reject_chain(failure):
            self._follows_chain = False
        elif self._replayed and rejects_replayed_reasoning(failure):
            self._stop_replaying()
            self._starts_fresh = True
        elif learned := set(quirks_shown_by(failure, self.endpoint.wire_format)) - self._quirks:
            self._quirks |= learned
        elif max_tokens := smaller_output_limit(failure, self.endpoint.max_tokens):
            self.endpoint = replace(self.endpoint, max_tokens=max_tokens)
        elif (level := self.endpoint.reasoning) and refuses_level(failure):
            self._refused_levels.add(level)
            self.endpoint = replace(self.endpoint, reasoning=next_level(failure, level, self._refused_levels))
        else:
            return False
        self._encode_all()
        return True

    def adopt(self, endpoint: Endpoint) -> None:
        """Takes the limits that an earlier call to the same model has learned."""
        self.endpoint = endpoint
        self._encode_all()

    def leave_chain_if_ignored(self, reply: Reply) -> bool:
        """Says whether the reply ignored the history that its request named. From then on, all is sent."""
        if not (self._chain and (link := self._link)) or link[1].is_confirmed:
            return False
        position, before, now = link[0], link[1].input_tokens, self._credible_count(reply)
        are_counted = before and now and before != now  # a count that never moves is made up
        fell_short = are_counted and now < before + self.count_words(position)
        if not (fell_short or (reply.receipt and reply.receipt.follows_nothing)):
            return False
        self._chain.is_ignored, self._follows_chain = True, False
        self._encode_all()
        return True

    def stamp(self, reply: Reply) -> Reply:
        """Record in a reply whether the provider kept it, and whether it was made without the earlier reasoning."""
        if self._chain and "no_storage" not in self._quirks:
            reply = replace(reply, message=self._chain.marked(reply, self._credible_count(reply)))
        if not self._starts_fresh:
            return reply
        state = reply.message.reasoning.data if reply.message.reasoning else None
        return replace(reply, message=replace(reply.message, reasoning=Reasoning(self.origin + _FRESH_START, state)))

    def count_words(self, start: int = 0) -> int:
        """A floor for the true token count, which the estimate is not. It reads all history from `start`."""
        return sum(len(text.split()) for message in self._messages[start:] for text in _texts(message))

    def _credible_count(self, reply: Reply) -> int:
        """Returns 0 for a count that does not even cover the system prompt and the tools."""
        count = reply.usage.input_tokens if reply.usage else 0
        return count if 2 * count >= self._head_tokens else 0

    def _record(self, message: Message) -> None:
        if not self._messages and self._encoder_type.reasoning_binds_prefix:
            self.origin = digest(self.origin, self._system, self._tool_specs, list(_texts(message)))
        self.text_tokens += _TOKENS_PER_MESSAGE + sum(map(estimate_tokens, _texts(message)))
        if not isinstance(message, AssistantMessage):
            self.image_count += len(message.images)
        elif message.reasoning:
            self._record_reasoning(message.reasoning, message.thinking)
        if self._chain:
            self._chain.add(message)
        self._messages.append(message)

    def _record_reasoning(self, reasoning: Reasoning, thinking: str) -> None:
        is_fresh_start = reasoning.origin == self.origin + _FRESH_START
        is_ours = is_fresh_start or reasoning.origin == self.origin
        if is_fresh_start or (not is_ours and self._encoder_type.reasoning_binds_prefix):
            self._stop_replaying()
            self._starts_fresh = False
        if is_ours and reasoning.data:
            self._replayed.add(len(self._messages))
            self._thinking_tokens += estimate_tokens(thinking)

    def _stop_replaying(self) -> None:
        self._replayed = set()
        self._thinking_tokens = 0

    def _encode_all(self) -> None:
        self._encoder = self._encoder_type(self.endpoint, self._quirks, self._system, self._tools)
        self._repair = Repair(self._encoder)
        for position in range(len(self._messages)):
            self._encode(position)

    def _encode(self, position: int) -> None:
        message = self._messages[position]
        if isinstance(message, AssistantMessage) and message.reasoning and position not in self._replayed:
            message = replace(message, reasoning=None)
        self._repair.add(message)
        if (link := self._link) and link[0] == position:
            self._encoder.continue_from(link[1].response_id)


def estimate_tokens(text: str) -> int:
    return (len(text) if text.isascii() else len(text.encode(errors="replace"))) // 4


def _texts(message: Message) -> Iterator[str]:
    yield message.text
    if isinstance(message, AssistantMessage):
        for call in message.calls:
            yield call.name
            yield call.arguments
